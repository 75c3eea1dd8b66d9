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
  bool takes_truncated;
  jmp_buf escape;
  gf_bytes unread;
  boolean (*reach_end)(j_decompress_ptr state);  // libjpeg's own answer to the end of a file.
} jpeg_reader;

static void escape(j_common_ptr state) {
  longjmp(((jpeg_reader *)state)->escape, 1);
}

// Other warnings are about flaws that real files have, such as stray bytes.
static void refuse_truncation(j_common_ptr state, __attribute__((unused)) int level) {
  if (state->err->msg_code == JWRN_JPEG_EOF && !((jpeg_reader *)state)->takes_truncated) {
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

// The part of the image that is wanted.
typedef struct GF_NAMED_FIELDS crop {
  int64_t top, left, height, width;
} crop;

static gf_status read_crop(const gf_kernel_call *call, int64_t height, int64_t width, crop *part) {
  *part = (crop){.height = height, .width = width};
  if (call->input_count > 1) {
    const int32_t *window = call->inputs[1].data;
    *part = (crop){.top = window[0], .left = window[1], .height = window[2], .width = window[3]};
    GF_REQUIRE(part->top >= 0 && part->left >= 0 && part->height > 0 && part->width > 0 &&
                   part->top + part->height <= height && part->left + part->width <= width,
               "crop_window is [%d, %d, %d, %d], but the image has %d rows and %d columns",
               window[0], window[1], window[2], window[3], (int)height, (int)width);
  }
  return GF_OK;
}

// `line` has room for a whole row of the file. A crop starts at the edge of a block, and ends with
// the wanted columns.
static void read_rows(struct jpeg_decompress_struct *state, crop part, uint8_t *line,
                      const gf_tensor *pixels) {
  const int64_t channels = pixels->shape.dims[2];
  if (part.width < state->output_width) {
    jpeg_crop_scanline(state, &(JDIMENSION){(JDIMENSION)part.left},
                       &(JDIMENSION){(JDIMENSION)part.width});
  }
  if (part.top > 0) {
    jpeg_skip_scanlines(state, (JDIMENSION)part.top);
  }
  const bool has_inks = state->out_color_space == JCS_CMYK;
  const int64_t spare = (state->output_width - part.width) * state->output_components;
  for (int64_t y = 0; y < part.height; y++) {
    uint8_t *row = (uint8_t *)pixels->data + y * part.width * channels;
    jpeg_read_scanlines(state, has_inks || spare ? &line : &row, 1);
    if (has_inks) {
      inks_to_colours(line + spare, state->saw_Adobe_marker, part.width, row);
    } else if (spare) {
      memcpy(row, line + spare, part.width * channels);
    }
  }
}

static gf_status read_pixels(jpeg_reader *reader, gf_tensor *pixels) {
  struct jpeg_decompress_struct *state = &reader->state;
  const gf_image_file_params *params = reader->call->params;
  gf_arena *arena = reader->call->scratch;
  reader->takes_truncated = params->takes_truncated;
  const int channels = params->channels ? params->channels : GF_MIN(state->num_components, 3);
  GF_REQUIRE(channels == 1 || channels == 3, "a JPEG file gives 1 or 3 channels, not %d", channels);
  const bool has_inks = channels == 3 && state->num_components == 4;
  state->out_color_space = has_inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  state->do_fancy_upsampling = params->fancy_upscaling;
  state->scale_denom = (unsigned)params->ratio;
  state->dct_method = params->accurate ? JDCT_ISLOW : JDCT_IFAST;
  jpeg_calc_output_dimensions(state);
  crop part;
  GF_TRY(read_crop(reader->call, state->output_height, state->output_width, &part));
  GF_TRY(gf_tensor_in_arena(arena, GF_UINT8, &GF_SHAPE(part.height, part.width, channels), pixels));
  const size_t row_size = state->image_width * (size_t)state->num_components;
  if (jpeg_has_multiple_scans(state)) {  // libjpeg then holds all the file's coefficients.
    GF_TRY(gf_arena_charge(arena, state->image_height * row_size * sizeof(JCOEF)));
  }
  uint8_t *line = gf_arena_alloc(arena, state->output_width * (size_t)state->out_color_components);
  GF_TRY_ALLOC(line);
  jpeg_start_decompress(state);
  read_rows(state, part, line, pixels);
  return GF_OK;
}

static gf_status read_shape(jpeg_reader *reader, gf_tensor *pixels) {
  const struct jpeg_decompress_struct *state = &reader->state;
  pixels->shape = GF_SHAPE(state->image_height, state->image_width, state->num_components);
  return GF_OK;
}

typedef gf_status after_header(jpeg_reader *reader, gf_tensor *pixels);

static gf_status try_reading(jpeg_reader *reader, after_header *read, gf_tensor *pixels) {
  struct jpeg_decompress_struct *state = &reader->state;
  if (setjmp(reader->escape) == 0) {
    jpeg_create_decompress(state);
    state->progress = &reader->progress;
    jpeg_mem_src(state, reader->unread.data, reader->unread.size);
    reader->reach_end = state->src->fill_input_buffer;
    state->src->fill_input_buffer = give_piece;
    state->src->bytes_in_buffer = 0;
    jpeg_read_header(state, TRUE);
    return read(reader, pixels);
  }
  GF_TRY(gf_context_poll(reader->call->context));
  char reason[JMSG_LENGTH_MAX];
  reader->errors.format_message((j_common_ptr)state, reason);
  return gf_invalid("the JPEG file cannot be read: %s", reason);
}

static gf_status read_file(const gf_kernel_call *call, gf_bytes file, after_header *read,
                           gf_tensor *pixels) {
  jpeg_reader reader = {.progress.progress_monitor = watch_deadline, .call = call, .unread = file};
  reader.state.err = jpeg_std_error(&reader.errors);
  reader.errors.error_exit = escape;
  reader.errors.emit_message = refuse_truncation;
  gf_status status = try_reading(&reader, read, pixels);
  jpeg_destroy_decompress(&reader.state);
  return status;
}

gf_status gf_read_jpeg(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels) {
  return read_file(call, file, read_pixels, pixels);
}

gf_status gf_measure_jpeg(const gf_kernel_call *call, gf_bytes file, gf_shape *shape) {
  gf_tensor pixels;
  GF_TRY(read_file(call, file, read_shape, &pixels));
  *shape = pixels.shape;
  return GF_OK;
}
