#include <png.h>

#include "executors/cpu/generic/image/image_files.h"

typedef struct GF_NAMED_FIELDS png_reader {
  png_structp png;
  png_infop info;
  const gf_context *context;
  gf_bytes unread;
  gf_status failure;
} png_reader;

static void escape(png_structp png, const char *reason) {
  png_reader *reader = png_get_error_ptr(png);
  reader->failure = gf_invalid("the PNG file cannot be read: %s", reason);
  png_longjmp(png, 1);
}

static void ignore(__attribute__((unused)) png_structp png,
                   __attribute__((unused)) const char *warning) {}

static void take_bytes(png_structp png, uint8_t *to, size_t count) {
  png_reader *reader = png_get_io_ptr(png);
  gf_bytes *unread = &reader->unread;
  if (count > unread->size) {
    png_error(png, "it is cut short");
  }
  if ((reader->failure = gf_copy_polled(reader->context, to, unread->data, count))) {
    png_longjmp(png, 1);
  }
  *unread = (gf_bytes){.data = unread->data + count, .size = unread->size - count};
}

// Returns the number of channels.
static int choose_conversions(png_structp png, png_infop info, int channels, bool keeps_depth) {
  const int type = png_get_color_type(png, info), depth = png_get_bit_depth(png, info);
  const bool has_key = png_get_valid(png, info, PNG_INFO_tRNS);
  if (channels == 0) {
    channels = type == PNG_COLOR_TYPE_PALETTE ? 3 + has_key : png_get_channels(png, info);
  }
  if (channels % 2) {
    png_set_strip_alpha(png);
  } else if (!(type & PNG_COLOR_MASK_ALPHA)) {
    png_set_add_alpha(png, (1U << depth) - 1, PNG_FILLER_AFTER);
  }
  (keeps_depth ? png_set_swap : png_set_strip_16)(png);
  png_set_packing(png);
  if (type == PNG_COLOR_TYPE_PALETTE) {
    png_set_palette_to_rgb(png);
  }
  if (type & PNG_COLOR_MASK_COLOR) {
    if (channels < 3) {
      png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
    }
  } else {
    png_set_expand_gray_1_2_4_to_8(png);
    if (channels >= 3) {
      png_set_gray_to_rgb(png);
    }
  }
  return channels;
}

static gf_status read_pixels(const gf_kernel_call *call, png_reader *reader, gf_tensor *pixels) {
  png_structp png = reader->png;
  png_infop info = reader->info;
  png_set_read_fn(png, reader, take_bytes);
  // Text and the like could inflate to any size.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                              (const uint8_t *)"zTXt\0iTXt\0tEXt\0sPLT", 4);
  png_read_info(png, info);
  const bool is_deep = png_get_bit_depth(png, info) == 16 && call->outputs->dtype != GF_UINT8;
  const int channels = choose_conversions(
      png, info, ((const gf_image_file_params *)call->params)->channels, is_deep);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const int64_t height = png_get_image_height(png, info);
  const size_t row_bytes = png_get_rowbytes(png, info);
  GF_TRY(gf_tensor_in_arena(call->scratch, is_deep ? GF_UINT16 : GF_UINT8,
                            &GF_SHAPE(height, png_get_image_width(png, info), channels), pixels));
  GF_REQUIRE(row_bytes * height == gf_tensor_bytes(pixels),
             "the PNG file cannot be given %d channels", channels);
  for (int64_t row = 0; row < passes * height; row++) {
    GF_TRY(gf_context_poll(call->context));
    png_read_row(png, (uint8_t *)pixels->data + row % height * row_bytes, NULL);
  }
  return GF_OK;
}

static gf_status try_reading(const gf_kernel_call *call, png_reader *reader, gf_tensor *pixels) {
  if (setjmp(png_jmpbuf(reader->png)) == 0) {
    return read_pixels(call, reader, pixels);
  }
  return reader->failure;
}

gf_status gf_read_png(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels) {
  png_reader reader = {.context = call->context, .unread = file};
  reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader, escape, ignore);
  reader.info = png_create_info_struct(reader.png);
  gf_status status = reader.info ? try_reading(call, &reader, pixels)
                                 : gf_error(GF_RESOURCE_EXHAUSTED, "there is no memory for libpng");
  png_destroy_read_struct(&reader.png, &reader.info, NULL);
  return status;
}
