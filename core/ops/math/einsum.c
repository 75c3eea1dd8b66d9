// Reads an Einsum equation against its inputs' shapes.
#include <limits.h>

#include "core/ops/math/product.h"

// A term as written: its letters, and where among them the ellipsis stands.
typedef struct GF_NAMED_FIELDS subscripts {
  int count;
  int ellipsis;  // Or GF_UNKNOWN.
  uint8_t letters[GF_MAX_RANK];
} subscripts;

typedef struct GF_NAMED_FIELDS labelling {
  gf_einsum_params *params;
  int ellipsis_rank;           // The widest; its axes take the first labels.
  int numbers[UCHAR_MAX + 1];  // By letter: its label plus one.
} labelling;

// Reads up to a comma, an arrow or the end.
static gf_status parse_term(const char **text, subscripts *term) {
  *term = (subscripts){.ellipsis = GF_UNKNOWN};
  while (**text && **text != ',' && **text != '-') {
    if (**text == '.') {
      GF_REQUIRE(strncmp(*text, "...", 3) == 0 && term->ellipsis == GF_UNKNOWN,
                 "a term may have one ellipsis, of three dots");
      term->ellipsis = term->count;
      *text += 3;
    } else {
      GF_REQUIRE(term->count < GF_MAX_RANK, "a term has more than %d labels", GF_MAX_RANK);
      term->letters[term->count++] = (uint8_t) * *text;
      *text += 1;
    }
  }
  return GF_OK;
}

static gf_status parse_equation(const char *text, int input_count, subscripts *inputs,
                                subscripts *output) {
  for (int i = 0; i < input_count; i++) {
    GF_TRY(parse_term(&text, &inputs[i]));
    const char *separator = i + 1 < input_count ? "," : "->";
    GF_REQUIRE(strncmp(text, separator, strlen(separator)) == 0,
               "it must have %d input terms, an arrow and an output term", input_count);
    text += strlen(separator);
  }
  GF_TRY(parse_term(&text, output));
  GF_REQUIRE(!*text, "it must end with its output term");
  return GF_OK;
}

static void label_term(labelling *labels, const subscripts *written, int rank,
                       gf_einsum_term *term) {
  int width = rank - written->count;
  term->rank = 0;
  for (int i = 0; i <= written->count; i++) {
    for (int j = 0; i == written->ellipsis && j < width; j++) {
      term->labels[term->rank++] = labels->ellipsis_rank - width + j;
    }
    if (i < written->count) {
      int *number = &labels->numbers[written->letters[i]];
      if (!*number) {
        labels->params->sizes[labels->params->label_count] = GF_UNKNOWN;
        *number = ++labels->params->label_count;
      }
      term->labels[term->rank++] = *number - 1;
    }
  }
}

static gf_status size_labels(const labelling *labels, const gf_einsum_term *term,
                             const gf_shape *shape) {
  for (int axis = 0; axis < term->rank; axis++) {
    int64_t *size = &labels->params->sizes[term->labels[axis]];
    int64_t given = gf_shape_dim(shape, axis);
    bool broadcasts = term->labels[axis] < labels->ellipsis_rank;
    if (broadcasts && *size == 1) {
      *size = given;
    } else if (!broadcasts || given != 1) {
      GF_TRY(gf_infer_same_dim(size, given, "two sizes of one label"));
    }
  }
  return GF_OK;
}

static gf_status label_output(labelling *labels, const subscripts *written, gf_shape *shape) {
  gf_einsum_params *params = labels->params;
  for (int i = 0; i < written->count; i++) {
    GF_REQUIRE(labels->numbers[written->letters[i]], "output label %d is in no input", i);
  }
  GF_REQUIRE(written->ellipsis != GF_UNKNOWN || labels->ellipsis_rank == 0,
             "the inputs have axes in an ellipsis, so the output needs one too");
  GF_TRY(gf_shape_of_rank(written->count + labels->ellipsis_rank, shape));
  label_term(labels, written, shape->rank, &params->output);
  for (int axis = 0; axis < shape->rank; axis++) {
    shape->dims[axis] = params->sizes[params->output.labels[axis]];
  }
  return GF_OK;
}

static gf_status resolve(gf_inference *inference, const char *equation, gf_einsum_params *params) {
  int count = inference->input_count, ranks[2];
  GF_REQUIRE(count == 1 || count == 2, "it takes one or two inputs, not %d", count);
  subscripts inputs[2], output;
  GF_TRY(parse_equation(equation, count, inputs, &output));
  labelling labels = {.params = params};
  for (int i = 0; i < count; i++) {
    bool open = inputs[i].ellipsis != GF_UNKNOWN;
    GF_TRY(
        gf_infer_rank_between(inference, i, inputs[i].count, open ? GF_MAX_RANK : inputs[i].count));
    ranks[i] = open ? inference->inputs[i].shape.rank : inputs[i].count;
    if (ranks[i] == GF_UNKNOWN) {
      return GF_OK;
    }
    labels.ellipsis_rank = GF_MAX(labels.ellipsis_rank, ranks[i] - inputs[i].count);
  }
  while (params->label_count < labels.ellipsis_rank) {
    params->sizes[params->label_count++] = 1;
  }
  for (int i = 0; i < count; i++) {
    label_term(&labels, &inputs[i], ranks[i], &params->inputs[i]);
    GF_TRY(size_labels(&labels, &params->inputs[i], &inference->inputs[i].shape));
  }
  params->input_count = count;
  return label_output(&labels, &output, &inference->outputs[0].shape);
}

gf_status gf_infer_einsum(gf_inference *inference) {
  GF_PARAMS(gf_einsum_params, params, inference);
  const char *equation = gf_attr_string(inference->node, "equation");
  GF_TRY(gf_status_prefix(resolve(inference, equation, params), "equation '%.100s'", equation));
  if (params->input_count == 2) {
    int64_t macs = 1;
    for (int label = 0; label < params->label_count; label++) {
      macs = gf_saturating_mul(macs, params->sizes[label] == GF_UNKNOWN ? 1 : params->sizes[label]);
    }
    gf_infer_macs(inference, &GF_SCALAR_SHAPE, macs);
  }
  return GF_OK;
}
