// The op that reads records of comma-separated values.
#include <inttypes.h>

#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

static gf_status infer_csv(gf_inference *inference) {
  const gf_attr chosen = gf_attr_list(inference->node, "select_cols", GF_ATTR_INT);
  const gf_attr *delimiter = gf_node_attr(inference->node, "field_delim");
  GF_TRY(gf_infer_types_attr(inference, "OUT_TYPE",
                             GF_INDEX_TYPES | GF_TYPE(FLOAT) | GF_TYPE(DOUBLE) | GF_TYPE(STRING)));
  GF_REQUIRE(!delimiter || delimiter->string.size == 1, "field_delim must be one byte");
  GF_REQUIRE(chosen.count == 0 || chosen.count == inference->output_count,
             "select_cols must list a column for each default");
  for (int i = 0; i < chosen.count; i++) {
    GF_REQUIRE(chosen.integers[i] > (i > 0 ? chosen.integers[i - 1] : -1),
               "select_cols must rise, and not be negative");
  }
  for (int i = 0; i < inference->output_count; i++) {
    GF_TRY(gf_infer_rank_between(inference, i + 1, 0, 1));
    GF_REQUIRE(gf_shape_elements(&inference->inputs[i + 1].shape) <= 1,
               "field %d has more than one default", i);
    inference->outputs[i].shape = inference->inputs[0].shape;
  }
  return GF_OK;
}

static gf_op ops[] = {
    {"DecodeCSV", "records:string record_defaults:*OUT_TYPE", "output:*OUT_TYPE",
     "field_delim=',' use_quote_delim=true na_value='' select_cols:ints=[]", infer_csv},
};

GF_OP_FAMILY(csv, ops);
