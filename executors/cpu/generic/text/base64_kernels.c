#include <nettle/base64.h>

#include "executors/cpu/generic/kernel.h"

static gf_status encode(const gf_kernel_call *call, gf_bytes bytes, bool pads, gf_bytes *encoded) {
  char *text;
  size_t size = 0;
  GF_NEW_UNSET(text, call->scratch, BASE64_ENCODE_RAW_LENGTH(bytes.size));
  struct base64_encode_ctx encoder;
  base64url_encode_init(&encoder);
  GF_FOR_EACH_BYTE_SPAN(call->context, span, bytes.size) {
    size +=
        base64_encode_update(&encoder, text + size, (size_t)span.count, bytes.data + span.first);
  }
  size += base64_encode_final(&encoder, text + size);
  while (!pads && size > 0 && text[size - 1] == '=') {
    size--;
  }
  *encoded = (gf_bytes){.data = (const uint8_t *)text, .size = size};
  return GF_OK;
}

static gf_status run_encode(const gf_kernel_call *call) {
  const bool pads = gf_attr_bool(call->node, "pad");
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    GF_TRY(encode(call, ((const gf_bytes *)call->inputs->data)[i], pads,
                  (gf_bytes *)call->outputs->data + i));
  }
  return GF_OK;
}

// The padding may be left out.
static gf_status decode(const gf_kernel_call *call, gf_bytes text, gf_bytes *decoded) {
  enum { BITS_A_DIGIT = 6 };
  uint8_t *bytes;
  GF_NEW_UNSET(bytes, call->scratch, BASE64_DECODE_LENGTH(text.size));
  *decoded = (gf_bytes){.data = bytes};
  struct base64_decode_ctx decoder;
  base64url_decode_init(&decoder);
  GF_FOR_EACH_BYTE_SPAN(call->context, span, text.size) {
    size_t count;
    GF_REQUIRE(base64_decode_update(&decoder, &count, bytes + decoded->size, (size_t)span.count,
                                    (const char *)text.data + span.first),
               "a string is not web-safe base64, which has '-' and '_' in place of '+' and '/'");
    decoded->size += count;
  }
  GF_REQUIRE(decoder.bits < BITS_A_DIGIT, "a base64 string is cut short");
  return GF_OK;
}

static gf_status run_decode(const gf_kernel_call *call) {
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    GF_TRY(decode(call, ((const gf_bytes *)call->inputs->data)[i],
                  (gf_bytes *)call->outputs->data + i));
  }
  return GF_OK;
}

static const gf_kernel rows[] = {{"EncodeBase64", run_encode}, {"DecodeBase64", run_decode}};

GF_KERNEL_FAMILY(base64, rows);
