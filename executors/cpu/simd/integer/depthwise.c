// Depthwise convolution of codes. A tile is one vector of channels by a few pixels of a row. A term
// holds a channel's taps in neighbouring rows, so it serves every window that has its column.
#include "executors/cpu/simd/integer/dot.h"

enum { TILE_PIXELS = 8, WIDEST_UNROLLED = 5 };

// Only terms of this type get the unrolled filters.
static const gf_term_type usual_type = GF_QUAD_LIMIT == INT8_MAX ? GF_QUADS : GF_PAIRS;

GF_INLINE int value_bits(gf_term_type type) {
  return 32 / gf_term_values(type);
}

#if defined(GF_AVX2)
// Values `first` and `first` + 1 of each term.
GF_INLINE gf_ivec load_two_rows(gf_term_type type, const uint8_t *a, const uint8_t *b, int first) {
  int64_t codes[2];
  memcpy(&codes[0], a, sizeof codes[0]);
  memcpy(&codes[1], b, sizeof codes[1]);
  const __m256i both =
      _mm256_blend_epi32(_mm256_set1_epi64x(codes[0]), _mm256_set1_epi64x(codes[1]), 0xcc);
  const gf_uvec lanes = (gf_uvec)gf_lane_numbers() | 0x80;  // The top bit selects zero.
  const gf_uvec picks = (lanes | (lanes + 8) << value_bits(type)) << first * value_bits(type);
  return (gf_ivec)_mm256_shuffle_epi8(both, (__m256i)(picks ^ 0x80808080));
}
#endif

// The terms of `lanes` channels in `count` rows.
GF_INLINE gf_vec load_terms(gf_term_type type, int count, const uint8_t *const *rows,
                            ptrdiff_t offset, size_t lanes) {
  gf_ivec terms = {0};
  int done = 0;
#if defined(GF_AVX512)
  if (lanes == GF_LANES) {
    GF_UNROLL
    for (; done < count; done++) {
      const __m512i codes =
          _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)(rows[done] + offset)));
      const __mmask64 place = UINT64_C(0x1111111111111111) << done * value_bits(type) / 8;
      terms = (gf_ivec)_mm512_mask_shuffle_epi8((__m512i)terms, place, codes,
                                                (__m512i)(gf_lane_numbers() * 0x01010101));
    }
  }
#elif defined(GF_AVX2)
  if (lanes == GF_LANES) {
    GF_UNROLL
    for (; done + 2 <= count; done += 2) {
      terms |= load_two_rows(type, rows[done] + offset, rows[done + 1] + offset, done);
    }
  }
#endif
  GF_UNROLL
  for (; done < count; done++) {
    terms |=
        (gf_ivec)((gf_uvec)gf_load_codes(rows[done] + offset, lanes) << done * value_bits(type));
  }
  return type == GF_QUADS ? (gf_vec)((gf_bvec)terms ^ GF_QUAD_ZERO) : (gf_vec)terms;
}

// What is constant in one copy of the code. A `size` of zero stands for any filter, which is then
// taken a column at a time.
typedef struct GF_NAMED_FIELDS form {
  gf_term_type type;
  int size, stride, pixels;
} form;

typedef struct GF_NAMED_FIELDS output_row {
  gf_code_windows windows;
  gf_depthwise_job job;
  ptrdiff_t group_count;
  size_t row_bytes;  // Zero if no row is inside the image.
  gf_vec padding;    // A term of the code that stands for zero.
  gf_rounding rounding;
} output_row;

