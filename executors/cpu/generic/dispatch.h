// Finds and calls generic kernels.
#pragma once

#include "core/ops/evaluator.h"
#include "executors/cpu/generic/kernel.h"

// The evaluator to put in a context.
extern const gf_evaluator gf_cpu_evaluator;

// Null for an op without one; Const and GF_OP_ALIAS ops need none.
const gf_kernel *gf_kernel_find(const char *op);

// False for the rows that are in the table only to be passed through or refused.
bool gf_op_can_run(const gf_op *op);

// Runs a kernel on allocated outputs of plain types, with the parameters from inference on the same
// shapes. Converts types as the kernel needs. Errors name the node.
gf_status gf_kernel_run(const gf_context *context, const gf_kernel *kernel, const gf_node *node,
                        const void *params, const gf_tensor *inputs, gf_tensor *outputs);
