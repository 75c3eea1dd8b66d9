// Stockham's form of the mixed-radix transform, which needs no reordering. Each loop over lanes
// becomes one vector operation.
#include "executors/cpu/generic/signal/fft.h"

#include <math.h>

#include "executors/cpu/generic/math/vector_libm.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#define FOR_EACH_LANE(lane, lanes) GF_INDEPENDENT for (int lane = 0; lane < (lanes); lane++)

enum { LANES = GF_FFT_LANES, LARGEST_RADIX = 7 };
static const int radices[] = {4, 2, 3, 5, 7};

typedef struct point {
  float real, imaginary;
} point;

INLINE point load(const float *lines, int64_t index, int lane, int lanes) {
  return (point){lines[2 * index * lanes + lane], lines[(2 * index + 1) * lanes + lane]};
}

INLINE void store(float *lines, int64_t index, int lane, int lanes, point z) {
  lines[2 * index * lanes + lane] = z.real;
  lines[(2 * index + 1) * lanes + lane] = z.imaginary;
}

INLINE point point_of(float complex z) {
  return (point){crealf(z), cimagf(z)};
}

INLINE point plus(point a, point b) {
  return (point){a.real + b.real, a.imaginary + b.imaginary};
}

INLINE point minus(point a, point b) {
  return (point){a.real - b.real, a.imaginary - b.imaginary};
}

INLINE point times(point a, point b) {
  return (point){a.real * b.real - a.imaginary * b.imaginary,
                 a.real * b.imaginary + a.imaginary * b.real};
}

INLINE point scaled(point z, float factor) {
  return (point){z.real * factor, z.imaginary * factor};
}

INLINE point conjugate(point z) {
  return (point){z.real, -z.imaginary};
}

INLINE point times_minus_i(point z) {
  return (point){z.imaginary, -z.real};
}

// The transform of `radix` points. `roots` are those of that order.
INLINE void butterfly(int radix, const point *roots, const point *in, point *out) {
  if (radix == 2) {
    out[0] = plus(in[0], in[1]);
    out[1] = minus(in[0], in[1]);
    return;
  }
  if (radix == 4) {
    const point even = minus(in[0], in[2]), odd = times_minus_i(minus(in[1], in[3]));
    out[0] = plus(plus(in[0], in[2]), plus(in[1], in[3]));
    out[1] = plus(even, odd);
    out[2] = minus(plus(in[0], in[2]), plus(in[1], in[3]));
    out[3] = minus(even, odd);
    return;
  }
  out[0] = in[0];
  UNROLL
  for (int j = 1; j <= radix / 2; j++) {
    point cosines = in[0], sines = {0};
    UNROLL
    for (int k = 1; k <= radix / 2; k++) {
      cosines = plus(cosines, scaled(plus(in[k], in[radix - k]), roots[j * k % radix].real));
      sines = plus(sines, scaled(minus(in[k], in[radix - k]), roots[j * k % radix].imaginary));
    }
    out[0] = plus(out[0], plus(in[j], in[radix - j]));
    out[j] = minus(cosines, times_minus_i(sines));
    out[radix - j] = plus(cosines, times_minus_i(sines));
  }
}

// Does a span of the butterflies of one pass. `done` is the product of the radices before this one.
INLINE void pass(const gf_fft *fft, int radix, int64_t done, gf_span span,
                 const float *restrict from, float *restrict to, int lanes) {
  const int64_t part = fft->padded / radix;
  point roots[LARGEST_RADIX], turns[LARGEST_RADIX];
  UNROLL
  for (int j = 0; j < radix; j++) {
    roots[j] = point_of(fft->roots[j * part]);
  }
  const int64_t end = span.first + span.count;
  int64_t begin = span.first ? span.first % done : 0;
  for (int64_t first = span.first - begin; first < end; first += done, begin = 0) {
    UNROLL
    for (int j = 1; j < radix; j++) {
      turns[j] = point_of(fft->roots[j * first]);
    }
    for (int64_t i = begin, stop = GF_MIN(done, end - first); i < stop; i++) {
      FOR_EACH_LANE(lane, lanes) {
        point in[LARGEST_RADIX], out[LARGEST_RADIX];
        UNROLL
        for (int k = 0; k < radix; k++) {
          in[k] = load(from, first + i + k * part, lane, lanes);
        }
        butterfly(radix, roots, in, out);
        UNROLL
        for (int j = 0; j < radix; j++) {
          store(to, first * radix + j * done + i, lane, lanes,
                j ? times(out[j], turns[j]) : out[0]);
        }
      }
    }
  }
}

// Two buffers, of which the first holds the lines.
typedef struct GF_NAMED_FIELDS pair {
  float *lines, *spare;
} pair;

