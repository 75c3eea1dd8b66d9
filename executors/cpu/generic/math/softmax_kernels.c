// Softmax and the cross-entropies, as sequences of reductions and elementwise steps.
#include <inttypes.h>

#include "executors/cpu/generic/math/reduce.h"
#include "executors/cpu/generic/move.h"

static gf_status apply(const gf_kernel_call *call, gf_unary_op op, const gf_tensor *input,
                       const gf_tensor *output) {
  return gf_map(call->context, gf_unary_function(op, input->dtype), NULL, input, 1, output);
}

// Reduces the last axis, and keeps it.
static gf_status reduce_rows(const gf_kernel_call *call, gf_binary_op op, const gf_tensor *input,
                             gf_tensor *totals) {
  gf_shape shape = input->shape;
  shape.dims[shape.rank - 1] = 1;
  GF_TRY(gf_tensor_in_arena(call->scratch, input->dtype, &shape, totals));
  return gf_reduce(call, op, input, 1U << (shape.rank - 1), totals);
}

// Gives the logits less each row's greatest, their exponentials, and the rows' sums of those.
// The first two may be one tensor.
static gf_status exponentiate(const gf_kernel_call *call, const gf_tensor *logits,
                              const gf_tensor *shifted, const gf_tensor *powers, gf_tensor *sums) {
  gf_tensor greatest;
  GF_TRY(reduce_rows(call, GF_BINARY_MAXIMUM, logits, &greatest));
  GF_TRY(gf_map_binary(call->context, GF_BINARY_SUB, logits, &greatest, shifted));
  GF_TRY(apply(call, GF_UNARY_EXP, shifted, powers));
  return reduce_rows(call, GF_BINARY_ADD, powers, sums);
}

static gf_status run_softmax(const gf_kernel_call *call) {
  gf_tensor sums;
  GF_TRY(exponentiate(call, call->inputs, call->outputs, call->outputs, &sums));
  return gf_map_binary(call->context, GF_BINARY_DIV, call->outputs, &sums, call->outputs);
}

static gf_status log_softmax(const gf_kernel_call *call, const gf_tensor *logits,
                             const gf_tensor *output) {
  gf_tensor powers, sums;
  GF_TRY(gf_tensor_in_arena(call->scratch, output->dtype, &output->shape, &powers));
  GF_TRY(exponentiate(call, logits, output, &powers, &sums));
  GF_TRY(apply(call, GF_UNARY_LOG, &sums, &sums));
  return gf_map_binary(call->context, GF_BINARY_SUB, output, &sums, output);
}

static gf_status run_log_softmax(const gf_kernel_call *call) {
  return log_softmax(call, call->inputs, call->outputs);
}

// `weigh` multiplies log-probabilities by labels.
static gf_status cross_entropy(const gf_kernel_call *call, const gf_tensor *labels,
                               gf_binary_op weigh) {
  const gf_tensor *loss = &call->outputs[0], *backprop = &call->outputs[1];
  gf_tensor terms;
  GF_TRY(gf_broadcast(call->context, backprop, call->inputs));
  GF_TRY(log_softmax(call, backprop, backprop));
  GF_TRY(gf_tensor_in_arena(call->scratch, loss->dtype, &backprop->shape, &terms));
  GF_TRY(gf_map_binary(call->context, weigh, backprop, labels, &terms));
  GF_TRY(gf_reduce(call, GF_BINARY_ADD, &terms, 1U << 1, loss));
  GF_TRY(apply(call, GF_UNARY_NEG, loss, loss));
  GF_TRY(apply(call, GF_UNARY_EXP, backprop, backprop));
  return gf_map_binary(call->context, GF_BINARY_SUB, backprop, labels, backprop);
}

static gf_status run_cross_entropy(const gf_kernel_call *call) {
  return cross_entropy(call, &call->inputs[1], GF_BINARY_MUL);
}

static gf_status run_sparse_cross_entropy(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs[0].shape;
  gf_tensor one_hot;
  GF_TRY(gf_tensor_in_arena(call->scratch, call->inputs[0].dtype, shape, &one_hot));
  GF_TRY(gf_fill_tensor(call->context, &one_hot, NULL));
  GF_POLLED_FOR(call->context, row, 0, shape->dims[0]) {
    int64_t label = gf_tensor_int(&call->inputs[1], row);
    GF_REQUIRE(label >= 0 && label < shape->dims[1],
               "label %" PRId64 " is outside [0, %" PRId64 ")", label, shape->dims[1]);
    gf_tensor_set_real(&one_hot, row * shape->dims[1] + label, 1);
  }
  return cross_entropy(call, &one_hot, GF_BINARY_MUL_NO_NAN);
}

static const gf_kernel kernels[] = {
    {"Softmax", run_softmax, GF_NATIVE_FLOATS},
    {"LogSoftmax", run_log_softmax, GF_NATIVE_FLOATS},
    {"SoftmaxCrossEntropyWithLogits", run_cross_entropy, GF_NATIVE_FLOATS},
    {"SparseSoftmaxCrossEntropyWithLogits", run_sparse_cross_entropy, GF_NATIVE_FLOATS},
};

GF_KERNEL_FAMILY(softmax, kernels);
