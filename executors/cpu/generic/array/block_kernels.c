// Kernels that trade blocks of space for batch or for depth.
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

// The move into one slice of the batch from the pixels at one place of every block.
static gf_move move_of_place(const gf_block_params *params, int64_t place, const gf_tensor *batched,
                             const gf_tensor *spatial) {
  int64_t to_strides[GF_MAX_RANK], from_strides[GF_MAX_RANK], images = spatial->shape.dims[0];
  gf_shape_strides(&batched->shape, to_strides);
  gf_shape_strides(&spatial->shape, from_strides);
  gf_move move = gf_move_between(batched, spatial);
  move.to_offset = place * images * to_strides[0];
  move.rank = params->count + 1;
  move.axes[0] = (gf_move_axis){.size = images, .to = to_strides[0], .from = from_strides[0]};
  for (int axis = params->count; axis > 0; axis--) {
    int64_t block = params->block[axis - 1], first = place % block - params->before[axis - 1];
    int64_t begin = GF_MAX(gf_ceil_div(-first, block), 0);
    int64_t end = gf_ceil_div(spatial->shape.dims[axis] - first, block);
    move.to_offset += begin * to_strides[axis];
    move.from_offset += (first + begin * block) * from_strides[axis];
    move.axes[axis] = (gf_move_axis){
        .size = end - begin, .to = to_strides[axis], .from = block * from_strides[axis]};
    place /= block;
  }
  gf_move_along(&move, to_strides[params->count], 1, 1);
  return move;
}

static gf_status move_batch_blocks(const gf_kernel_call *call, const gf_tensor *batched,
                                   const gf_tensor *spatial) {
  for (int64_t place = 0; place < batched->shape.dims[0] / spatial->shape.dims[0]; place++) {
    gf_move move = move_of_place(call->params, place, batched, spatial);
    if (spatial == call->outputs) {
      gf_move_turn_round(&move);
    }
    GF_TRY(gf_move_run(call->context, &move));
  }
  return GF_OK;
}

static gf_status space_to_batch(const gf_kernel_call *call) {
  if (gf_tensor_elements(call->outputs) != gf_tensor_elements(call->inputs)) {
    GF_TRY(gf_fill_tensor(call->context, call->outputs, NULL));
  }
  return move_batch_blocks(call, call->outputs, call->inputs);
}

static gf_status batch_to_space(const gf_kernel_call *call) {
  return move_batch_blocks(call, call->inputs, call->outputs);
}

// From the deep tensor to the spatial one, in the order in which the latter is laid out.
static gf_move move_of_depth(const gf_depth_params *params, const gf_tensor *spatial,
                             const gf_tensor *deep) {
  int64_t to[GF_MAX_RANK], from[GF_MAX_RANK], block = params->block;
  gf_shape_strides(&spatial->shape, to);
  gf_shape_strides(&deep->shape, from);
  int c = params->channels_first ? 1 : 3, y = params->channels_first ? 2 : 1, x = y + 1;
  int64_t channels = spatial->shape.dims[c];
  gf_move move = gf_move_between(spatial, deep);
  gf_move_along(&move, deep->shape.dims[0], to[0], from[0]);
  gf_move_along(&move, params->channels_first ? channels : 1, to[c], from[c]);
  gf_move_along(&move, deep->shape.dims[y], block * to[y], from[y]);
  gf_move_along(&move, block, to[y], block * channels * from[c]);
  gf_move_along(&move, deep->shape.dims[x], block * to[x], from[x]);
  gf_move_along(&move, block, to[x], channels * from[c]);
  gf_move_along(&move, params->channels_first ? 1 : channels, to[c], from[c]);
  return move;
}

static gf_status depth_to_space(const gf_kernel_call *call) {
  gf_move move = move_of_depth(call->params, call->outputs, call->inputs);
  return gf_move_run(call->context, &move);
}

static gf_status space_to_depth(const gf_kernel_call *call) {
  gf_move move = move_of_depth(call->params, call->inputs, call->outputs);
  gf_move_turn_round(&move);
  return gf_move_run(call->context, &move);
}

static const gf_kernel rows[] = {
    {"SpaceToBatch", space_to_batch}, {"SpaceToBatchND", space_to_batch},
    {"BatchToSpace", batch_to_space}, {"BatchToSpaceND", batch_to_space},
    {"SpaceToDepth", space_to_depth}, {"DepthToSpace", depth_to_space},
};

GF_KERNEL_FAMILY(block, rows);