// Adds the taps of one group of `count` rows, from the input's column `x` on.
GF_INLINE void add_taps(form f, int count, const output_row *s, const gf_row_group *group,
                        const int32_t *packed, ptrdiff_t x, ptrdiff_t channel, size_t lanes,
                        gf_vec *sums) {
  const int width = f.size ? f.size : 1;
  const int stride = f.size ? f.stride : 1;
  const ptrdiff_t step = s->windows.stride * (f.size ? 1 : s->windows.taps.stride[1]);
  gf_vec weights[WIDEST_UNROLLED];
  GF_UNROLL
  for (int k = 0; k < width; k++) {
    weights[k] = gf_load(packed + k * s->job.weight_stride + channel);
  }
  if (group->inside != UINT32_MAX) {  // Rows of padding add the same to every pixel.
    gf_vec padding = {0};
    GF_UNROLL
    for (int k = 0; k < width; k++) {
      padding = gf_dot(f.type, s->padding, (gf_vec)((gf_uvec)weights[k] & ~group->inside), padding);
      weights[k] = (gf_vec)((gf_uvec)weights[k] & group->inside);
    }
    GF_UNROLL
    for (int p = 0; p < f.pixels; p++) {
      sums[p] = (gf_vec)gf_add_words((gf_ivec)sums[p], (gf_ivec)padding);
    }
  }
  const uint8_t *rows[4];
  GF_UNROLL
  for (int r = 0; r < count; r++) {
    rows[r] = group->rows[r] + channel;
  }
  ptrdiff_t offset = x * s->windows.stride;
  GF_UNROLL
  for (int column = 0; column < (f.pixels - 1) * stride + width; column++) {
    gf_vec terms = s->padding;
    if (__builtin_expect((size_t)offset < s->row_bytes, 1)) {
      terms = load_terms(f.type, count, rows, offset, lanes);
    }
    GF_ADVANCE(offset, step);
    GF_UNROLL
    for (int k = 0; k < width; k++) {
      const int p = (column - k) / stride;
      if (column >= k && (column - k) % stride == 0 && p < f.pixels) {
        sums[p] = gf_dot(f.type, terms, weights[k], sums[p]);
      }
    }
  }
}

GF_INLINE void store_tile(form f, const output_row *s, ptrdiff_t pixel, ptrdiff_t channel,
                          size_t lanes, gf_vec *sums) {
  const gf_scalings *scalings = &s->job.scalings;
  if (scalings->left) {
    GF_UNROLL
    for (int p = 0; p < f.pixels; p++) {
      sums[p] = (gf_vec)gf_shift_left((gf_ivec)sums[p], gf_load_words(scalings->left + channel));
    }
  }
  const gf_ivec right = gf_load_words(scalings->right + channel);
  const gf_ivec multiplier = gf_load_words(scalings->multiplier + channel);
  gf_hvec values[TILE_PIXELS / 2];
  GF_UNROLL
  for (int p = 0; p < f.pixels; p += 2) {
    values[p / 2] =
        gf_multiply_q15(gf_narrow((gf_ivec)sums[p] >> right, (gf_ivec)sums[p + 1] >> right),
                        gf_narrow(multiplier, multiplier));
  }
  uint8_t *out = s->windows.out + pixel * s->windows.out_stride + channel;
  const ptrdiff_t count = s->windows.pixels - pixel;
  GF_UNROLL
  for (int first = 0; first < f.pixels; first += 4) {
    const gf_bvec codes =
        gf_order_codes(gf_round_to_codes(values[first / 2], values[first / 2 + 1], &s->rounding));
    GF_UNROLL
    for (int p = 0; p < 4; p++) {
      if (first + p <= f.pixels - 4 || first + p < count) {
        gf_store_piece(out, codes, GF_LANES, p, lanes);
        GF_ADVANCE(out, s->windows.out_stride);
      }
    }
  }
}

GF_INLINE void compute_tile(form f, const output_row *s, ptrdiff_t pixel, ptrdiff_t channel,
                            size_t lanes) {
  const gf_qwindow *taps = &s->windows.taps;
  const int values = gf_term_values(f.type);
  const ptrdiff_t x = s->windows.left + pixel * taps->stride[1];
  const int32_t *packed = s->job.weights;
  gf_vec sums[TILE_PIXELS];
  GF_UNROLL
  for (int p = 0; p < f.pixels; p++) {
    sums[p] = gf_load(s->job.scalings.bias + channel);
  }
  GF_UNROLL
  for (int row = 0; row < f.size; row += values, packed += f.size * s->job.weight_stride) {
    add_taps(f, f.size - row < values ? f.size - row : values, s, &s->job.groups[row / values],
             packed, x, channel, lanes, sums);
  }
  for (ptrdiff_t group = 0; !f.size && group < s->group_count; group++) {
    for (ptrdiff_t k = 0; k < taps->size[1]; k++, packed += s->job.weight_stride) {
      add_taps(f, values, s, &s->job.groups[group], packed, x + k * taps->dilation[1], channel,
               lanes, sums);
    }
  }
  store_tile(f, s, pixel, channel, lanes, sums);
}