INLINE void swap(pair *buffers) {
  *buffers = (pair){.lines = buffers->spare, .spare = buffers->lines};
}

// Each of the loops over a line's points polls.
#define FOR_EACH_POINT(fft, i, first, end) GF_POLLED_FOR_ROWS((fft)->context, i, first, end, LANES)

INLINE gf_status all_passes(const gf_fft *fft, pair *at, int lanes) {
  int64_t done = 1;
#pragma GCC unroll 5
  for (size_t r = 0; r < GF_COUNT_OF(radices); r++) {
    for (; fft->padded / done % radices[r] == 0; done *= radices[r], swap(at)) {
      GF_FOR_EACH_SPAN(fft->context, span, fft->padded / radices[r], LANES) {
        pass(fft, radices[r], done, span, at->lines, at->spare, lanes);
      }
    }
  }
  return GF_OK;
}

GF_FUSED_VECTORS static gf_status transform_padded(const gf_fft *fft, pair *at, int lanes) {
  return lanes == LANES ? all_passes(fft, at, LANES) : all_passes(fft, at, 1);
}

// Each point is conjugated if asked, and multiplied by its factor.
INLINE gf_status modulate(const gf_fft *fft, float *lines, int64_t count, bool conjugates,
                          const float *factors, int lanes) {
  FOR_EACH_POINT(fft, i, 0, count) {
    const point factor = load(factors, i, 0, 1);
    FOR_EACH_LANE(lane, lanes) {
      const point z = load(lines, i, lane, lanes);
      store(lines, i, lane, lanes, times(conjugates ? conjugate(z) : z, factor));
    }
  }
  return GF_OK;
}

// Bluestein's algorithm turns an awkward size into a convolution with a chirp. Conjugating before
// and after makes its second transform an inverse one.
INLINE gf_status transform(const gf_fft *fft, pair *at, int lanes) {
  if (!fft->chirp) {
    return transform_padded(fft, at, lanes);
  }
  GF_TRY(modulate(fft, at->lines, fft->size, false, (const float *)fft->chirp, lanes));
  GF_TRY(gf_set_polled(fft->context, at->lines + 2 * fft->size * lanes, 0,
                       2 * (fft->padded - fft->size) * lanes * sizeof(float)));
  GF_TRY(transform_padded(fft, at, lanes));
  GF_TRY(modulate(fft, at->lines, fft->padded, true, fft->filter, lanes));
  GF_TRY(transform_padded(fft, at, lanes));
  return modulate(fft, at->lines, fft->size, true, (const float *)fft->chirp, lanes);
}

// A real signal is transformed as half as many complex numbers. This turns that transform into the
// signal's spectrum, and also the conjugate of one back into the conjugate of the other.
INLINE gf_status untangle(const gf_fft *fft, pair *at, int lanes) {
  const pair own = *at;
  FOR_EACH_POINT(fft, k, 0, fft->size + 1) {
    const point turn = times_minus_i(point_of(fft->half_turns[k]));
    FOR_EACH_LANE(lane, lanes) {
      const point a = load(own.lines, k, lane, lanes),
                  b = conjugate(load(own.lines, fft->size - k, lane, lanes));
      store(own.spare, k, lane, lanes, scaled(plus(plus(a, b), times(minus(a, b), turn)), 0.5f));
    }
  }
  swap(at);
  return GF_OK;
}

INLINE gf_status conjugate_all(const gf_fft *fft, float *lines, int64_t count, float factor,
                               int lanes) {
  FOR_EACH_POINT(fft, i, 0, count) {
    FOR_EACH_LANE(lane, lanes) {
      store(lines, i, lane, lanes, scaled(conjugate(load(lines, i, lane, lanes)), factor));
    }
  }
  return GF_OK;
}

INLINE gf_status forward(const gf_fft *fft, pair *at, int lanes) {
  if (fft->half_turns) {
    GF_TRY(transform(fft, at, lanes));
    memcpy(at->lines + 2 * fft->size * lanes, at->lines, 2 * lanes * sizeof(float));
    return untangle(fft, at, lanes);
  }
  if (fft->real) {
    const pair own = *at;
    FOR_EACH_POINT(fft, i, 0, fft->size) {
      FOR_EACH_LANE(lane, lanes) {
        store(own.spare, i, lane, lanes, (point){.real = own.lines[i * lanes + lane]});
      }
    }
    swap(at);
  }
  return transform(fft, at, lanes);
}

