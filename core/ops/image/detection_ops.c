// Non-maximum suppression. After the boxes and their scores, every input is one number.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

enum { BY_CORNERS, BY_OVERLAPS };

static gf_status check_numbers(const gf_inference *inference) {
  for (int i = 2; i < inference->input_count; i++) {
    GF_TRY(gf_infer_single(inference, i));
  }
  return GF_OK;
}

static gf_status read_count(const gf_inference *inference, int input, int least, int64_t *count) {
  bool known;
  GF_TRY(gf_infer_int(inference, input, count, &known));
  GF_REQUIRE(!known || *count >= least,
             "input %d, a number of boxes, is %" PRId64 ", but must be at least %d", input, *count,
             least);
  *count = known ? *count : GF_UNKNOWN;
  return GF_OK;
}

#define BOXES "the needed and the given shape of the boxes"

static gf_status infer_suppression(gf_inference *inference) {
  gf_shape scores;
  int64_t most;
  GF_TRY(check_numbers(inference));
  GF_TRY(gf_infer_rank(inference, 1, 1, &scores));
  gf_shape boxes = GF_SHAPE(scores.dims[0], inference->variant == BY_CORNERS ? 4 : scores.dims[0]);
  GF_TRY(gf_shape_unify(&boxes, &inference->inputs[0].shape, BOXES));
  GF_TRY(read_count(inference, 2, 0, &most));
  bool padded = gf_attr_bool(inference->node, "pad_to_max_output_size");
  for (int i = 0; i < inference->output_count; i++) {
    bool is_count = i > 0 && i == inference->output_count - 1;
    inference->outputs[i].shape = is_count ? GF_SCALAR_SHAPE : GF_SHAPE(padded ? most : GF_UNKNOWN);
  }
  return GF_OK;
}

static gf_status infer_combined(gf_inference *inference) {
  gf_shape scores;
  int64_t per_class, total;
  GF_TRY(check_numbers(inference));
  GF_TRY(gf_infer_rank(inference, 1, 3, &scores));
  const gf_shape *given = &inference->inputs[0].shape;
  int64_t classes = scores.dims[2];
  gf_shape boxes =
      GF_SHAPE(scores.dims[0], scores.dims[1], gf_shape_dim(given, 2) == 1 ? 1 : classes, 4);
  GF_TRY(gf_shape_unify(&boxes, given, BOXES));
  GF_TRY(read_count(inference, 2, 1, &per_class));
  GF_TRY(read_count(inference, 3, 1, &total));
  if (gf_attr_bool(inference->node, "pad_per_class")) {
    total = GF_MIN(total, gf_dim_mul(per_class, classes));  // Unknown if either is.
  }
  for (int i = 0; i < 4; i++) {
    inference->outputs[i].shape = GF_SHAPE(boxes.dims[0], total, 4);
    inference->outputs[i].shape.rank = i == 0 ? 3 : i == 3 ? 1 : 2;
  }
  return GF_OK;
}

#define INPUTS "boxes:T scores:T max_output_size:int32 "
#define THRESHOLDS "iou_threshold:T_threshold score_threshold:T_threshold"
#define TYPE_ATTRS "T=float T_threshold=float"
#define PADDING " pad_to_max_output_size=false"
#define SUPPRESSION infer_suppression, GF_OP_DATA_DEPENDENT, 1 << 2, GF_TYPE(FLOAT) | GF_TYPE(HALF)

static gf_op rows[] = {
    {"NonMaxSuppression", "boxes:float scores:float max_output_size:int32",
     "selected_indices:int32", "iou_threshold=0.5", SUPPRESSION},
    {"NonMaxSuppressionV2", INPUTS "iou_threshold:T_threshold", "selected_indices:int32",
     TYPE_ATTRS, SUPPRESSION},
    {"NonMaxSuppressionV3", INPUTS THRESHOLDS, "selected_indices:int32", TYPE_ATTRS, SUPPRESSION},
    {"NonMaxSuppressionV4", INPUTS THRESHOLDS, "selected_indices:int32 valid_outputs:int32",
     TYPE_ATTRS PADDING, SUPPRESSION},
    {"NonMaxSuppressionV5", INPUTS "iou_threshold:T score_threshold:T soft_nms_sigma:T",
     "selected_indices:int32 selected_scores:T valid_outputs:int32", "T=float" PADDING,
     SUPPRESSION},
    {"NonMaxSuppressionWithOverlaps",
     "overlaps:float scores:float max_output_size:int32 overlap_threshold:float "
     "score_threshold:float",
     "selected_indices:int32", "", SUPPRESSION, BY_OVERLAPS},
    {"CombinedNonMaxSuppression",
     "boxes:float scores:float max_output_size_per_class:int32 max_total_size:int32 "
     "iou_threshold:float score_threshold:float",
     "nmsed_boxes:float nmsed_scores:float nmsed_classes:float valid_detections:int32",
     "pad_per_class=false clip_boxes=true", infer_combined, 0, 1 << 2 | 1 << 3},
};

GF_OP_FAMILY(detection, rows);
