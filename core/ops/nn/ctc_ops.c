// The decoders of connectionist temporal classification. Each takes logits of shape [time, batch,
// classes], and gives its best paths as sparse matrices with a row for each item of the batch.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

static gf_status infer_paths(gf_inference *inference, gf_shape *logits) {
  gf_shape lengths;
  GF_TRY(gf_infer_rank(inference, 0, 3, logits));
  GF_TRY(gf_infer_rank(inference, 1, 1, &lengths));
  GF_TRY(gf_infer_same_dim(&logits->dims[1], lengths.dims[0],
                           "the batch size and the number of sequence lengths"));
  GF_REQUIRE(logits->dims[2] != 0 && logits->dims[2] <= INT32_MAX,
             "there are %" PRId64 " classes, outside [1, 2^31)", logits->dims[2]);
  const int paths = inference->output_count / 3;
  for (int i = 0; i < paths; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN, 2);
    inference->outputs[paths + i].shape = GF_SHAPE(GF_UNKNOWN);
    inference->outputs[2 * paths + i].shape = GF_SHAPE(2);
  }
  inference->outputs[3 * paths].shape = GF_SHAPE(logits->dims[1], paths);
  return GF_OK;
}

static gf_status infer_greedy(gf_inference *inference) {
  gf_shape logits;
  GF_TRY(infer_paths(inference, &logits));
  const int64_t blank = gf_attr_int(inference->node, "blank_index"), classes = logits.dims[2];
  GF_REQUIRE(classes == GF_UNKNOWN || (blank >= -classes && blank < classes),
             "blank_index is %" PRId64 ", but there are %" PRId64 " classes", blank, classes);
  return GF_OK;
}

static gf_status infer_beam_search(gf_inference *inference) {
  const int64_t paths = gf_attr_int(inference->node, "top_paths"),
                width = gf_attr_int(inference->node, "beam_width");
  GF_REQUIRE(paths >= 1 && paths <= width,
             "top_paths is %" PRId64 ", but must be from 1 to beam_width, %" PRId64, paths, width);
  return infer_paths(inference, &(gf_shape){});
}

#define INPUTS "inputs:T sequence_length:int32"
#define OUTPUTS(each) \
  "decoded_indices:" each " decoded_values:" each " decoded_shape:" each " log_probability:T"
#define TYPES (GF_TYPE(FLOAT) | GF_TYPE(DOUBLE))

static gf_op rows[] = {
    {"CTCGreedyDecoder", INPUTS, OUTPUTS("int64"), "merge_repeated=false blank_index=-1 T=float",
     infer_greedy, GF_OP_DATA_DEPENDENT, .types = TYPES},
    {"CTCBeamSearchDecoder", INPUTS, OUTPUTS("top_paths*int64"),
     "beam_width:int merge_repeated=true T=float", infer_beam_search, GF_OP_DATA_DEPENDENT,
     .types = TYPES},
};

GF_OP_FAMILY(ctc, rows);
