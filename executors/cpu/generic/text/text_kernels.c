// Joining, measuring, cutting and splitting strings.
#include "executors/cpu/generic/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unicase.h>

#include "core/ops/text/text.h"
#include "executors/cpu/generic/move.h"

static gf_bytes *strings_of(const gf_tensor *tensor) {
  return tensor->data;
}

static gf_bytes slice(gf_bytes text, size_t begin, size_t end) {
  return begin < end ? (gf_bytes){text.data + begin, end - begin} : (gf_bytes){0};
}

bool gf_is_space(uint8_t byte) {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

gf_bytes gf_strip(gf_bytes text) {
  size_t begin = 0, end = text.size;
  while (begin < end && gf_is_space(text.data[begin])) {
    begin++;
  }
  while (begin < end && gf_is_space(text.data[end - 1])) {
    end--;
  }
  return slice(text, begin, end);
}

// Makes output string i from `count` parts, `step` apart, the first of them at i * stride.
static gf_status join(const gf_kernel_call *call, const gf_bytes *parts, int64_t count,
                      int64_t step, int64_t stride, gf_bytes separator) {
  for (int64_t i = 0, results = gf_tensor_elements(call->outputs); i < results && count > 0; i++) {
    GF_TRY(gf_context_poll_every(call->context, i));
    size_t size = (size_t)(count - 1) * separator.size;
    for (int64_t j = 0; j < count; j++) {
      size += parts[i * stride + j * step].size;
    }
    uint8_t *next = gf_arena_alloc(call->scratch, size);
    GF_TRY_ALLOC(next);
    strings_of(call->outputs)[i] = (gf_bytes){next, size};
    for (int64_t j = 0; j < 2 * count - 1; j++) {
      gf_bytes part = j % 2 ? separator : parts[i * stride + j / 2 * step];
      gf_copy(next, part.data, part.size);
      next += part.size;
    }
  }
  return GF_OK;
}

// An input repeated to the output's shape.
static gf_status broadcast(const gf_kernel_call *call, int input, void *elements) {
  gf_tensor whole = {
      .dtype = call->inputs[input].dtype, .shape = call->outputs->shape, .data = elements};
  return gf_broadcast(call->context, &whole, &call->inputs[input]);
}

gf_status gf_join_inputs(const gf_kernel_call *call, gf_bytes separator) {
  const int64_t results = gf_tensor_elements(call->outputs);
  gf_bytes *parts;
  GF_NEW(parts, call->scratch, gf_saturating_mul(results, call->input_count));
  for (int i = 0; i < call->input_count; i++) {
    GF_TRY(broadcast(call, i, parts + i * results));
  }
  return join(call, parts, call->input_count, results, 1, separator);
}

static gf_status run_join(const gf_kernel_call *call) {
  return gf_join_inputs(call, gf_node_attr(call->node, "separator")->string);
}

static gf_status run_reduce_join(const gf_kernel_call *call) {
  const gf_text_params *params = call->params;
  gf_shape shape = call->inputs->shape;
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = call->inputs->shape.dims[params->order[i]];
  }
  gf_tensor parts;
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_STRING, &shape, &parts));
  GF_TRY(gf_transpose(call->context, &parts, call->inputs, params->order));
  int64_t count = gf_tensor_elements(&parts) / gf_tensor_elements(call->outputs);
  return join(call, parts.data, count, 1, count, gf_node_attr(call->node, "separator")->string);
}

static bool continues_character(uint8_t byte) {
  return (byte & 0xc0) == 0x80;
}

static int64_t length_of(gf_bytes text, bool utf8) {
  int64_t length = (int64_t)text.size;
  for (size_t i = 0; utf8 && i < text.size; i++) {
    length -= continues_character(text.data[i]);
  }
  return length;
}

