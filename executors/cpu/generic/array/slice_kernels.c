// Kernels that join tensors, split them, or slice them.
#include "core/ops/array/array_params.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

static gf_status move_parts(const gf_kernel_call *call, const gf_tensor *whole,
                            const gf_tensor *parts, int count, bool joining) {
  const gf_join_params *params = call->params;
  int64_t outer = gf_shape_product(&whole->shape, 0, params->axis);
  int64_t whole_row = gf_tensor_elements(whole) / outer, offset = 0;
  for (int i = 0; i < count; i++) {
    int64_t row = gf_tensor_elements(&parts[i]) / outer;
    gf_move move = gf_move_between(whole, &parts[i]);
    move.to_offset = offset;
    gf_move_along(&move, outer, whole_row, row);
    gf_move_along(&move, row, 1, 1);
    if (!joining) {
      gf_move_turn_round(&move);
    }
    GF_TRY(gf_move_run(call->context, &move));
    offset += row;
  }
  return GF_OK;
}

static gf_status concatenate(const gf_kernel_call *call) {
  const gf_join_params *params = call->params;
  return move_parts(call, call->outputs, call->inputs + params->first_input, call->input_count - 1,
                    true);
}

static gf_status pack(const gf_kernel_call *call) {
  return move_parts(call, call->outputs, call->inputs, call->input_count, true);
}

static gf_status split(const gf_kernel_call *call) {
  const gf_join_params *params = call->params;
  if (call->output_count == 0) {
    return GF_OK;
  }
  return move_parts(call, &call->inputs[params->first_input], call->outputs, call->output_count,
                    false);
}

// From a slice of `whole` into `part`.
static gf_move move_of_slice(const gf_slice_params *slice, const gf_tensor *part,
                             const gf_tensor *whole) {
  gf_shape sizes = {slice->rank};
  memcpy(sizes.dims, slice->size, sizeof sizes.dims);
  int64_t part_strides[GF_MAX_RANK], strides[GF_MAX_RANK];
  gf_shape_strides(&sizes, part_strides);
  gf_shape_strides(&whole->shape, strides);
  gf_move move = gf_move_between(part, whole);
  for (int i = 0; i < slice->rank; i++) {
    move.from_offset += slice->begin[i] * strides[i];
    gf_move_along(&move, slice->size[i], part_strides[i], slice->step[i] * strides[i]);
  }
  return move;
}

static gf_status take_slice(const gf_kernel_call *call) {
  gf_move move = move_of_slice(call->params, call->outputs, call->inputs);
  return gf_move_run(call->context, &move);
}

static gf_status update_slice(const gf_kernel_call *call) {
  const gf_slice_update_params *params = call->params;
  gf_tensor value = call->inputs[4];
  if (gf_tensor_elements(&value) != gf_shape_elements(&params->target)) {
    GF_TRY(gf_tensor_in_arena_polled(call->context, call->scratch, value.dtype, &params->target,
                                     &value));
    GF_TRY(gf_broadcast(call->context, &value, &call->inputs[4]));
  }
  GF_TRY(gf_move_all(call->context, call->outputs, call->inputs));
  gf_move move = move_of_slice(&params->slice, &value, call->outputs);
  gf_move_turn_round(&move);
  return gf_move_run(call->context, &move);
}

// XLA moves a slice that would stick out back inside.
static gf_move move_of_dynamic_slice(const gf_tensor *part, const gf_tensor *whole,
                                     const gf_tensor *starts) {
  gf_slice_params slice = {.rank = whole->shape.rank};
  for (int i = 0; i < slice.rank; i++) {
    slice.size[i] = part->shape.dims[i];
    slice.step[i] = 1;
    slice.begin[i] =
        GF_MIN(GF_MAX(gf_tensor_int(starts, i), 0), whole->shape.dims[i] - slice.size[i]);
  }
  return move_of_slice(&slice, part, whole);
}

static gf_status take_dynamic_slice(const gf_kernel_call *call) {
  gf_move move = move_of_dynamic_slice(call->outputs, call->inputs, &call->inputs[1]);
  return gf_move_run(call->context, &move);
}

static gf_status update_dynamic_slice(const gf_kernel_call *call) {
  if (call->outputs->data != call->inputs->data) {
    GF_TRY(gf_move_all(call->context, call->outputs, call->inputs));
  }
  gf_move move = move_of_dynamic_slice(&call->inputs[1], call->outputs, &call->inputs[2]);
  gf_move_turn_round(&move);
  return gf_move_run(call->context, &move);
}

static const gf_kernel rows[] = {
    {"Concat", concatenate},
    {"ConcatV2", concatenate},
    {"Pack", pack},
    {"Unpack", split},
    {"Split", split},
    {"SplitV", split},
    {"Slice", take_slice},
    {"StridedSlice", take_slice},
    {"TensorStridedSliceUpdate", update_slice},
    {"XlaDynamicSlice", take_dynamic_slice},
    {"XlaDynamicUpdateSlice", update_dynamic_slice},
};

GF_KERNEL_FAMILY(slice, rows);
