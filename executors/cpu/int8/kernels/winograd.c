// Winograd's F(4x4, 3x3) on integers, with a quarter of the multiplications and exact results.
//
// Transformed codes grow a hundredfold at most, which fits 16 bits. The weights are transformed
// without dividing, so a sum comes out 576 times too large, modulo 2^32. 576 is 9 * 64, and 9 has
// an inverse modulo 2^32: that leaves the sum's low 26 bits.
//
// Other filters are transformed along one axis only, by the matrices of a gf_i8_line. Those are
// applied in full, which costs little beside the products.
#include "executors/cpu/int8/kernels/tile.h"

enum {
  IN = GF_I8_WINOGRAD_INPUT,
  OUT = GF_I8_WINOGRAD_OUTPUT,
  INVERSE_OF_NINE = 0x38e38e39,
  LOST_BITS = 6,
};

typedef struct GF_NAMED_FIELDS tile_place {
  ptrdiff_t image, y, x;  // Of its first output.
} tile_place;

static tile_place place_of(const gf_i8_winograd_job *job, int32_t index) {
  const gf_i8_line *line = job->line;
  const int32_t height = !line ? OUT : line->axis == 0 ? line->outputs : 1;
  const int32_t width = !line ? OUT : line->outputs / height;
  const int32_t rows = (job->output_dims[GF_Q_H] + height - 1) / height;
  const int32_t columns = (job->output_dims[GF_Q_W] + width - 1) / width;
  return (tile_place){.image = index / columns / rows,
                      .y = (ptrdiff_t)(index / columns % rows) * height,
                      .x = (ptrdiff_t)(index % columns) * width};
}

GF_I8_INLINE void transform_input(const halves d[IN], halves *to, ptrdiff_t byte_step) {
  halves even = d[4] - (d[2] << 2), odd = d[3] - (d[1] << 2);
  halves near_even = d[4] - d[2], near_odd = (d[3] - d[1]) << 1;
  const halves points[IN] = {((d[0] - d[2]) << 2) + near_even,
                             even + odd,
                             even - odd,
                             near_even + near_odd,
                             near_even - near_odd,
                             d[5] - d[3] - (near_odd << 1)};
#pragma GCC unroll 6
  for (int i = 0; i < IN; i++) {
    *(halves *)((char *)to + i * byte_step) = points[i];
  }
}

// `inside` has a bit for each row, and above them for each column, that lies in the image.
GF_I8_INLINE void transform_patch(const gf_i8_winograd_job *job, ptrdiff_t corner, unsigned inside,
                                  int16_t *points) {
  const ptrdiff_t channels = job->input_dims[GF_Q_C],
                  row_bytes = job->input_dims[GF_Q_W] * channels;
  const ptrdiff_t point_bytes = (ptrdiff_t)job->count * job->depth * (ptrdiff_t)sizeof *points;
  const uint8_t *input = job->input;
  const halves zero = splat(job->zero);
  for (ptrdiff_t c = 0; c < channels; c += GF_I8_LANES) {
    halves across[IN][IN];
    for (int y = 0; y < IN; y++) {
      halves row[IN];
#pragma GCC unroll 6
      for (int x = 0; x < IN; x++) {
        row[x] = (halves){0};
        if (inside == ~0U || (inside >> y & inside >> (IN + x) & 1)) {
          row[x] = widen(input + (corner + y * row_bytes + x * channels + c)) - zero;
        }
      }
      transform_input(row, &across[0][y], sizeof across[0]);
    }
    for (int x = 0; x < IN; x++) {
      transform_input(across[x], (halves *)((char *)(points + c) + x * point_bytes),
                      IN * point_bytes);
    }
  }
}