// The byte that lies `units` after byte `at`, or the end.
static size_t advance(gf_bytes text, size_t at, uint64_t units, bool utf8) {
  if (!utf8) {
    return at + GF_MIN(units, text.size - at);
  }
  for (; units > 0 && at < text.size; units--) {
    do {
      at++;
    } while (at < text.size && continues_character(text.data[at]));
  }
  return at;
}

static gf_status run_length(const gf_kernel_call *call) {
  const gf_text_params *params = call->params;
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    ((int32_t *)call->outputs->data)[i] =
        (int32_t)length_of(strings_of(call->inputs)[i], params->utf8);
  }
  return GF_OK;
}

// A negative position counts from the end, and a negative length takes the rest.
static gf_status run_substr(const gf_kernel_call *call) {
  const gf_text_params *params = call->params;
  const int64_t count = gf_tensor_elements(call->outputs);
  int64_t *positions, *lengths;
  GF_NEW(positions, call->scratch, count);
  GF_NEW(lengths, call->scratch, count);
  GF_TRY(broadcast(call, 0, call->outputs->data));
  GF_TRY(broadcast(call, 1, positions));
  GF_TRY(broadcast(call, 2, lengths));
  for (int64_t i = 0; i < count; i++) {
    GF_TRY(gf_context_poll(call->context));
    gf_bytes *text = &strings_of(call->outputs)[i];
    int64_t length = length_of(*text, params->utf8), position = positions[i];
    GF_REQUIRE(position >= -length && position <= length,
               "position %" PRId64 " is outside a string of length %" PRId64, position, length);
    size_t begin =
        advance(*text, 0, (uint64_t)(position < 0 ? position + length : position), params->utf8);
    *text = slice(*text, begin, advance(*text, begin, (uint64_t)lengths[i], params->utf8));
  }
  return GF_OK;
}

static gf_status change_case(const gf_kernel_call *call, gf_bytes text, gf_bytes *changed) {
  const gf_text_params *params = call->params;
  const bool upper = call->variant == GF_UPPER_CASE;
  // No change of case makes a character more than three times as long.
  size_t size = text.size * (params->utf8 ? 3 : 1);
  uint8_t *bytes = gf_arena_alloc(call->scratch, size);
  GF_TRY_ALLOC(bytes);
  if (params->utf8 && size > 0) {
    uint8_t *result =
        (upper ? u8_toupper : u8_tolower)(text.data, text.size, NULL, NULL, bytes, &size);
    if (result != bytes) {
      free(result);
      return gf_invalid("a string is not UTF-8");
    }
  }
  for (size_t i = 0; !params->utf8 && i < size; i++) {
    bool changes = (uint8_t)(text.data[i] - (upper ? 'a' : 'A')) < 26;
    bytes[i] = text.data[i] ^ (changes ? 'a' - 'A' : 0);
  }
  *changed = (gf_bytes){bytes, size};
  return GF_OK;
}

static gf_status run_change_case(const gf_kernel_call *call) {
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    GF_TRY(gf_context_poll_every(call->context, i));
    GF_TRY(change_case(call, strings_of(call->inputs)[i], &strings_of(call->outputs)[i]));
  }
  return GF_OK;
}

