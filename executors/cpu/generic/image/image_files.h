// Image files, read and written by the libraries that TensorFlow uses and with its settings.
#pragma once

#include "core/ops/image/image_file.h"
#include "executors/cpu/generic/kernel.h"

// Each gives [height, width, channels] in the call's scratch arena: uint8, or uint16 for a PNG file
// of that depth if the call's output is not uint8.
gf_status gf_read_jpeg(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels);
gf_status gf_read_png(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels);
gf_status gf_read_bmp(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels);

// Gives [frames, height, width, 3]: all the frames if `animated`, and else the first.
gf_status gf_read_gif(const gf_kernel_call *call, gf_bytes file, bool animated, gf_tensor *pixels);

// Gives the height, the width and the channels, from the header alone.
gf_status gf_measure_jpeg(const gf_kernel_call *call, gf_bytes file, gf_shape *shape);

// A file that is being written, in the call's scratch arena.
typedef struct GF_NAMED_FIELDS gf_new_file {
  const gf_kernel_call *call;
  uint8_t *data;
  size_t size, capacity;
} gf_new_file;

static inline gf_status gf_new_file_append(gf_new_file *file, const void *data, size_t size) {
  if (size > file->capacity - file->size) {
    const uint8_t *former = file->data;
    GF_NEW_UNSET(file->data, file->call->scratch, file->capacity = 2 * file->size + size);
    GF_TRY(gf_copy_polled(file->call->context, file->data, former, file->size));
  }
  file->size += size;
  return gf_copy_polled(file->call->context, file->data + file->size - size, data, size);
}

// Each takes [height, width, channels].
gf_status gf_write_jpeg(const gf_jpeg_settings *settings, const gf_tensor *pixels,
                        gf_new_file *file);
gf_status gf_write_png(int compression, const gf_tensor *pixels, gf_new_file *file);