// The last vector of channels overlaps the one before it.
GF_INLINE void compute_tiles(form f, const output_row *s, ptrdiff_t pixel) {
  const ptrdiff_t last = s->windows.channels - GF_LANES;
  for (ptrdiff_t channel = 0; channel < s->windows.channels; channel += GF_LANES) {
    compute_tile(f, s, pixel, channel < last ? channel : last, GF_LANES);
  }
}

GF_INLINE void compute_row(gf_term_type type, int size, int stride, const output_row *shared) {
  const output_row s = *shared;
  ptrdiff_t pixel = 0;
  for (; s.windows.pixels - pixel > TILE_PIXELS / 2; pixel += TILE_PIXELS) {
    compute_tiles((form){.type = type, .size = size, .stride = stride, .pixels = TILE_PIXELS}, &s,
                  pixel);
  }
  if (pixel < s.windows.pixels) {
    compute_tiles((form){.type = type, .size = size, .stride = stride, .pixels = TILE_PIXELS / 2},
                  &s, pixel);
  }
}

GF_INLINE void compute_any_row(gf_term_type type, const output_row *s) {
  if (s->windows.channels >= GF_LANES) {
    compute_row(type, 0, 0, s);
    return;
  }
  for (ptrdiff_t pixel = 0; pixel < s->windows.pixels; pixel += TILE_PIXELS / 2) {
    compute_tile((form){.type = type, .pixels = TILE_PIXELS / 2}, s, pixel, 0,
                 (size_t)s->windows.channels);
  }
}

// clang-format off
#define FILTERS(X) X(1, 1) X(3, 1) X(3, 2) X(5, 1) X(5, 2)
#define DEFINE(SIZE, STRIDE) \
  static void row_##SIZE##_##STRIDE(const output_row *s) { compute_row(usual_type, SIZE, STRIDE, s); }
#define LIST(SIZE, STRIDE) [SIZE][STRIDE] = row_##SIZE##_##STRIDE,
FILTERS(DEFINE)
static void (*const unrolled[WIDEST_UNROLLED + 1][3])(const output_row *) = {FILTERS(LIST)};
// clang-format on

// Rows of padding point at some row of the image, and their weights are masked.
static void group_rows(output_row *s) {
  const gf_code_windows *w = &s->windows;
  const int values = gf_term_values(s->job.type);
  const int bits = value_bits(s->job.type);
  const ptrdiff_t row_bytes = w->width * w->stride;
  ptrdiff_t stand_in = w->top;
  for (ptrdiff_t tap = 1; stand_in < 0 && tap < w->taps.size[0]; tap++) {
    stand_in += w->taps.dilation[0];
  }
  s->row_bytes = stand_in >= 0 && stand_in < w->height ? (size_t)row_bytes : 0;
  for (ptrdiff_t tap = 0; tap < w->taps.size[0]; s->group_count++) {
    gf_row_group *group = &s->job.groups[s->group_count];
    group->inside = UINT32_MAX;
    for (int r = 0; r < values; r++, tap++) {
      const ptrdiff_t y = w->top + tap * w->taps.dilation[0];
      const bool exists = tap < w->taps.size[0];
      const bool inside = exists && y >= 0 && y < w->height;
      group->rows[r] = w->image + (inside ? y : stand_in) * row_bytes;
      group->inside ^= exists && !inside ? ((1U << bits) - 1) << r * bits : 0;
    }
  }
}

void GF_INTEGER_MICROKERNEL(depthwise)(const gf_code_windows *windows,
                                       const gf_depthwise_job *job) {
  output_row s = {.windows = *windows,
                  .job = *job,
                  .padding = job->type == GF_PAIRS
                                 ? (gf_vec)gf_splat_halves(windows->zero)
                                 : (gf_vec)((gf_bvec){0} + (uint8_t)(windows->zero ^ GF_QUAD_ZERO)),
                  .rounding = gf_rounding_of(job->op)};
  group_rows(&s);
  const gf_qwindow *taps = &windows->taps;
  const int size = taps->size[1];
  const int stride = taps->stride[1];
  if (job->type == usual_type && windows->channels >= GF_LANES && taps->size[0] == size &&
      taps->dilation[1] == 1 && size <= WIDEST_UNROLLED && stride <= 2 && unrolled[size][stride]) {
    unrolled[size][stride](&s);
  } else if (usual_type == GF_QUADS && job->type == GF_QUADS) {
    compute_any_row(GF_QUADS, &s);
  } else {
    compute_any_row(GF_PAIRS, &s);
  }
}
