// Rearranges matrices: into the panels that gemm.c reads, and about their diagonal.
#include "executors/cpu/simd/variant.h"

typedef float quad __attribute__((vector_size(16), aligned(1), may_alias));

static void transpose_4x4(const char *in, size_t in_bytes, float *out, size_t out_stride) {
  quad rows[4];
  GF_UNROLL
  for (int r = 0; r < 4; r++) {
    rows[r] = *(const quad *)(in + r * in_bytes);
  }
  GF_UNROLL
  for (int round = 0; round < 2; round++) {
    quad a = rows[0];
    quad b = rows[1];
    quad c = rows[2];
    quad d = rows[3];
    rows[0] = (quad){a[0], c[0], a[1], c[1]};
    rows[1] = (quad){a[2], c[2], a[3], c[3]};
    rows[2] = (quad){b[0], d[0], b[1], d[1]};
    rows[3] = (quad){b[2], d[2], b[3], d[3]};
  }
  GF_UNROLL
  for (int r = 0; r < 4; r++) {
    *(quad *)(out + r * out_stride) = rows[r];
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
      for (; r + 4 <= end && c + 4 <= columns; r += 4) {
        transpose_4x4(from + r * in_bytes, in_bytes, out + c * out_stride + r, out_stride);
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
