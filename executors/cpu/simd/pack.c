// Rearranges matrices: into the panels that gemm.c reads, and about their diagonal.
#include "executors/cpu/simd/variant.h"

// Transposes four columns of `rows` rows: GF_LANES of them, or four.
GF_INLINE void transpose_strip(const char *in, size_t in_bytes, float *out, size_t out_stride,
                               size_t rows) {
  gf_vec lines[4];
  GF_UNROLL
  for (int r = 0; r < 4; r++) {
    lines[r] = gf_load_quads(in + r * in_bytes, rows == 4 ? 0 : 4 * in_bytes);
  }
  GF_UNROLL
  for (int round = 0; round < 2; round++) {
    const gf_vec old[4] = {lines[0], lines[1], lines[2], lines[3]};
    GF_UNROLL
    for (int i = 0; i < 4; i++) {
      lines[i] = gf_interleave_quads(old[i / 2], old[i / 2 + 2], i % 2);
    }
  }
  GF_UNROLL
  for (int c = 0; c < 4; c++) {
    gf_store_upto(out + c * out_stride, lines[c], rows);
  }
}

void GF_MICROKERNEL(transpose)(const void *in, size_t in_stride, float *out, size_t out_stride,
                               size_t rows, size_t columns) {
  enum { BAND = 16 };  // rows that fill a cache line of the output
  const size_t in_bytes = in_stride * sizeof(float);
  for (size_t band = 0; band < rows; band += BAND) {
    const size_t end = gf_least(band + BAND, rows);
    for (size_t c = 0; c < columns; c += 4) {
      const char *from = (const char *)in + c * sizeof(float);
      size_t r = band;
      for (; r + GF_LANES <= end && c + 4 <= columns; r += GF_LANES) {
        transpose_strip(from + r * in_bytes, in_bytes, out + c * out_stride + r, out_stride,
                        GF_LANES);
      }
      for (; r + 4 <= end && c + 4 <= columns; r += 4) {
        transpose_strip(from + r * in_bytes, in_bytes, out + c * out_stride + r, out_stride, 4);
      }
      for (; r < end; r++) {
        for (size_t i = 0; i < 4 && c + i < columns; i++) {
          memcpy(out + (c + i) * out_stride + r, from + r * in_bytes + i * sizeof(float),
                 sizeof(float));
        }
      }
    }
  }
}

// The usual case, in a loop that is tight enough to keep up with the caches.
GF_INLINE void copy_rows(float *to, const char *from, size_t from_bytes, size_t rows,
                         size_t columns) {
  for (size_t c = 0; c < columns; c += 2 * GF_LANES) {
#pragma GCC unroll 4
    for (size_t r = 0; r < rows; r++) {
      const char *pair = from + r * from_bytes + c * sizeof(float);
      gf_store(to + r * columns + c, gf_load(pair));
      gf_store(to + r * columns + c + GF_LANES, gf_load(pair + sizeof(gf_vec)));
    }
  }
}

static void pack_panel(const gf_pack_job *job, size_t column, size_t row, size_t rows) {
  const size_t columns = gf_least(job->panel_columns, job->columns - column);
  const size_t width = gf_whole_vectors(columns);
  const char *from = (const char *)job->from +
                     (row * job->row_stride + column * job->column_stride) * sizeof(float);
  size_t from_bytes = job->row_stride * sizeof(float);
  float *to = job->to + column * job->depth + row * width;
  if (job->column_stride != 1) {
    GF_MICROKERNEL(transpose)(from, job->column_stride, to, width, columns, rows);
    if (!job->scale && columns == width) {
      return;
    }
    from = (const char *)to;
    from_bytes = width * sizeof(float);
  }
  const float *scale = job->scale ? job->scale + column : NULL;
  if (!scale && columns % (2 * GF_LANES) == 0) {
    copy_rows(to, from, from_bytes, rows, columns);
    return;
  }
  for (size_t r = 0; r < rows; r++, from += from_bytes, to += width) {
    for (size_t c = 0; c < columns; c += GF_LANES) {
      gf_vec value = gf_load_upto(from + c * sizeof(float), columns - c);
      gf_store(to + c, scale ? value * gf_load(scale + c) : value);
    }
  }
}

void GF_MICROKERNEL(pack)(const gf_pack_job *job) {
  // Few enough rows at a time that the hardware can follow each of them through memory.
  const size_t band = job->column_stride == 1 ? 8 : 256;
  for (size_t row = job->first_row; row < job->end_row; row += band) {
    for (size_t column = 0; column < job->columns; column += job->panel_columns) {
      pack_panel(job, column, row, gf_least(band, job->end_row - row));
    }
  }
}
