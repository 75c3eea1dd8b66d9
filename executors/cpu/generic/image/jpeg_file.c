#include <setjmp.h>
#include <stdio.h>

// libjpeg's headers need those above.
#include <jerror.h>
#include <jpeglib.h>

#include "core/base/accounting.h"
#include "executors/cpu/generic/image/image_files.h"

typedef struct GF_NAMED_FIELDS jpeg_reader {
  struct jpeg_decompress_struct state;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  const gf_kernel_call *call;
  jmp_buf escape;
  gf_bytes unread;
  boolean (*reach_end)(j_decompress_ptr state);  // libjpeg's own answer to the end of a file.
} jpeg_reader;

static void escape(j_common_ptr state) {
  longjmp(((jpeg_reader *)state)->escape, 1);
}

// Other warnings are about flaws that real files have, such as stray bytes.
static void refuse_truncation(j_common_ptr state, __attribute__((unused)) int level) {
  const gf_image_file_params *params = ((jpeg_reader *)state)->call->params;
  if (state->err->msg_code == JWRN_JPEG_EOF && !params->takes_truncated) {
    escape(state);
  }
}

static void watch_deadline(j_common_ptr state) {
  if (gf_context_stopped(((jpeg_reader *)state)->call->context)) {
    escape(state);
  }
}

// libjpeg skips stray bytes and comments without a report of progress, so it gets the file in
// pieces.
static boolean give_piece(j_decompress_ptr state) {
  jpeg_reader *reader = (jpeg_reader *)state;
  watch_deadline((j_common_ptr)state);
  const size_t size = GF_MIN(reader->unread.size, GF_POLL_SPAN * GF_BYTES_A_STEP);
  if (size == 0) {
    return reader->reach_end(state);
  }
  state->src->next_input_byte = reader->unread.data;
  state->src->bytes_in_buffer = size;
  reader->unread =
      (gf_bytes){.data = reader->unread.data + size, .size = reader->unread.size - size};
  return TRUE;
}

// Adobe's programs store inks inverted.
static void inks_to_colours(const uint8_t *inks, bool inverted, int64_t width, uint8_t *colours) {
  const int flip = inverted ? 0 : 255;
  for (int64_t x = 0; x < width; x++, inks += 4) {
    for (int c = 0; c < 3; c++) {
      *colours++ = (uint8_t)((inks[c] ^ flip) * (inks[3] ^ flip) / 255);
    }
  }
}

static gf_status read_pixels(jpeg_reader *reader, gf_bytes file, gf_tensor *pixels) {
  struct jpeg_decompress_struct *state = &reader->state;
  const gf_image_file_params *params = reader->call->params;
  gf_arena *arena = reader->call->scratch;
  jpeg_create_decompress(state);
  state->progress = &reader->progress;
  jpeg_mem_src(state, file.data, file.size);
  reader->unread = file;
  reader->reach_end = state->src->fill_input_buffer;
  state->src->fill_input_buffer = give_piece;
  state->src->bytes_in_buffer = 0;
  jpeg_read_header(state, TRUE);
  const int channels = params->channels ? params->channels : GF_MIN(state->num_components, 3);
  GF_REQUIRE(channels == 1 || channels == 3, "a JPEG file gives 1 or 3 channels, not %d", channels);
  const bool has_inks = channels == 3 && state->num_components == 4;
  state->out_color_space = has_inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  state->do_fancy_upsampling = params->fancy_upscaling;
  state->scale_denom = (unsigned)params->ratio;
  state->dct_method = params->accurate ? JDCT_ISLOW : JDCT_IFAST;
  jpeg_calc_output_dimensions(state);
  const int64_t width = state->output_width;
  GF_TRY(gf_tensor_in_arena(arena, GF_UINT8, &GF_SHAPE(state->output_height, width, channels),
                            pixels));
  const size_t row_size = state->image_width * (size_t)state->num_components;
  if (jpeg_has_multiple_scans(state)) {  // libjpeg then holds all the file's coefficients.
    GF_TRY(gf_arena_charge(arena, state->image_height * row_size * sizeof(JCOEF)));
  }
  uint8_t *inks = gf_arena_alloc(arena, row_size);
  GF_TRY_ALLOC(inks);
  jpeg_start_decompress(state);
  for (uint8_t *row = pixels->data; state->output_scanline < state->output_height;
       row += width * channels) {
    jpeg_read_scanlines(state, has_inks ? &inks : &row, 1);
    if (has_inks) {
      inks_to_colours(inks, state->saw_Adobe_marker, width, row);
    }
  }
  return GF_OK;
}

static gf_status try_reading(jpeg_reader *reader, gf_bytes file, gf_tensor *pixels) {
  if (setjmp(reader->escape) == 0) {
    return read_pixels(reader, file, pixels);
  }
  GF_TRY(gf_context_poll(reader->call->context));
  char reason[JMSG_LENGTH_MAX];
  reader->errors.format_message((j_common_ptr)&reader->state, reason);
  return gf_invalid("the JPEG file cannot be read: %s", reason);
}

gf_status gf_read_jpeg(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels) {
  jpeg_reader reader = {.progress.progress_monitor = watch_deadline, .call = call};
  reader.state.err = jpeg_std_error(&reader.errors);
  reader.errors.error_exit = escape;
  reader.errors.emit_message = refuse_truncation;
  gf_status status = try_reading(&reader, file, pixels);
  jpeg_destroy_decompress(&reader.state);
  return status;
}
