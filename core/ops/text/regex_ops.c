// Regular expressions. A pattern is an attribute, or a scalar input.
#include "core/ops/infer.h"
#include "core/ops/op_table.h"

static gf_status require_scalar_patterns(const gf_inference *inference) {
  for (int i = 1; i < inference->input_count; i++) {
    GF_TRY(gf_infer_rank(inference, i, 0, NULL));
  }
  return GF_OK;
}

static gf_status infer_each_string(gf_inference *inference) {
  GF_TRY(require_scalar_patterns(inference));
  return gf_infer_unchanged(inference);
}

static gf_status infer_split(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN);
  }
  return require_scalar_patterns(inference);
}

static gf_op rows[] = {
    {"RegexFullMatch", "input:string pattern:string", "output:bool", "", infer_each_string},
    {"StaticRegexFullMatch", "input:string", "output:bool", "pattern:string", infer_each_string},
    {"RegexReplace", "input:string pattern:string rewrite:string", "output:string",
     "replace_global=true", infer_each_string},
    {"StaticRegexReplace", "input:string", "output:string",
     "pattern:string rewrite:string replace_global=true", infer_each_string},
    {"RegexSplitWithOffsets",
     "input:string delim_regex_pattern:string keep_delim_regex_pattern:string",
     "tokens:string begin_offsets:int64 end_offsets:int64 row_splits:int64", "", infer_split,
     .flags = GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(regex, rows);
