// Numbers to strings, and strings to numbers.
#include <errno.h>
#include <stdlib.h>

#include "core/ops/text/text.h"
#include "core/tensor/convert.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/generic/text/text.h"

enum {
  CONVERTING = 32,  // What a call of printf or strtod is worth, between polls.
  // One call of a library cannot be cut short, so this bounds what it is given.
  LONGEST_NUMERAL = 1 << 16,
};

// Inference built the format from checked attributes. Null on refusal.
static const char *format_number(const gf_kernel_call *call, int64_t index) {
  const gf_text_params *params = call->params;
  const gf_tensor *input = call->inputs;
  if (input->dtype == GF_BOOL) {
    return gf_tensor_int(input, index) ? "true" : "false";
  }
  if (gf_dtype_in(input->dtype, GF_INTEGER_TYPES)) {
    return gf_arena_printf(call->scratch, params->format, params->width,
                           (long long)gf_tensor_int(input, index));
  }
  double parts[2];
  gf_convert(GF_COMPLEX128, parts, input->dtype,
             (const char *)input->data + index * gf_dtype_size(input->dtype), 1);
  const char *real = gf_arena_printf(call->scratch, params->format, params->width, parts[0]);
  if (!real || gf_dtype_in(input->dtype, GF_FLOAT_TYPES)) {
    return real;
  }
  const char *imaginary = gf_arena_printf(call->scratch, params->format, params->width, parts[1]);
  return imaginary ? gf_arena_printf(call->scratch, "(%s,%s)", real, imaginary) : NULL;
}

static gf_status pad_string(const gf_kernel_call *call, gf_bytes text, gf_bytes *padded) {
  const gf_text_params *params = call->params;
  const size_t size = GF_MAX(text.size, (size_t)params->width);
  uint8_t *bytes = gf_arena_alloc(call->scratch, size);
  GF_TRY_ALLOC(bytes);
  memset(bytes, ' ', (size_t)params->width);
  bool to_left = gf_streq(gf_attr_string(call->node, "fill"), "-");
  GF_TRY(gf_copy_polled(call->context, bytes + (to_left ? 0 : size - text.size), text.data,
                        text.size));
  *padded = (gf_bytes){bytes, size};
  return GF_OK;
}

static gf_status run_as_string(const gf_kernel_call *call) {
  gf_bytes *out = call->outputs->data;
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    if (call->inputs->dtype == GF_STRING) {
      GF_TRY(pad_string(call, ((const gf_bytes *)call->inputs->data)[i], &out[i]));
    } else {
      const char *text = format_number(call, i);
      GF_TRY_ALLOC(text);
      out[i] = gf_bytes_of(text);
    }
    GF_TRY(gf_poll_after(call->context, CONVERTING + (int64_t)out[i].size));
  }
  return GF_OK;
}

// Stores the number at the start of `text`, and gives where it ends; null if it does not fit.
static const char *parse_number(const char *text, gf_tensor *output, int64_t index) {
  char *end;
  if (gf_dtype_in(output->dtype, GF_FLOAT_TYPES)) {
    gf_tensor_set_real(output, index,
                       output->dtype == GF_FLOAT ? strtof(text, &end) : strtod(text, &end));
    return end;
  }
  errno = 0;
  bool is_signed = gf_dtype_in(output->dtype, GF_SIGNED_TYPES);
  int64_t value = is_signed ? strtoll(text, &end, 10) : (int64_t)strtoull(text, &end, 10);
  bool fits = errno == 0 && (is_signed || *text != '-');
  gf_tensor_set_int(output, index, value);
  return fits && gf_tensor_int(output, index) == value ? end : NULL;
}

gf_status gf_read_numeral(const gf_kernel_call *call, gf_bytes numeral, gf_tensor *output,
                          int64_t index) {
  GF_TRY(gf_strip(call->context, &numeral));
  GF_REQUIRE(numeral.size <= LONGEST_NUMERAL, "a number has more than %d characters",
             LONGEST_NUMERAL);
  GF_TRY(gf_poll_after(call->context, CONVERTING + (int64_t)numeral.size));
  const char *text = gf_arena_text(call->scratch, numeral);
  GF_TRY_ALLOC(text);
  GF_REQUIRE(numeral.size > 0 && parse_number(text, output, index) == text + numeral.size,
             "'%.100s' is not a number of type %s", text, gf_dtype_name(output->dtype));
  return GF_OK;
}

static gf_status run_to_number(const gf_kernel_call *call) {
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    GF_TRY(gf_read_numeral(call, ((const gf_bytes *)call->inputs->data)[i], call->outputs, i));
  }
  return GF_OK;
}

static gf_status run_decode_raw(const gf_kernel_call *call) {
  const gf_bytes *strings = call->inputs->data;
  const gf_dtype dtype = call->outputs->dtype;
  const int64_t count = gf_tensor_elements(call->inputs);
  const size_t size = count > 0 ? strings[0].size : 0, element_size = gf_dtype_size(dtype);
  GF_REQUIRE(size % element_size == 0, "%zu bytes are not a whole number of %s", size,
             gf_dtype_name(dtype));
  gf_shape shape = call->inputs->shape;
  GF_TRY(gf_shape_append(&shape, (int64_t)(size / element_size)));
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  // Flipping the low bits of an offset reverses the bytes of each number.
  const size_t number_size = element_size / (gf_dtype_in(dtype, GF_COMPLEX_TYPES) ? 2 : 1);
  const size_t flip = gf_attr_bool(call->node, "little_endian") ? 0 : number_size - 1;
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_REQUIRE(strings[i].size == size,
               "the strings must be equally long, but have %zu and %zu bytes", size,
               strings[i].size);
    uint8_t *out = (uint8_t *)call->outputs->data + i * size;
    GF_TRY(gf_copy_polled(call->context, out, strings[i].data, size));
    GF_POLLED_FOR(call->context, at, 0, flip || dtype == GF_BOOL ? (int64_t)size : 0) {
      out[at] = dtype == GF_BOOL ? out[at] != 0 : strings[i].data[at ^ flip];
    }
  }
  return GF_OK;
}

static gf_status run_decode_padded(const gf_kernel_call *call) {
  const gf_bytes *strings = call->inputs->data;
  const int64_t size = gf_tensor_int(&call->inputs[1], 0);
  const size_t flip =
      gf_attr_bool(call->node, "little_endian") ? 0 : gf_dtype_size(call->outputs->dtype) - 1;
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    uint8_t *out = (uint8_t *)call->outputs->data + i * size;
    GF_POLLED_FOR(call->context, at, 0, size) {
      out[at ^ flip] = (size_t)at < strings[i].size ? strings[i].data[at] : 0;
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"AsString", run_as_string},
    {"StringToNumber", run_to_number},
    {"DecodeRaw", run_decode_raw},
    {"DecodePaddedRaw", run_decode_padded},
};

GF_KERNEL_FAMILY(numeral, kernels);
