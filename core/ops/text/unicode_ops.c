// Unicode text: encodings, scripts and normal forms.
#include <strings.h>

#include "core/ops/op_table.h"
#include "core/ops/text/text.h"
#include "core/ops/text/unicode.h"

enum { LAST_CODE_POINT = 0x10ffff };

// Which of the names, which end with a null, a string attribute holds.
static gf_status read_choice(const gf_node *node, const char *attribute, const char *const *names,
                             const char *listed, int *choice) {
  const char *value = gf_attr_string(node, attribute);
  for (*choice = 0; names[*choice]; ++*choice) {
    if (strcasecmp(value, names[*choice]) == 0) {
      return GF_OK;
    }
  }
  return gf_invalid("%s is '%.100s', but must be %s", attribute, value, listed);
}

static gf_status read_conversion(gf_inference *inference, bool decodes, bool encodes) {
  static const char *const policies[] = {"strict", "replace", "ignore", NULL};
  static const char *const encodings[] = {"UTF-8", "UTF-16-BE", "UTF-32-BE", NULL};
  GF_PARAMS(gf_unicode_params, params, inference);
  const gf_node *node = inference->node;
  int policy, encoding = GF_UTF8;
  GF_TRY(read_choice(node, "errors", policies, "strict, replace or ignore", &policy));
  if (encodes) {
    GF_TRY(read_choice(node, "output_encoding", encodings, "UTF-8, UTF-16-BE or UTF-32-BE",
                       &encoding));
  }
  const int64_t replacement = gf_attr_int(node, "replacement_char");
  GF_REQUIRE(replacement >= 0 && replacement <= LAST_CODE_POINT,
             "replacement_char is not a Unicode code point");
  *params = (gf_unicode_params){
      .errors = (gf_error_policy)policy,
      .replacement = (int32_t)replacement,
      .replaces_controls = decodes && gf_attr_bool(node, "replace_control_characters"),
      .encoding = (gf_encoding)encoding};
  return GF_OK;
}

static gf_status infer_decode(gf_inference *inference) {
  GF_TRY(read_conversion(inference, true, false));
  GF_TRY(gf_infer_ragged_outputs(inference));
  gf_infer_splits_for_input(inference, 0);
  return GF_OK;
}

static gf_status infer_encode(gf_inference *inference) {
  GF_TRY(read_conversion(inference, false, true));
  GF_TRY(gf_infer_type_attr(inference, "Tsplits", GF_INDEX_TYPES));
  return gf_infer_string_for_row(inference);
}

static gf_status infer_transcode(gf_inference *inference) {
  GF_TRY(read_conversion(inference, true, true));
  return gf_infer_unchanged(inference);
}

static gf_status infer_normalize(gf_inference *inference) {
  static const char *const forms[] = {"NFC", "NFKC", "NFD", "NFKD", NULL};
  GF_PARAMS(gf_unicode_params, params, inference);
  int form = inference->variant;
  if (form != GF_NFKC_FOLDED) {
    GF_TRY(
        read_choice(inference->node, "normalization_form", forms, "NFC, NFKC, NFD or NFKD", &form));
  }
  params->form = (gf_normal_form)form;
  return gf_infer_unchanged(inference);
}

static gf_status infer_offsets_map(gf_inference *inference) {
  GF_TRY(infer_normalize(inference));
  const gf_unicode_params *params = inference->params;
  GF_REQUIRE(params->form == GF_NFC || params->form == GF_NFKC,
             "only NFC and NFKC have maps of offsets");
  inference->outputs[1].shape = inference->inputs[0].shape;
  return GF_OK;
}

#define ERRORS "errors='replace' replacement_char=65533"
#define DECODING "input_encoding:string replace_control_characters=false " ERRORS

static gf_op rows[] = {
    {"UnicodeDecode", "input:string", "row_splits:Tsplits char_values:int32",
     DECODING " Tsplits=int64", infer_decode, .flags = GF_OP_DATA_DEPENDENT},
    {"UnicodeDecodeWithOffsets", "input:string",
     "row_splits:Tsplits char_values:int32 char_to_byte_starts:int64", DECODING " Tsplits=int64",
     infer_decode, .flags = GF_OP_DATA_DEPENDENT},
    {"UnicodeEncode", "input_values:int32 input_splits:Tsplits", "output:string",
     ERRORS " output_encoding:string Tsplits=int64", infer_encode},
    {"UnicodeTranscode", "input:string", "output:string", DECODING " output_encoding:string",
     infer_transcode},
    {"UnicodeScript", "input:int32", "output:int32", "", gf_infer_unchanged},
    {"NormalizeUTF8", "input:string", "output:string", "normalization_form:string",
     infer_normalize},
    {"CaseFoldUTF8", "input:string", "output:string", "", infer_normalize,
     .variant = GF_NFKC_FOLDED},
    {"NormalizeUTF8WithOffsetsMap", "input:string", "output:string offsets_map:variant",
     "normalization_form:string", infer_offsets_map, .flags = GF_OP_DATA_DEPENDENT},
    {"FindSourceOffsets",
     "offsets_map:variant input_offsets_values:int64 input_offsets_splits:Tsplits",
     "output_offsets_values:int64", "Tsplits=int64", gf_infer_ragged_outputs,
     .flags = GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(unicode, rows);