// The forward transform of the conjugate, conjugated and scaled.
INLINE gf_status inverse(const gf_fft *fft, pair *at, int lanes) {
  const int64_t given = fft->real ? fft->length / 2 + 1 : fft->length;
  const size_t part_bytes = lanes * sizeof(float);
  GF_TRY(conjugate_all(fft, at->lines, given, 1, lanes));
  if (fft->half_turns) {  // A real signal has no imaginary part at these two frequencies.
    memset(at->lines + lanes, 0, part_bytes);
    memset(at->lines + (2 * fft->size + 1) * lanes, 0, part_bytes);
    GF_TRY(untangle(fft, at, lanes));
  }
  float *lines = at->lines;
  FOR_EACH_POINT(fft, i, given, fft->size) {
    FOR_EACH_LANE(lane, lanes) {
      store(lines, i, lane, lanes, conjugate(load(lines, fft->size - i, lane, lanes)));
    }
  }
  GF_TRY(transform(fft, at, lanes));
  lines = at->lines;
  GF_TRY(conjugate_all(fft, lines, fft->size, 1 / (float)fft->size, lanes));
  FOR_EACH_POINT(fft, i, 1, fft->real && !fft->half_turns ? fft->size : 0) {
    memcpy(lines + i * lanes, lines + 2 * i * lanes, part_bytes);
  }
  return GF_OK;
}

static int64_t buffer_floats(const gf_fft *fft) {
  return 2 * (fft->padded + 1) * fft->lanes;
}

GF_FUSED_VECTORS static gf_status run(const gf_fft *fft, pair *at) {
  if (fft->inverse) {
    return fft->lanes == LANES ? inverse(fft, at, LANES) : inverse(fft, at, 1);
  }
  return fft->lanes == LANES ? forward(fft, at, LANES) : forward(fft, at, 1);
}

gf_status gf_fft_run(const gf_fft *fft, int thread, float **lines) {
  float *input = gf_fft_input(fft, thread);
  pair buffers = {.lines = input, .spare = input + buffer_floats(fft)};
  GF_TRY(run(fft, &buffers));
  *lines = buffers.lines;
  return GF_OK;
}

static bool has_small_factors(int64_t size) {
  for (size_t r = 0; r < GF_COUNT_OF(radices); r++) {
    while (size % radices[r] == 0) {
      size /= radices[r];
    }
  }
  return size == 1;
}

// Repeated rotation in double stays far within a float's precision.
static gf_status list_roots(const gf_kernel_call *call, int64_t order, int64_t count,
                            float complex **roots) {
  GF_NEW_UNSET(*roots, call->scratch, count);
  const double complex step = cexp(-2 * M_PI * I / (double)order);
  double complex turn = 1;
  GF_POLLED_FOR(call->context, k, 0, count) {
    (*roots)[k] = (float complex)turn;
    turn *= step;
  }
  return GF_OK;
}

static gf_status plan_chirp(const gf_kernel_call *call, gf_fft *fft) {
  gf_arena *arena = call->scratch;
  float complex *turns, *kernel, *spare;
  GF_TRY(list_roots(call, 2 * fft->size, 2 * fft->size, &turns));
  GF_NEW_UNSET(fft->chirp, arena, fft->size);
  GF_NEW_POLLED(call->context, kernel, arena, fft->padded);
  GF_NEW_UNSET(spare, arena, fft->padded);
  GF_POLLED_FOR(call->context, i, 0, fft->size) {
    fft->chirp[i] = turns[i * i % (2 * fft->size)];
    kernel[i] = kernel[i ? fft->padded - i : 0] = conjf(fft->chirp[i]) / (float)fft->padded;
  }
  pair buffers = {.lines = (float *)kernel, .spare = (float *)spare};
  GF_TRY(transform_padded(fft, &buffers, 1));
  fft->filter = buffers.lines;
  return conjugate_all(fft, fft->filter, fft->padded, 1, 1);
}

gf_status gf_fft_plan(const gf_kernel_call *call, int64_t abreast, bool alone, gf_fft *fft) {
  const bool halved = fft->real && fft->length % 2 == 0;
  fft->context = call->context;
  fft->lanes = abreast > 2 ? LANES : 1;
  fft->size = halved ? fft->length / 2 : fft->length;
  fft->padded = has_small_factors(fft->size) ? fft->size : 2 * fft->size - 1;
  while (!has_small_factors(fft->padded)) {
    fft->padded++;
    GF_TRY(gf_poll_after(call->context, GF_COUNT_OF(radices)));
  }
  GF_TRY(list_roots(call, fft->padded, fft->padded, &fft->roots));
  GF_TRY(halved ? list_roots(call, fft->length, fft->size + 1, &fft->half_turns) : GF_OK);
  GF_TRY(fft->padded > fft->size ? plan_chirp(call, fft) : GF_OK);
  return gf_thread_scratch_for(call, alone ? 1 : call->context->threads, 2 * buffer_floats(fft),
                               sizeof(float), &fft->buffers);
}