// The line of pixels from `start` on.
static void transform_line(const gf_i8_winograd_job *job, tile_place start, int16_t *points) {
  const gf_i8_line *line = job->line;
  const ptrdiff_t height = job->input_dims[GF_Q_H], width = job->input_dims[GF_Q_W];
  const ptrdiff_t channels = job->input_dims[GF_Q_C], plane = (ptrdiff_t)job->count * job->depth;
  const int count = line->points;
  const halves zero = splat(job->zero);
  const uint8_t *pixels[GF_I8_LINE_POINTS];
  for (int k = 0; k < GF_I8_LINE_POINTS; k++) {
    const ptrdiff_t y = start.y + (line->axis ? 0 : k), x = start.x + (line->axis ? k : 0);
    const bool exists = k < count && y >= 0 && y < height && x >= 0 && x < width;
    pixels[k] = exists ? job->input + ((start.image * height + y) * width + x) * channels : NULL;
  }
  for (ptrdiff_t c = 0; c < channels; c += GF_I8_LANES) {
    halves values[GF_I8_LINE_POINTS];
#pragma GCC unroll 8
    for (int k = 0; k < GF_I8_LINE_POINTS; k++) {
      values[k] = (halves){0};
      if (pixels[k]) {
        values[k] = widen(pixels[k] + c) - zero;
      }
    }
    for (int point = 0; point < count; point++) {
      halves sum = {0};
#pragma GCC unroll 8
      for (int k = 0; k < GF_I8_LINE_POINTS; k++) {
        sum += values[k] * line->input[point][k];
      }
      *(halves *)(points + point * plane + c) = sum;
    }
  }
}

static void transform_lines(const gf_i8_winograd_job *job, tile_place at, int16_t *points) {
  const gf_qwindow *window = job->window;
  const int across = 1 - job->line->axis;
  at.y = at.y * window->stride[0] - window->pad[0];
  at.x = at.x * window->stride[1] - window->pad[1];
  for (int tap = 0; tap < window->size[across]; tap++, points += job->input_dims[GF_Q_C]) {
    transform_line(job, at, points);
    *(across ? &at.x : &at.y) += window->dilation[across];
  }
}

void GF_I8_KERNEL(winograd_input)(const gf_i8_winograd_job *job) {
  const int32_t *dims = job->input_dims;
  for (int32_t i = 0; i < job->count; i++) {
    tile_place at = place_of(job, job->first + i);
    int16_t *points = job->points + (ptrdiff_t)i * job->depth;
    if (job->line) {
      transform_lines(job, at, points);
      continue;
    }
    ptrdiff_t top = at.y - job->window->pad[0], left = at.x - job->window->pad[1];
    unsigned inside = 0;
    for (int k = 0; k < IN; k++) {
      inside |= (unsigned)(top + k >= 0 && top + k < dims[GF_Q_H]) << k;
      inside |= (unsigned)(left + k >= 0 && left + k < dims[GF_Q_W]) << (IN + k);
    }
    ptrdiff_t corner = ((at.image * dims[GF_Q_H] + top) * dims[GF_Q_W] + left) * dims[GF_Q_C];
    if (inside == (1U << 2 * IN) - 1) {
      transform_patch(job, corner, ~0U, points);
    } else {
      transform_patch(job, corner, inside, points);
    }
  }
}

// Sums are kept as [tile, point], so that the output transform reads them in one span.
GF_I8_INLINE void point_tile(int rows, int first, const tile_source *source, sum_part *sums,
                             ptrdiff_t points) {
  tile t;
  multiply_tile(&t, rows, GF_I8_PAIRS, NULL, tile_at(*source, first));
#pragma GCC unroll 12
  for (ptrdiff_t i = 0; i < rows * SUM_PARTS; i++) {
    sums[(first + i / SUM_PARTS) * points * SUM_PARTS + i % SUM_PARTS] =
        t.sums[i / SUM_PARTS][i % SUM_PARTS];
  }
}

