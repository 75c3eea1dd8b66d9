// N-grams: each run of so many neighbouring strings in a row, joined.
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/writer.h"

typedef struct GF_NAMED_FIELDS ngram_rule {
  gf_bytes separator, left_pad, right_pad;
  const int64_t *widths;
  int width_count;
  int64_t pad_width;  // Negative for as much as each width can take.
  bool keeps_short_rows;
} ngram_rule;

// One row's n-grams of one width. `first` is where the first starts, in the padding if negative.
typedef struct GF_NAMED_FIELDS ngram_run {
  int64_t width, first, count;
} ngram_run;

static ngram_run run_of(const ngram_rule *rule, int64_t width, int64_t length) {
  const int64_t padding = rule->pad_width < 0 ? width - 1 : GF_MIN(rule->pad_width, width - 1);
  return (ngram_run){
      .width = width, .first = -padding, .count = GF_MAX(length + 2 * padding - width + 1, 0)};
}

static gf_status count_ngrams(const gf_context *context, const ngram_rule *rule, int64_t length,
                              int64_t *count) {
  *count = 0;
  GF_POLLED_FOR(context, i, 0, rule->width_count) {
    *count = gf_saturating_add(*count, run_of(rule, rule->widths[i], length).count);
  }
  if (*count == 0 && length > 0 && rule->keeps_short_rows) {
    GF_REQUIRE(rule->pad_width >= 0, "pad_width cannot be negative without ngram_widths");
    *count = 1;
  }
  return GF_OK;
}

static gf_status write_ngrams(const ngram_rule *rule, ngram_run run, const gf_bytes *row,
                              int64_t length, gf_writer *writer, gf_bytes **next) {
  for (int64_t first = run.first; first < run.first + run.count; first++) {
    for (int64_t at = first; at < first + run.width; at++) {
      GF_TRY(at > first ? gf_write(writer, rule->separator) : GF_OK);
      if (at >= 0 && at < length) {
        GF_TRY(gf_write(writer, row[at]));
      } else {
        GF_TRY(gf_write(writer, at < 0 ? rule->left_pad : rule->right_pad));
      }
    }
    *(*next)++ = gf_writer_finish(writer);
  }
  return GF_OK;
}

// Fills output 0, as a vector, and gives its row splits.
static gf_status make_ngrams(const gf_kernel_call *call, const ngram_rule *rule,
                             const int64_t *splits, int64_t rows, int64_t **ngram_splits) {
  int64_t *ends;
  GF_NEW_POLLED(call->context, ends, call->scratch, rows + 1);
  // Without any strings, TensorFlow makes no n-grams even of padding.
  const int64_t used_rows = gf_tensor_elements(call->inputs) > 0 ? rows : 0;
  GF_POLLED_FOR(call->context, row, 0, used_rows) {
    int64_t count;
    GF_TRY(count_ngrams(call->context, rule, splits[row + 1] - splits[row], &count));
    ends[row + 1] = gf_saturating_add(ends[row], count);
  }
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(ends[rows])));
  gf_bytes *const results = call->outputs->data, *next = results;
  gf_writer writer = gf_writer_for(call);
  GF_POLLED_FOR(call->context, row, 0, used_rows) {
    const gf_bytes *strings = (const gf_bytes *)call->inputs->data + splits[row];
    const int64_t length = splits[row + 1] - splits[row];
    GF_POLLED_FOR(call->context, i, 0, rule->width_count) {
      const ngram_run run = run_of(rule, rule->widths[i], length);
      GF_TRY(write_ngrams(rule, run, strings, length, &writer, &next));
    }
    if (next < results + ends[row + 1]) {
      const ngram_run whole = run_of(rule, length + 2 * rule->pad_width, length);
      GF_TRY(write_ngrams(rule, whole, strings, length, &writer, &next));
    }
  }
  *ngram_splits = ends;
  return GF_OK;
}

static gf_status run_ngrams(const gf_kernel_call *call) {
  const gf_node *node = call->node;
  const gf_attr widths = gf_attr_list(node, "ngram_widths", GF_ATTR_INT);
  const ngram_rule rule = {.separator = gf_node_attr(node, "separator")->string,
                           .left_pad = gf_node_attr(node, "left_pad")->string,
                           .right_pad = gf_node_attr(node, "right_pad")->string,
                           .widths = widths.integers,
                           .width_count = widths.count,
                           .pad_width = gf_attr_int(node, "pad_width"),
                           .keeps_short_rows = gf_attr_bool(node, "preserve_short_sequences")};
  const int64_t count = gf_tensor_elements(call->inputs);
  const int64_t split_count = gf_tensor_elements(&call->inputs[1]);
  const int64_t *splits = NULL;
  int64_t *ngram_splits;
  GF_TRY(split_count > 0 || count > 0 ? gf_input_row_splits(call, 1, count, &splits) : GF_OK);
  GF_TRY(make_ngrams(call, &rule, splits, GF_MAX(split_count - 1, 0), &ngram_splits));
  return split_count > 0 ? gf_output_splits(call, 1, ngram_splits, split_count - 1)
                         : gf_kernel_allocate(call, 1, &GF_SHAPE(0));
}

static gf_status join_along_last_axis(const gf_kernel_call *call, const ngram_rule *rule) {
  gf_shape shape = call->inputs->shape;
  const int64_t length = shape.dims[shape.rank - 1];
  const ngram_run run = run_of(rule, rule->widths[0], length);
  shape.dims[shape.rank - 1] = run.count;
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  gf_bytes *next = call->outputs->data;
  gf_writer writer = gf_writer_for(call);
  for (int64_t at = 0; run.count > 0 && at < gf_tensor_elements(call->inputs); at += length) {
    GF_TRY(
        write_ngrams(rule, run, (const gf_bytes *)call->inputs->data + at, length, &writer, &next));
  }
  return GF_OK;
}

// Only the last row splits, which cut the strings themselves, change.
static gf_status run_ngrams_join(const gf_kernel_call *call) {
  const int64_t width = gf_attr_int(call->node, "width");
  const ngram_rule rule = {.separator = gf_node_attr(call->node, "string_separator")->string,
                           .widths = &width,
                           .width_count = 1};
  const int last = call->input_count - 1;
  if (last == 0) {
    return join_along_last_axis(call, &rule);
  }
  for (int i = 1; i < last; i++) {
    GF_TRY(gf_tensor_copy_polled(call->context, &call->inputs[i], &call->outputs[i]));
  }
  const int64_t rows = gf_tensor_elements(&call->inputs[last]) - 1, *splits;
  int64_t *ngram_splits;
  GF_TRY(gf_input_row_splits(call, last, gf_tensor_elements(call->inputs), &splits));
  GF_TRY(make_ngrams(call, &rule, splits, rows, &ngram_splits));
  return gf_output_splits(call, last, ngram_splits, rows);
}

static const gf_kernel kernels[] = {
    {"StringNGrams", run_ngrams},
    {"TFText>NgramsStringJoin", run_ngrams_join},
};

GF_KERNEL_FAMILY(ngram, kernels);
