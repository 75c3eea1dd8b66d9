// GIF files, a record at a time, so that giflib holds no frame outside the budget. As in
// TensorFlow, the image is as large as the largest frame, each frame is drawn over the one before,
// and what no frame has covered is black.
#include <gif_lib.h>

#include "executors/cpu/generic/image/image_files.h"

typedef struct GF_NAMED_FIELDS gif_reader {
  const gf_kernel_call *call;
  gf_bytes unread;
  GifFileType *gif;
  int transparent;  // The index that the next frame leaves undrawn, or NO_TRANSPARENT_COLOR.
  int64_t frame;
  gf_tensor *pixels;
} gif_reader;

typedef gf_status frame_reader(gif_reader *reader);

static gf_status unreadable(int error) {
  const char *reason = error == D_GIF_ERR_READ_FAILED ? "it is cut short" : GifErrorString(error);
  return gf_invalid("the GIF file cannot be read: %s", reason ? reason : "it is damaged");
}

static gf_status check(const gif_reader *reader, int result) {
  enum { CALLING = 64 };  // What one call is worth, which reads a block of up to 255 bytes.
  return result == GIF_OK ? gf_poll_after(reader->call->context, CALLING)
                          : unreadable(reader->gif->Error);
}

// One line may follow any number of codes that draw nothing, so this polls too.
static int take_bytes(GifFileType *gif, GifByteType *to, int wanted) {
  gif_reader *reader = gif->UserData;
  const size_t count = GF_MIN((size_t)wanted, reader->unread.size);
  gf_status stop = gf_copy_polled(reader->call->context, to, reader->unread.data, count);
  gf_status_free(stop);
  reader->unread =
      (gf_bytes){.data = reader->unread.data + count, .size = reader->unread.size - count};
  return stop ? 0 : (int)count;
}

static gf_status read_extension(gif_reader *reader) {
  int kind;
  GifByteType *block;
  GraphicsControlBlock control;
  GF_TRY(check(reader, DGifGetExtension(reader->gif, &kind, &block)));
  if (block && kind == GRAPHICS_EXT_FUNC_CODE &&
      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
    reader->transparent = control.TransparentColor;
  }
  while (block) {
    GF_TRY(check(reader, DGifGetExtensionNext(reader->gif, &block)));
  }
  return GF_OK;
}

static gf_status measure_frame(gif_reader *reader) {
  const GifImageDesc *frame = &reader->gif->Image;
  int64_t *sizes = reader->pixels->shape.dims;
  GF_REQUIRE(frame->Width > 0 && frame->Height > 0,
             "the GIF file cannot be read: a frame is empty");
  sizes[0]++;
  sizes[1] = GF_MAX(sizes[1], frame->Height);
  sizes[2] = GF_MAX(sizes[2], frame->Width);
  int code_size;
  GifByteType *block;
  GF_TRY(check(reader, DGifGetCode(reader->gif, &code_size, &block)));
  while (block) {
    GF_TRY(check(reader, DGifGetCodeNext(reader->gif, &block)));
  }
  return GF_OK;
}

static gf_status draw_line(const gif_reader *reader, const GifPixelType *line, int64_t y,
                           uint8_t *canvas) {
  const GifImageDesc *frame = &reader->gif->Image;
  const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : reader->gif->SColorMap;
  const int64_t *sizes = reader->pixels->shape.dims;
  GF_REQUIRE(palette, "the GIF file cannot be read: a frame has no palette");
  const int64_t visible = y < sizes[1] ? GF_MIN(frame->Width, sizes[2] - frame->Left) : 0;
  for (int64_t x = 0; x < visible; x++) {
    if (line[x] != reader->transparent) {
      GF_REQUIRE(line[x] < palette->ColorCount,
                 "the GIF file cannot be read: a colour is not in its palette");
      memcpy(canvas + 3 * (y * sizes[2] + frame->Left + x), &palette->Colors[line[x]], 3);
    }
  }
  return gf_poll_after(reader->call->context, frame->Width);
}

static gf_status draw_frame(gif_reader *reader) {
  static const int first_rows[] = {0, 4, 2, 1}, row_steps[] = {8, 8, 4, 2};  // Of interlacing.
  const gf_context *context = reader->call->context;
  const GifImageDesc *frame = &reader->gif->Image;
  const size_t bytes = (size_t)gf_shape_product(&reader->pixels->shape, 1, 4);
  uint8_t *canvas = (uint8_t *)reader->pixels->data + reader->frame * bytes;
  GF_TRY(reader->frame ? gf_copy_polled(context, canvas, canvas - bytes, bytes)
                       : gf_set_polled(context, canvas, 0, bytes));
  GF_SCRATCH(scratch, context);
  GifPixelType *line;
  GF_NEW(line, &scratch, frame->Width);
  for (size_t pass = 0; pass < (frame->Interlace ? GF_COUNT_OF(first_rows) : 1); pass++) {
    for (int y = first_rows[pass]; y < frame->Height; y += frame->Interlace ? row_steps[pass] : 1) {
      GF_TRY(check(reader, DGifGetLine(reader->gif, line, frame->Width)));
      GF_TRY(draw_line(reader, line, frame->Top + y, canvas));
    }
  }
  return GF_OK;
}

// Some programs leave out the mark that ends a file.
static gf_status read_records(gif_reader *reader, int64_t most_frames, frame_reader *read_frame) {
  GifRecordType kind = UNDEFINED_RECORD_TYPE;
  while (reader->frame < most_frames && reader->unread.size > 0 && kind != TERMINATE_RECORD_TYPE) {
    GF_TRY(check(reader, DGifGetRecordType(reader->gif, &kind)));
    if (kind == EXTENSION_RECORD_TYPE) {
      GF_TRY(read_extension(reader));
    } else if (kind == IMAGE_DESC_RECORD_TYPE) {
      GF_TRY(check(reader, DGifGetImageHeader(reader->gif)));
      GF_TRY(read_frame(reader));
      reader->frame++;
      reader->transparent = NO_TRANSPARENT_COLOR;
    }
  }
  return GF_OK;
}

static gf_status read_file(const gf_kernel_call *call, gf_bytes file, int64_t most_frames,
                           frame_reader *read_frame, gf_tensor *pixels) {
  gif_reader reader = {
      .call = call, .unread = file, .transparent = NO_TRANSPARENT_COLOR, .pixels = pixels};
  int error = 0;
  reader.gif = DGifOpen(&reader, take_bytes, &error);
  gf_status status =
      reader.gif ? read_records(&reader, most_frames, read_frame) : unreadable(error);
  if (reader.gif) {
    DGifCloseFile(reader.gif, &error);
  }
  if (status && gf_context_stopped(call->context)) {  // Which is why a read failed.
    gf_status_free(status);
    return gf_context_poll(call->context);
  }
  return status;
}

gf_status gf_read_gif(const gf_kernel_call *call, gf_bytes file, bool animated, gf_tensor *pixels) {
  pixels->shape = GF_SHAPE(0, 0, 0, 3);
  GF_TRY(read_file(call, file, INT64_MAX, measure_frame, pixels));
  gf_shape shape = pixels->shape;
  GF_REQUIRE(shape.dims[0] > 0, "the GIF file cannot be read: it has no frames");
  shape.dims[0] = animated ? shape.dims[0] : 1;
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_UINT8, &shape, pixels));
  return read_file(call, file, shape.dims[0], draw_frame, pixels);
}
