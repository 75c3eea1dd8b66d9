// Kernels that reorder, repeat or pad a tensor's elements.
#include <inttypes.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"

static gf_status transpose(const gf_kernel_call *call) {
  const gf_transpose_params *params = call->params;
  return gf_transpose(call->context, call->outputs, call->inputs, params->perm);
}

static gf_status conjugate_transpose(const gf_kernel_call *call) {
  GF_TRY(transpose(call));
  const gf_tensor *output = call->outputs;
  if (!gf_dtype_in(output->dtype, GF_COMPLEX_TYPES)) {
    return GF_OK;
  }
  return gf_map(call->context, gf_unary_function(GF_UNARY_CONJ, output->dtype), NULL, output, 1,
                output);
}

static gf_status invert_permutation(const gf_kernel_call *call) {
  const int64_t *perm = call->inputs->data;
  int64_t *inverse = call->outputs->data, count = gf_tensor_elements(call->inputs);
  GF_TRY(gf_set_polled(call->context, inverse, -1, count * sizeof *inverse));
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_REQUIRE(perm[i] >= 0 && perm[i] < count, "%" PRId64 " is outside [0, %" PRId64 ")", perm[i],
               count);
    GF_REQUIRE(inverse[perm[i]] < 0, "the permutation has %" PRId64 " twice", perm[i]);
    inverse[perm[i]] = i;
  }
  return GF_OK;
}

static gf_status tile(const gf_kernel_call *call) {
  const gf_shape *from = &call->inputs->shape, *to = &call->outputs->shape;
  int64_t to_strides[GF_MAX_RANK], from_strides[GF_MAX_RANK];
  gf_shape_strides(to, to_strides);
  gf_shape_strides(from, from_strides);
  gf_move move = gf_move_between(call->outputs, call->inputs);
  for (int i = 0; i < to->rank; i++) {
    gf_move_along(&move, to->dims[i] / from->dims[i], from->dims[i] * to_strides[i], 0);
    gf_move_along(&move, from->dims[i], to_strides[i], from_strides[i]);
  }
  return gf_move_run(call->context, &move);
}

static gf_status broadcast_to(const gf_kernel_call *call) {
  return gf_broadcast(call->context, call->outputs, call->inputs);
}

// The move that copies input 0 to output 0 as it is, with an axis for each of theirs.
static gf_move plain_move(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  int64_t strides[GF_MAX_RANK];
  gf_shape_strides(shape, strides);
  gf_move move = gf_move_between(call->outputs, call->inputs);
  for (int i = 0; i < shape->rank; i++) {
    gf_move_along(&move, shape->dims[i], strides[i], strides[i]);
  }
  return move;
}

static void read_backwards(gf_move *move, int axis) {
  move->from_offset += (move->axes[axis].size - 1) * move->axes[axis].from;
  move->axes[axis].from = -move->axes[axis].from;
}

// Narrows an axis of a plain move to `size` elements.
static void narrow(gf_move *move, int axis, int64_t size, int64_t to, int64_t from) {
  move->axes[axis].size = size;
  move->to_offset += to * move->axes[axis].to;
  move->from_offset += from * move->axes[axis].from;
}

static gf_status reverse(const gf_kernel_call *call) {
  const gf_reverse_params *params = call->params;
  gf_move move = plain_move(call);
  for (int i = 0; i < move.rank; i++) {
    if (params->reversed[i]) {
      read_backwards(&move, i);
    }
  }
  return gf_move_run(call->context, &move);
}

static gf_status reverse_sequence(const gf_kernel_call *call) {
  const gf_sequence_params *params = call->params;
  const gf_shape *shape = &call->inputs->shape;
  const int64_t *lengths;
  GF_TRY(gf_operand_indices(call, 1, &lengths));
  int64_t longest = shape->dims[params->sequence_axis];
  for (int64_t b = 0; b < shape->dims[params->batch_axis]; b++) {
    GF_REQUIRE(lengths[b] >= 0 && lengths[b] <= longest,
               "length %" PRId64 " is outside [0, %" PRId64 "]", lengths[b], longest);
    gf_move head = plain_move(call);
    narrow(&head, params->batch_axis, 1, b, b);
    gf_move tail = head;
    narrow(&head, params->sequence_axis, lengths[b], 0, 0);
    read_backwards(&head, params->sequence_axis);
    narrow(&tail, params->sequence_axis, longest - lengths[b], lengths[b], lengths[b]);
    GF_TRY(gf_move_run(call->context, &head));
    GF_TRY(gf_move_run(call->context, &tail));
  }
  return GF_OK;
}

static gf_status roll(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  const int64_t *amounts, *axes;
  GF_TRY(gf_operand_indices(call, 1, &amounts));
  GF_TRY(gf_operand_indices(call, 2, &axes));
  int64_t shifts[GF_MAX_RANK] = {0};
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(&call->inputs[1])) {
    int axis;
    GF_TRY(gf_normalize_axis(axes[i], shape->rank, &axis));
    int64_t size = shape->dims[axis];
    shifts[axis] = (shifts[axis] + amounts[i] % size + size) % size;
  }
  // Each bit of `piece` chooses between the part of an axis that moves on and the one that wraps.
  for (int piece = 0; piece < 1 << shape->rank; piece++) {
    gf_move move = plain_move(call);
    for (int i = 0; i < shape->rank; i++) {
      int64_t rest = shape->dims[i] - shifts[i];
      if (piece >> i & 1) {
        narrow(&move, i, shifts[i], 0, rest);
      } else {
        narrow(&move, i, rest, shifts[i], 0);
      }
    }
    GF_TRY(gf_move_run(call->context, &move));
  }
  return GF_OK;
}

static gf_status pad(const gf_kernel_call *call) {
  return gf_pad(call->context, call->outputs, call->inputs, call->params,
                call->input_count > 2 ? &call->inputs[2] : NULL);
}

static const gf_kernel rows[] = {
    {"Transpose", transpose},
    {"ConjugateTranspose", conjugate_transpose},
    {"InvertPermutation", invert_permutation, GF_TYPE(INT64)},
    {"Tile", tile},
    {"BroadcastTo", broadcast_to},
    {"Reverse", reverse},
    {"ReverseV2", reverse},
    {"ReverseSequence", reverse_sequence},
    {"Roll", roll},
    {"Pad", pad},
    {"PadV2", pad},
    {"MirrorPad", pad},
};

GF_KERNEL_FAMILY(layout, rows);