GF_I8_INLINE void transform_output(const words *m, ptrdiff_t step, words *to, ptrdiff_t to_step) {
  words near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step];
  words far_sum = m[3 * step] + m[4 * step], far_difference = (m[3 * step] - m[4 * step]) << 1;
  to[0] = m[0] + near_sum + far_sum;
  to[to_step] = near_difference + far_difference;
  to[2 * to_step] = near_sum + (far_sum << 2);
  to[3 * to_step] = near_difference + ((far_difference + m[5 * step]) << 2);
}

GF_I8_INLINE void finish_tile(const words *sums, const gf_i8_output *output, const rounding *to,
                              const int32_t *dims, tile_place at) {
  const words *bias = (const words *)output->scaling->bias;
  const ptrdiff_t height = dims[GF_Q_H] - at.y, width = dims[GF_Q_W] - at.x;
  words down[OUT][IN][2];
  for (int i = 0; i < 2 * IN; i++) {
    transform_output(sums + i, 2 * IN, (words *)down + i, 2 * IN);
  }
  for (ptrdiff_t y = 0; y < OUT && y < height; y++) {
    words row[2][OUT];
    transform_output(&down[y][0][0], 2, row[0], 1);
    transform_output(&down[y][0][1], 2, row[1], 1);
    ptrdiff_t pixel = (at.image * dims[GF_Q_H] + at.y + y) * dims[GF_Q_W] + at.x;
#pragma GCC unroll 4
    for (ptrdiff_t x = 0; x < OUT; x++) {
      if (x < width) {
        finish_block((row[0][x] * INVERSE_OF_NINE >> LOST_BITS) + bias[0],
                     (row[1][x] * INVERSE_OF_NINE >> LOST_BITS) + bias[1], output, to,
                     (pixel + x) * output->stride);
      }
    }
  }
}

GF_I8_INLINE void finish_line(const words *sums, const gf_i8_line *line, const gf_i8_output *output,
                              const rounding *to, const int32_t *dims, tile_place at) {
  const words *bias = (const words *)output->scaling->bias;
  const ptrdiff_t left = line->axis ? dims[GF_Q_W] - at.x : dims[GF_Q_H] - at.y;
  ptrdiff_t pixel = (at.image * dims[GF_Q_H] + at.y) * dims[GF_Q_W] + at.x;
  for (int k = 0; k < line->outputs && k < left; k++, pixel += line->axis ? 1 : dims[GF_Q_W]) {
    words low = {0}, high = {0};
    for (ptrdiff_t point = 0; point < line->points; point++) {
      low += sums[2 * point] * line->output[k][point];
      high += sums[2 * point + 1] * line->output[k][point];
    }
    finish_block((low >> GF_I8_LINE_LOST_BITS) + bias[0], (high >> GF_I8_LINE_LOST_BITS) + bias[1],
                 output, to, pixel * output->stride);
  }
}

static void multiply_points(const gf_i8_winograd_job *job, ptrdiff_t points) {
  const int count = job->count;
  tile_source source = {.rows = (const uint8_t *)job->points,
                        .row_bytes = job->depth * (ptrdiff_t)sizeof(int16_t),
                        .panel = job->panels,
                        .words = job->words};
  for (ptrdiff_t point = 0; point < points; point++) {
    FOR_EACH_TILE(count, point_tile, &source, (sum_part *)job->sums + SUM_PARTS * point, points);
    source.rows += count * source.row_bytes;
    source.panel += source.words * GF_I8_LANES;
  }
}

void GF_I8_KERNEL(winograd_output)(const gf_i8_winograd_job *job) {
  const ptrdiff_t points = job->line ? job->line->points : GF_I8_WINOGRAD_POINTS;
  multiply_points(job, points);
  const gf_i8_output output = job->output;
  const rounding to = rounding_of(&output);
  for (ptrdiff_t i = 0; i < job->count; i++) {
    const words *sums = (const words *)job->sums + i * 2 * points;
    const tile_place at = place_of(job, job->first + (int32_t)i);
    if (job->line) {
      finish_line(sums, job->line, &output, &to, job->output_dims, at);
    } else {
      finish_tile(sums, &output, &to, job->output_dims, at);
    }
  }
}
