#include <setjmp.h>
#include <stdio.h>

// libjpeg's header needs those above.
#include <jpeglib.h>

#include "core/base/accounting.h"
#include "executors/cpu/generic/image/image_files.h"

typedef struct GF_NAMED_FIELDS jpeg_writer {
  struct jpeg_compress_struct state;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  struct jpeg_destination_mgr destination;
  gf_new_file *file;
  gf_status failure;
  jmp_buf escape;
  uint8_t piece[4096];
} jpeg_writer;

static void escape_with(jpeg_writer *writer, gf_status failure) {
  if (failure) {
    writer->failure = failure;
    longjmp(writer->escape, 1);
  }
}

static void escape(j_common_ptr state) {
  char reason[JMSG_LENGTH_MAX];
  state->err->format_message(state, reason);
  escape_with((jpeg_writer *)state, gf_invalid("the JPEG file cannot be written: %s", reason));
}

static void watch_deadline(j_common_ptr state) {
  jpeg_writer *writer = (jpeg_writer *)state;
  escape_with(writer, gf_context_poll(writer->file->call->context));
}

static void start_piece(j_compress_ptr state) {
  jpeg_writer *writer = (jpeg_writer *)state;
  writer->destination.next_output_byte = writer->piece;
  writer->destination.free_in_buffer = sizeof writer->piece;
}

static void keep_piece(j_compress_ptr state) {
  jpeg_writer *writer = (jpeg_writer *)state;
  escape_with(writer,
              gf_new_file_append(writer->file, writer->piece,
                                 sizeof writer->piece - writer->destination.free_in_buffer));
}

// libjpeg does not update the destination before it reports it full.
static boolean keep_full_piece(j_compress_ptr state) {
  state->dest->free_in_buffer = 0;
  keep_piece(state);
  start_piece(state);
  return TRUE;
}

static void apply_settings(const gf_jpeg_settings *settings, j_compress_ptr state) {
  jpeg_set_defaults(state);
  state->optimize_coding = settings->optimized;
  state->density_unit = (UINT8)settings->density_unit;
  state->X_density = (UINT16)settings->x_density;
  state->Y_density = (UINT16)settings->y_density;
  jpeg_set_quality(state, settings->quality, TRUE);
  if (settings->progressive) {
    jpeg_simple_progression(state);
  }
  for (int i = 0; !settings->downsamples_chroma && i < state->num_components; i++) {
    state->comp_info[i].h_samp_factor = state->comp_info[i].v_samp_factor = 1;
  }
}

static void write_xmp(j_compress_ptr state, gf_bytes xmp) {
  static const char name_space[] = "http://ns.adobe.com/xap/1.0/";
  const size_t size = sizeof name_space + xmp.size;
  jpeg_write_m_header(state, JPEG_APP0 + 1,
                      (unsigned)GF_MIN(size, UINT16_MAX));  // Which is too long.
  for (size_t i = 0; i < size; i++) {
    jpeg_write_m_byte(state,
                      i < sizeof name_space ? name_space[i] : xmp.data[i - sizeof name_space]);
  }
}

static void write_pixels(jpeg_writer *writer, const gf_jpeg_settings *settings,
                         const gf_tensor *pixels) {
  j_compress_ptr state = &writer->state;
  const int64_t *sizes = pixels->shape.dims;
  jpeg_create_compress(state);
  state->progress = &writer->progress;
  state->dest = &writer->destination;
  state->image_height = (JDIMENSION)sizes[0];
  state->image_width = (JDIMENSION)sizes[1];
  state->input_components = (int)sizes[2];
  state->in_color_space = sizes[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  apply_settings(settings, state);
  jpeg_start_compress(state, TRUE);
  if (settings->xmp.size > 0) {
    write_xmp(state, settings->xmp);
  }
  for (int64_t y = 0; y < sizes[0]; y++) {
    jpeg_write_scanlines(state, &(uint8_t *){(uint8_t *)pixels->data + y * sizes[1] * sizes[2]}, 1);
  }
  jpeg_finish_compress(state);
}

static void try_writing(jpeg_writer *writer, const gf_jpeg_settings *settings,
                        const gf_tensor *pixels) {
  if (setjmp(writer->escape) == 0) {
    write_pixels(writer, settings, pixels);
  }
}

gf_status gf_write_jpeg(const gf_jpeg_settings *settings, const gf_tensor *pixels,
                        gf_new_file *file) {
  if (settings->progressive || settings->optimized) {  // libjpeg then holds all the coefficients.
    GF_TRY(gf_arena_charge(file->call->scratch, gf_tensor_bytes(pixels) * sizeof(JCOEF)));
  }
  jpeg_writer writer = {.progress.progress_monitor = watch_deadline,
                        .destination = {.init_destination = start_piece,
                                        .empty_output_buffer = keep_full_piece,
                                        .term_destination = keep_piece},
                        .file = file};
  writer.state.err = jpeg_std_error(&writer.errors);
  writer.errors.error_exit = escape;
  try_writing(&writer, settings, pixels);
  jpeg_destroy_compress(&writer.state);
  return writer.failure;
}
