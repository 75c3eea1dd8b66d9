#include <png.h>
#include <zlib.h>

#include "executors/cpu/generic/image/image_files.h"

typedef struct GF_NAMED_FIELDS png_writer {
  png_structp png;
  png_infop info;
  gf_new_file *file;
  gf_status failure;
} png_writer;

static void escape(png_structp png, const char *reason) {
  png_writer *writer = png_get_error_ptr(png);
  writer->failure = gf_invalid("the PNG file cannot be written: %s", reason);
  png_longjmp(png, 1);
}

static void ignore(__attribute__((unused)) png_structp png,
                   __attribute__((unused)) const char *warning) {}

static void flush_nothing(__attribute__((unused)) png_structp png) {}

// These few bytes may have taken long to find.
static void put_bytes(png_structp png, uint8_t *bytes, size_t count) {
  png_writer *writer = png_get_io_ptr(png);
  if ((writer->failure = gf_context_poll(writer->file->call->context)) ||
      (writer->failure = gf_new_file_append(writer->file, bytes, count))) {
    png_longjmp(png, 1);
  }
}

static gf_status write_pixels(png_writer *writer, int compression, const gf_tensor *pixels) {
  static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                     PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  png_structp png = writer->png;
  const int64_t *sizes = pixels->shape.dims, sample_bytes = (int64_t)gf_dtype_size(pixels->dtype);
  png_set_write_fn(png, writer, put_bytes, flush_nothing);
  png_set_compression_level(png, compression);
  png_set_compression_mem_level(png, MAX_MEM_LEVEL);
  png_set_IHDR(png, writer->info, (png_uint_32)sizes[1], (png_uint_32)sizes[0],
               8 * (int)sample_bytes, colour_types[sizes[2] - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, writer->info);
  png_set_swap(png);
  for (int64_t y = 0; y < sizes[0]; y++) {
    GF_TRY(gf_context_poll(writer->file->call->context));
    png_write_row(png, (const uint8_t *)pixels->data + y * sizes[1] * sizes[2] * sample_bytes);
  }
  png_write_end(png, NULL);
  return GF_OK;
}

static gf_status try_writing(png_writer *writer, int compression, const gf_tensor *pixels) {
  if (setjmp(png_jmpbuf(writer->png)) == 0) {
    return write_pixels(writer, compression, pixels);
  }
  return writer->failure;
}

gf_status gf_write_png(int compression, const gf_tensor *pixels, gf_new_file *file) {
  png_writer writer = {.file = file};
  writer.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &writer, escape, ignore);
  writer.info = png_create_info_struct(writer.png);
  gf_status status = writer.info ? try_writing(&writer, compression, pixels)
                                 : gf_error(GF_RESOURCE_EXHAUSTED, "there is no memory for libpng");
  png_destroy_write_struct(&writer.png, &writer.info);
  return status;
}
