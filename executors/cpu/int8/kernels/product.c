// Convolutions as matrix products.
#include "executors/cpu/int8/kernels/tile.h"

// Writes whole vectors, and returns the end of the `count` values.
GF_I8_INLINE uint8_t *copy_run(gf_i8_format format, uint8_t *to, const uint8_t *from,
                               ptrdiff_t count, halves zero) {
  for (ptrdiff_t i = 0; i < count; i += GF_I8_LANES) {
    if (format == GF_I8_PAIRS) {
      *(halves *)(to + 2 * i) = widen(from + i) - zero;
    } else {
      *(codes *)(to + i) = *(const codes *)(from + i);
    }
  }
  return to + (format == GF_I8_PAIRS ? 2 * count : count);
}

GF_I8_INLINE uint8_t *pad_run(gf_i8_format format, uint8_t *to, ptrdiff_t count, int zero) {
  ptrdiff_t size = format == GF_I8_PAIRS ? 2 * count : count;
  memset(to, format == GF_I8_PAIRS ? 0 : zero, (size_t)size);
  return to + size;
}

GF_I8_INLINE void gather_window(const gf_i8_gather_job *job, const gf_qwindow *window,
                                gf_i8_format format, const uint8_t *image, ptrdiff_t top,
                                ptrdiff_t left, uint8_t *to) {
  const ptrdiff_t height = job->input_dims[GF_Q_H], width = job->input_dims[GF_Q_W];
  const ptrdiff_t depth = job->input_dims[GF_Q_C];
  const halves zero = splat(job->zero);
  bool is_one_run = window->dilation[1] == 1 && left >= 0 && left + window->size[1] <= width;
  for (ptrdiff_t ky = 0, y = top; ky < window->size[0]; ky++, y += window->dilation[0]) {
    if (y < 0 || y >= height) {
      to = pad_run(format, to, window->size[1] * depth, job->zero);
    } else if (is_one_run) {
      to = copy_run(format, to, image + (y * width + left) * depth, window->size[1] * depth, zero);
    } else {
      for (ptrdiff_t kx = 0, x = left; kx < window->size[1]; kx++, x += window->dilation[1]) {
        to = x < 0 || x >= width
                 ? pad_run(format, to, depth, job->zero)
                 : copy_run(format, to, image + (y * width + x) * depth, depth, zero);
      }
    }
  }
}

GF_I8_INLINE void gather_as(const gf_i8_gather_job *shared, gf_i8_format format) {
  // Copies that no store can alias.
  const gf_qwindow window = *shared->window;
  int32_t in[GF_Q_RANK], out[GF_Q_RANK];
  memcpy(in, shared->input_dims, sizeof in);
  memcpy(out, shared->output_dims, sizeof out);
  gf_i8_gather_job job = *shared;
  job.input_dims = in;
  ptrdiff_t x = job.first % out[GF_Q_W], y = job.first / out[GF_Q_W] % out[GF_Q_H];
  ptrdiff_t image_bytes = (ptrdiff_t)in[GF_Q_H] * in[GF_Q_W] * in[GF_Q_C];
  const uint8_t *image = job.input + job.first / out[GF_Q_W] / out[GF_Q_H] * image_bytes;
  for (ptrdiff_t row = 0; row < job.count; row++) {
    gather_window(&job, &window, format, image, y * window.stride[0] - window.pad[0],
                  x * window.stride[1] - window.pad[1], job.rows + row * job.row_bytes);
    if (++x == out[GF_Q_W]) {
      x = 0;
      y = y + 1 == out[GF_Q_H] ? 0 : y + 1;
      image += y == 0 ? image_bytes : 0;
    }
  }
}

void GF_I8_KERNEL(gather)(const gf_i8_gather_job *job) {
  if (job->format == GF_I8_QUADS) {
    gather_as(job, GF_I8_QUADS);
  } else if (job->window) {
    gather_as(job, GF_I8_PAIRS);
  } else {
    ptrdiff_t depth = job->input_dims[GF_Q_C];
    copy_run(GF_I8_PAIRS, job->rows, job->input + job->first * depth, job->count * depth,
             splat(job->zero));
  }
}

static __attribute__((noinline)) void store_sums(words low, words high, int32_t *to, int count) {
  const words sums[2] = {low, high};
  for (int c = 0; c < count && c < GF_I8_LANES; c++) {
    to[c] = sums[gf_i8_lane(c) / 8][gf_i8_lane(c) % 8];
  }
}

GF_I8_INLINE void sums_tile(int rows, int first, gf_i8_format format, const tile_source *source,
                            const gf_i8_output *output) {
  tile t;
  multiply_tile(&t, rows, format, output->scaling->bias, tile_at(*source, first));
#pragma GCC unroll 12
  for (int row = 0; row < rows; row++) {
    store_sums(half_of(t.sums[row], 0), half_of(t.sums[row], 1),
               (int32_t *)output->data + (first + row) * output->stride, output->channels);
  }
}

GF_I8_INLINE void codes_tile(int rows, int first, gf_i8_format format, const tile_source *source,
                             const gf_i8_output *output, const rounding *to) {
  tile t;
  multiply_tile(&t, rows, format, output->scaling->bias, tile_at(*source, first));
#pragma GCC unroll 12
  for (int row = 0; row < rows; row++) {
    finish_block(half_of(t.sums[row], 0), half_of(t.sums[row], 1), output, to,
                 (first + row) * output->stride);
  }
}

GF_I8_INLINE void product_as(const gf_i8_product_job *job, gf_i8_format format) {
  const tile_source source = {
      .rows = job->rows, .row_bytes = job->row_bytes, .panel = job->panel, .words = job->words};
  const gf_i8_output output = job->output;
  const int count = job->row_count;
  if (output.op->kind == GF_Q_CONV_SUMS) {
    FOR_EACH_TILE(count, sums_tile, format, &source, &output);
  } else {
    const rounding to = rounding_of(&output);
    FOR_EACH_TILE(count, codes_tile, format, &source, &output, &to);
  }
}

void GF_I8_KERNEL(product)(const gf_i8_product_job *job) {
  if (QUAD_LIMIT > 0 && job->format == GF_I8_QUADS) {
    product_as(job, GF_I8_QUADS);
  } else {
    product_as(job, GF_I8_PAIRS);
  }
}