static gf_status run_strip(const gf_kernel_call *call) {
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    strings_of(call->outputs)[i] = gf_strip(strings_of(call->inputs)[i]);
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS splitter {
  gf_bytes separator;  // If empty, any of `delimiters` separates.
  bool delimiters[UINT8_MAX + 1];
  bool each_byte, skips_empty;
  int64_t most_cuts;  // No limit if negative.
} splitter;

typedef GF_LIST(gf_bytes) tokens;

static size_t find_cut(const splitter *rule, gf_bytes text, size_t at) {
  if (rule->separator.size > 0 && at < text.size) {
    const uint8_t *found =
        memmem(text.data + at, text.size - at, rule->separator.data, rule->separator.size);
    return found ? (size_t)(found - text.data) : text.size;
  }
  while (at < text.size && !rule->delimiters[text.data[at]]) {
    at++;
  }
  return at;
}

static gf_status split(gf_arena *arena, const splitter *rule, gf_bytes text, tokens *found) {
  const size_t gap = rule->each_byte ? 0 : GF_MAX(rule->separator.size, 1);
  int64_t cuts = 0;
  for (size_t at = 0, end; at + rule->each_byte <= text.size; at = end + gap) {
    end = rule->each_byte ? at + 1 : find_cut(rule, text, at);
    if (end > at || !rule->skips_empty) {
      end = cuts++ == rule->most_cuts ? text.size : end;
      GF_PUSH(arena, *found, slice(text, at, end));
    }
  }
  // Unlike Python, TensorFlow gives the rest after the last cut even when it is all white space.
  if (rule->skips_empty && cuts == rule->most_cuts) {
    GF_PUSH(arena, *found, (gf_bytes){0});
  }
  return GF_OK;
}

// Gives the tokens as a sparse matrix, with a row for each input string.
static gf_status split_all(const gf_kernel_call *call, const splitter *rule, bool splits_empty) {
  const int64_t rows = gf_tensor_elements(call->inputs);
  tokens found = {0};
  size_t *ends, widest = 0;
  GF_NEW(ends, call->scratch, rows + 1);
  for (int64_t row = 0; row < rows; row++) {
    GF_TRY(gf_context_poll_every(call->context, row));
    gf_bytes text = strings_of(call->inputs)[row];
    GF_TRY(text.size > 0 || splits_empty ? split(call->scratch, rule, text, &found) : GF_OK);
    ends[row + 1] = found.count;
    widest = GF_MAX(widest, found.count - ends[row]);
  }
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE((int64_t)found.count, 2)));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SHAPE((int64_t)found.count)));
  GF_TRY(gf_kernel_allocate(call, 2, &GF_SHAPE(2)));
  int64_t *indices = call->outputs[0].data;
  for (int64_t row = 0; row < rows; row++) {
    for (size_t i = ends[row]; i < ends[row + 1]; i++) {
      indices[2 * i] = row;
      indices[2 * i + 1] = (int64_t)(i - ends[row]);
    }
  }
  gf_copy(call->outputs[1].data, found.items, found.count * sizeof *found.items);
  gf_copy(call->outputs[2].data, (int64_t[]){rows, (int64_t)widest}, 2 * sizeof(int64_t));
  return GF_OK;
}

static gf_status run_split(const gf_kernel_call *call) {
  gf_bytes delimiters = *strings_of(&call->inputs[1]);
  splitter rule = {.each_byte = delimiters.size == 0,
                   .skips_empty = gf_attr_bool(call->node, "skip_empty"),
                   .most_cuts = -1};
  for (size_t i = 0; i < delimiters.size; i++) {
    rule.delimiters[delimiters.data[i]] = true;
  }
  return split_all(call, &rule, false);
}

// As Python's str.split: without a separator, runs of white space separate.
static gf_status run_split_v2(const gf_kernel_call *call) {
  splitter rule = {.separator = *strings_of(&call->inputs[1]),
                   .most_cuts = gf_attr_int(call->node, "maxsplit")};
  rule.skips_empty = rule.separator.size == 0 && rule.most_cuts != 0;
  for (int byte = 0; byte <= UINT8_MAX; byte++) {
    rule.delimiters[byte] = gf_is_space((uint8_t)byte);
  }
  return split_all(call, &rule, true);
}

static const gf_kernel kernels[] = {
    {"StringJoin", run_join},         {"ReduceJoin", run_reduce_join},
    {"StringLength", run_length},     {"Substr", run_substr, GF_TYPE(INT64)},
    {"StringLower", run_change_case}, {"StringUpper", run_change_case},
    {"StringStrip", run_strip},       {"StringSplit", run_split},
    {"StringSplitV2", run_split_v2},
};

GF_KERNEL_FAMILY(text, kernels);
