// Ops that reorder, repeat or pad a tensor's elements.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

static gf_status infer_transpose(gf_inference *inference) {
  GF_PARAMS(gf_transpose_params, params, inference);
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  gf_ints perm;
  GF_TRY(gf_infer_vector(inference, 1, input->rank, &perm));
  GF_TRY(gf_shape_of_rank(GF_MAX(input->rank, perm.count), output));
  params->rank = output->rank;
  bool taken[GF_MAX_RANK] = {0};
  for (int i = 0; i < output->rank; i++) {
    int *axis = &params->perm[i];
    *axis = GF_UNKNOWN;
    if (gf_ints_has(&perm, i)) {
      GF_TRY(gf_normalize_axis(perm.items[i], output->rank, axis));
      GF_REQUIRE(!taken[*axis], "the permutation has axis %d twice", *axis);
      taken[*axis] = true;
      output->dims[i] = gf_shape_dim(input, *axis);
    }
  }
  return GF_OK;
}

static gf_status infer_invert_permutation(gf_inference *inference) {
  return gf_infer_rank(inference, 0, 1, &inference->outputs[0].shape);
}

static gf_status infer_tile(gf_inference *inference) {
  gf_shape *output = &inference->outputs[0].shape, input;
  GF_TRY(gf_infer_rank(inference, 1, 1, NULL));
  GF_TRY(gf_infer_shape_input(inference, 1, output));
  if (output->rank == GF_UNKNOWN) {
    return gf_shape_of_rank(inference->inputs[0].shape.rank, output);
  }
  GF_TRY(gf_infer_rank(inference, 0, output->rank, &input));
  for (int i = 0; i < output->rank; i++) {
    output->dims[i] = gf_dim_mul(output->dims[i], input.dims[i]);
  }
  return GF_OK;
}

static gf_status infer_broadcast_to(gf_inference *inference) {
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  GF_TRY(gf_infer_shape_input(inference, 1, output));
  for (int back = 1; output->rank >= 0 && back <= input->rank; back++) {
    int64_t size = input->dims[input->rank - back];
    GF_REQUIRE(back <= output->rank &&
                   (size == 1 || gf_dim_merge(&output->dims[output->rank - back], size)),
               "cannot broadcast %s to %s", GF_SHAPE_TEXT(input), GF_SHAPE_TEXT(output));
  }
  return GF_OK;
}

static gf_status infer_reverse(gf_inference *inference) {
  GF_PARAMS(gf_reverse_params, params, inference);
  int rank = inference->inputs[0].shape.rank;
  gf_shape flags;
  GF_TRY(gf_infer_rank(inference, 1, 1, &flags));
  GF_TRY(gf_infer_same_dim(&flags.dims[0], rank, "the number of flags and the rank"));
  const gf_tensor *value = gf_infer_value(inference, 1);
  for (int i = 0; value && i < rank; i++) {
    params->reversed[i] = gf_tensor_int(value, i);
  }
  return gf_infer_unchanged(inference);
}

static gf_status infer_reverse_v2(gf_inference *inference) {
  GF_PARAMS(gf_reverse_params, params, inference);
  int rank = inference->inputs[0].shape.rank;
  gf_ints axes;
  GF_TRY(gf_infer_vector(inference, 1, GF_UNKNOWN, &axes));
  for (int i = 0, axis; axes.known && rank > 0 && i < axes.count; i++) {
    GF_TRY(gf_normalize_axis(axes.items[i], rank, &axis));
    GF_REQUIRE(!params->reversed[axis], "axis %d is listed twice", axis);
    params->reversed[axis] = true;
  }
  return gf_infer_unchanged(inference);
}

static gf_status infer_reverse_sequence(gf_inference *inference) {
  GF_PARAMS(gf_sequence_params, params, inference);
  gf_shape *shape = &inference->outputs[0].shape, lengths;
  *shape = inference->inputs[0].shape;
  GF_TRY(gf_infer_rank(inference, 1, 1, &lengths));
  if (shape->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  const gf_node *node = inference->node;
  GF_TRY(gf_normalize_axis(gf_attr_int(node, "batch_dim"), shape->rank, &params->batch_axis));
  GF_TRY(gf_normalize_axis(gf_attr_int(node, "seq_dim"), shape->rank, &params->sequence_axis));
  GF_REQUIRE(params->batch_axis != params->sequence_axis, "batch_dim and seq_dim are both %d",
             params->batch_axis);
  return gf_infer_same_dim(&shape->dims[params->batch_axis], lengths.dims[0],
                           "the batch size and the number of lengths");
}

static gf_status infer_roll(gf_inference *inference) {
  gf_shape shifts = inference->inputs[1].shape;
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  GF_TRY(gf_infer_rank_between(inference, 1, 0, 1));
  GF_TRY(gf_shape_unify(&shifts, &inference->inputs[2].shape, "the shapes of shift and axis"));
  return gf_infer_unchanged(inference);
}

static gf_status infer_pad(gf_inference *inference) {
  GF_PARAMS(gf_pad_params, params, inference);
  params->mode = inference->variant;
  if (inference->input_count > 2) {
    GF_TRY(gf_infer_single(inference, 2));
  }
  inference->outputs[0].shape = inference->inputs[0].shape;
  return gf_infer_padding(inference, 1, params, &inference->outputs[0].shape);
}

static gf_op rows[] = {
    {"Transpose", "x:T perm:Tperm", "y:T", "Tperm=int32", infer_transpose, GF_OP_MOVES_DATA,
     1 << 1},
    {"ConjugateTranspose", "x:T perm:Tperm", "y:T", "Tperm=int32", infer_transpose, 0, 1 << 1},
    {"InvertPermutation", "x:T", "y:T", "T=int32", infer_invert_permutation, 0, 0, GF_INDEX_TYPES},
    {"Tile", "input:T multiples:Tmultiples", "output:T", "Tmultiples=int32", infer_tile,
     GF_OP_MOVES_DATA, 1 << 1},
    {"BroadcastTo", "input:T shape:Tidx", "output:T", "Tidx=int32", infer_broadcast_to,
     GF_OP_MOVES_DATA, 1 << 1},
    {"Reverse", "tensor:T dims:bool", "output:T", "", infer_reverse, GF_OP_MOVES_DATA, 1 << 1},
    {"ReverseV2", "tensor:T axis:Tidx", "output:T", "Tidx=int32", infer_reverse_v2,
     GF_OP_MOVES_DATA, 1 << 1},
    {"ReverseSequence", "input:T seq_lengths:Tlen", "output:T",
     "seq_dim:int batch_dim=0 Tlen=int64", infer_reverse_sequence},
    {"Roll", "input:T shift:Tshift axis:Taxis", "output:T", "", infer_roll},
    {"Pad", "input:T paddings:Tpaddings", "output:T", "Tpaddings=int32", infer_pad,
     GF_OP_MOVES_DATA, 1 << 1, 0, GF_PAD_CONSTANT},
    {"PadV2", "input:T paddings:Tpaddings constant_values:T", "output:T", "Tpaddings=int32",
     infer_pad, GF_OP_MOVES_DATA, 1 << 1, 0, GF_PAD_CONSTANT},
    {"MirrorPad", "input:T paddings:Tpaddings", "output:T", "mode:string Tpaddings=int32",
     infer_pad, GF_OP_MOVES_DATA, 1 << 1, 0, GF_PAD_REFLECT},
};

GF_OP_FAMILY(layout, rows);
