// Computes an op on concrete tensors where no node of a graph stands for it.
#pragma once

#include "core/ops/evaluator.h"

// `user` takes the blame for an error. The op has one output, which the caller releases.
static inline gf_status gf_evaluate_op(const gf_context *context, const gf_node *user,
                                       const char *op, const gf_attr *attrs, int attr_count,
                                       const gf_tensor *inputs, int input_count,
                                       gf_tensor *output) {
  gf_node node = {.name = user->name,
                  .op = user->op,
                  .device = "",
                  .attrs = attrs,
                  .input_count = input_count,
                  .attr_count = attr_count};
  gf_node_set_op(&node, op);
  return context->evaluator->evaluate(context, &node, inputs, output);
}
