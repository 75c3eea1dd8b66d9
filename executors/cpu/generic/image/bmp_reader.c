// Uncompressed BMP files. As in TensorFlow, one of eight bits gives its indices, not its palette's
// colours.
#include <stdlib.h>

#include "executors/cpu/generic/image/image_files.h"

// Where the header's fields are.
enum {
  PIXELS_AT = 10,
  HEADER_SIZE = 14,
  WIDTH = 18,
  HEIGHT = 22,
  BITS = 28,
  COMPRESSION = 30,
  FIELDS_END = 34
};
enum { SHORTEST_HEADER = 40, PLAIN = 0, BIT_FIELDS = 3 };

static int32_t field(gf_bytes file, int at) {
  const uint8_t *bytes = file.data + at;
  return (int32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24);
}

// The file has blue first.
static inline __attribute__((always_inline)) void convert_pixels(const uint8_t *from, int stored,
                                                                 uint8_t *restrict to, int channels,
                                                                 int64_t count) {
  for (int64_t x = 0; x < count; x++, from += stored, to += channels) {
    for (int c = 0; c < GF_MIN(channels, 3); c++) {
      to[c] = from[stored == 1 ? 0 : 2 - c];
    }
    if (channels == 4) {
      to[3] = stored == 4 ? from[3] : UINT8_MAX;
    }
  }
}

gf_status gf_read_bmp(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels) {
  GF_REQUIRE(file.size >= FIELDS_END, "the BMP file cannot be read: it is cut short");
  const int bits = field(file, BITS) & UINT16_MAX, stored = bits / 8,
            compression = field(file, COMPRESSION);
  GF_REQUIRE(field(file, HEADER_SIZE) >= SHORTEST_HEADER &&
                 (compression == PLAIN || compression == BIT_FIELDS) &&
                 (bits == 8 || bits == 24 || bits == 32),
             "a BMP file must be uncompressed, with a Windows header and 8, 24 or 32 bits a pixel");
  const int wanted = ((const gf_image_file_params *)call->params)->channels,
            channels = wanted ? wanted : stored;
  GF_REQUIRE(channels > 1 || stored == 1, "a BMP file in colour gives 3 or 4 channels, not 1");
  const int64_t start = field(file, PIXELS_AT), width = field(file, WIDTH),
                height = llabs(field(file, HEIGHT));
  GF_REQUIRE(start >= 0 && width > 0 && height > 0,
             "the BMP file cannot be read: its header is damaged");
  const int64_t pitch = gf_round_up(width * stored, 4);
  GF_REQUIRE(gf_saturating_mul(pitch, height) <= (int64_t)file.size - start,
             "the BMP file cannot be read: it is cut short");
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_UINT8, &GF_SHAPE(height, width, channels), pixels));
  const bool is_top_first = field(file, HEIGHT) < 0;
  for (int64_t y = 0; y < height; y++) {
    GF_FOR_EACH_SPAN(call->context, span, width, channels) {
      const uint8_t *from =
          file.data + start + (is_top_first ? y : height - 1 - y) * pitch + span.first * stored;
      uint8_t *to = (uint8_t *)pixels->data + (y * width + span.first) * channels;
      if (stored == 3 && channels == 3) {  // The usual file, with constants.
        convert_pixels(from, 3, to, 3, span.count);
      } else {
        convert_pixels(from, stored, to, channels, span.count);
      }
    }
  }
  return GF_OK;
}
