// Ops that trade blocks of space for batch or for depth.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

enum { FROM_SPACE, TO_SPACE };

static gf_status read_block_size(const gf_node *node, int64_t *block) {
  *block = gf_attr_int(node, "block_size");
  GF_REQUIRE(*block >= 2, "block_size is %" PRId64 ", but must be at least 2", *block);
  return GF_OK;
}

// The older ops, with two inputs, have square blocks of an image.
static gf_status read_blocks(const gf_inference *inference, gf_block_params *params) {
  gf_shape blocks = {.rank = 2};
  if (inference->input_count == 2) {
    GF_TRY(gf_infer_rank(inference, 0, 4, NULL));
    GF_TRY(read_block_size(inference->node, &blocks.dims[0]));
    blocks.dims[1] = blocks.dims[0];
  } else {
    GF_TRY(gf_infer_rank(inference, 1, 1, NULL));
    GF_TRY(gf_infer_shape_input(inference, 1, &blocks));
  }
  params->count = blocks.rank;
  GF_TRY(gf_infer_margins(inference, inference->input_count - 1, &params->count, params->before,
                          params->after));
  for (int i = 0; i < params->count; i++) {
    params->block[i] = gf_shape_dim(&blocks, i);
    GF_REQUIRE(params->block[i] != 0, "a block's size must be at least 1");
  }
  return gf_infer_rank_between(inference, 0, params->count + 1, GF_MAX_RANK);
}

static gf_status infer_batch_blocks(gf_inference *inference) {
  GF_PARAMS(gf_block_params, params, inference);
  GF_TRY(read_blocks(inference, params));
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  if (shape->rank < 0 || params->count < 0) {
    return gf_shape_of_rank(shape->rank, shape);
  }
  for (int i = 0; i < params->count; i++) {
    int64_t block = params->block[i], margin = gf_dim_add(params->before[i], params->after[i]);
    int64_t *batch = &shape->dims[0], *size = &shape->dims[i + 1];
    if (block < 0) {
      *batch = *size = GF_UNKNOWN;
    } else if (inference->variant == FROM_SPACE) {
      *batch = gf_dim_mul(*batch, block);
      *size = gf_dim_add(*size, margin);
      GF_REQUIRE(*size < INT64_MAX, "the padding of axis %d is too large", i + 1);
      GF_TRY(gf_dim_divide(size, block, "the padded size"));
    } else {
      GF_TRY(gf_dim_divide(batch, block, "the batch size"));
      *size = gf_dim_mul(*size, block);
      GF_REQUIRE(*size < 0 || margin <= *size,
                 "cannot crop %" PRId64 " elements from a size of %" PRId64, margin, *size);
      *size = *size < 0 || margin < 0 ? GF_UNKNOWN : *size - margin;
    }
  }
  return GF_OK;
}

static gf_status infer_depth_blocks(gf_inference *inference) {
  GF_PARAMS(gf_depth_params, params, inference);
  gf_shape *shape = &inference->outputs[0].shape;
  int channels_first;
  GF_TRY(gf_attr_choice(inference->node, "data_format", "NHWC NCHW", &channels_first));
  GF_TRY(read_block_size(inference->node, &params->block));
  GF_TRY(gf_infer_rank(inference, 0, 4, shape));
  params->channels_first = channels_first;
  int64_t *depth = &shape->dims[channels_first ? 1 : 3], *space = &shape->dims[1 + channels_first];
  for (int i = 0; i < 2; i++) {
    bool to_space = inference->variant == TO_SPACE;
    int64_t *grows = to_space ? &space[i] : depth, *shrinks = to_space ? depth : &space[i];
    *grows = gf_dim_mul(*grows, params->block);
    GF_TRY(gf_dim_divide(shrinks, params->block, to_space ? "the depth" : "the image's size"));
  }
  return GF_OK;
}

static gf_op rows[] = {
    {"SpaceToBatch", "input:T paddings:Tpaddings", "output:T", "block_size:int Tpaddings=int32",
     infer_batch_blocks, 0, 1 << 1, 0, FROM_SPACE},
    {"SpaceToBatchND", "input:T block_shape:Tblock_shape paddings:Tpaddings", "output:T",
     "Tblock_shape=int32 Tpaddings=int32", infer_batch_blocks, 0, 1 << 1 | 1 << 2, 0, FROM_SPACE},
    {"BatchToSpace", "input:T crops:Tidx", "output:T", "block_size:int Tidx=int32",
     infer_batch_blocks, 0, 1 << 1, 0, TO_SPACE},
    {"BatchToSpaceND", "input:T block_shape:Tblock_shape crops:Tcrops", "output:T",
     "Tblock_shape=int32 Tcrops=int32", infer_batch_blocks, 0, 1 << 1 | 1 << 2, 0, TO_SPACE},
    {"SpaceToDepth", "input:T", "output:T", "block_size:int data_format='NHWC'", infer_depth_blocks,
     0, 0, 0, FROM_SPACE},
    {"DepthToSpace", "input:T", "output:T", "block_size:int data_format='NHWC'", infer_depth_blocks,
     0, 0, 0, TO_SPACE},
};

GF_OP_FAMILY(block, rows);
