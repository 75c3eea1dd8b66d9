// Winograd's transforms along one axis, on integers and with exact results. The points are the
// first of 0, infinity, 1, -1, 2, -2, 1/2 and -1/2: four, six or eight of them.
//
// Inputs and filters are transformed without dividing, in 16 bits. The divisions of Lagrange's
// interpolation come last: by the odd part of each divisor as its inverse modulo 2^32, while its
// even part leaves the sums too large by a power of two. steps/integer/winograd.c has the limits.
#include "executors/cpu/simd/integer/vector.h"

enum { MAX_POINTS = 8, MAX_PAIRS = 3 };

// Point i is the polynomial that vanishes at all other points, with d[k] in place of x^k.
GF_INLINE void transform_input(int points, const gf_uhvec *d, gf_uhvec *to) {
  gf_uhvec even[MAX_PAIRS];
  gf_uhvec odd[MAX_PAIRS];
  if (points == 4) {
    to[0] = d[2] - d[0];
    to[1] = d[3] - d[1];
    even[0] = d[2];
    odd[0] = d[1];
  } else if (points == 6) {
    even[0] = d[4] - (d[2] << 2);
    odd[0] = d[3] - (d[1] << 2);
    even[1] = d[4] - d[2];
    odd[1] = (d[3] - d[1]) << 1;
    to[0] = even[1] - ((d[2] - d[0]) << 2);
    to[1] = d[5] - d[3] - (odd[1] << 1);
  } else {
    to[0] = ((d[6] - d[0]) << 2) + (d[2] - d[4]) * 21;
    to[1] = ((d[7] - d[1]) << 2) + (d[3] - d[5]) * 21;
    even[0] = ((d[6] + d[2]) << 2) - d[4] * 17;
    odd[0] = ((d[5] + d[1]) << 2) - d[3] * 17;
    even[1] = (d[6] << 2) - d[4] * 5 + d[2];
    odd[1] = ((d[5] << 2) - d[3] * 5 + d[1]) << 1;
    even[2] = (d[6] - d[4] * 5 + (d[2] << 2)) << 1;
    odd[2] = d[5] - d[3] * 5 + (d[1] << 2);
  }
  GF_UNROLL
  for (int k = 0; k < points / 2 - 1; k++) {
    to[2 + 2 * k] = even[k] + odd[k];
    to[3 + 2 * k] = even[k] - odd[k];
  }
}

GF_INLINE void transform_vector(int points, const float *const *from, size_t channel, size_t lanes,
                                float *to, size_t to_stride) {
  gf_uhvec values[MAX_POINTS];
  gf_uhvec transformed[MAX_POINTS];
  GF_UNROLL
  for (int j = 0; j < points; j++) {
    values[j] = (gf_uhvec)gf_in_register(gf_load_upto(from[j] + channel, lanes));
  }
  transform_input(points, values, transformed);
  to += channel;
  GF_UNROLL
  for (int j = 0; j < points; j++) {
    gf_store(to, (gf_vec)transformed[j]);
    GF_ADVANCE(to, to_stride);
  }
}

GF_INLINE void transform_inputs(int points, const gf_winograd_job *shared) {
  const gf_winograd_job job = *shared;
  for (size_t item = 0; item < job.items; item++) {
    const float *from[MAX_POINTS];
    GF_UNROLL
    for (int j = 0; j < points; j++) {
      const size_t coordinate = (size_t)(job.first + (ptrdiff_t)item * job.step + j);
      from[j] = coordinate < (size_t)job.limit
                    ? job.from + coordinate * job.from_point_stride + item * job.from_item_stride
                    : job.zeros;
    }
    float *to = job.to + item * job.to_item_stride;
    size_t c = 0;
    for (; c + GF_LANES <= job.channels; c += GF_LANES) {
      transform_vector(points, from, c, GF_LANES, to, job.to_point_stride);
    }
    if (c < job.channels) {
      transform_vector(points, from, c, job.channels - c, to, job.to_point_stride);
    }
  }
}

#define THIRD 0xaaaaaaabU
#define NINTH 0x38e38e39U
#define FORTY_FIFTH 0xa4fa4fa5U

// For 0, infinity and each pair: 2 (with four points) or 8, over the polynomial's own value there.
static const uint32_t factors[MAX_POINTS + 1][2 + MAX_PAIRS] = {
    [4] = {-2U, 2, 1},
    [6] = {2, 8, -4 * THIRD, THIRD},
    [8] = {-2U, 2, -4 * NINTH, FORTY_FIFTH, FORTY_FIFTH},
};

// Stores the first `count` of the `outputs`.
GF_INLINE void transform_output(int points, int outputs, int count, const float *from,
                                size_t from_stride, float *to, size_t to_stride, size_t lanes) {
  gf_uvec m[MAX_POINTS];
  GF_UNROLL
  for (int j = 0; j < points; j++) {
    m[j] = (gf_uvec)gf_in_register(gf_load(from));
    GF_ADVANCE(from, from_stride);
  }
  gf_uvec halves[2][MAX_PAIRS];
  GF_UNROLL
  for (int k = 0; k < points / 2 - 1; k++) {
    halves[0][k] = (m[2 + 2 * k] + m[3 + 2 * k]) * factors[points][2 + k];
    halves[1][k] = (m[2 + 2 * k] - m[3 + 2 * k]) * factors[points][2 + k];
  }
  GF_UNROLL
  for (int i = 0; i < points - 1; i++) {
    if (i >= count) {
      break;
    }
    gf_uvec sum = halves[i % 2][0];
    if (points > 4) {
      sum += halves[i % 2][1] << i;
    }
    if (points > 6) {
      sum += halves[i % 2][2] << (outputs - 1 - i);
    }
    if (i == 0) {
      sum += m[0] * factors[points][0];
    } else if (i == outputs - 1) {
      sum += m[1] * factors[points][1];
    }
    gf_store_upto(to, (gf_vec)sum, lanes);
    GF_ADVANCE(to, to_stride);
  }
}

GF_INLINE void transform_outputs(int points, const gf_winograd_job *shared) {
  const gf_winograd_job job = *shared;
  const int outputs = job.axis->outputs;
  for (size_t item = 0; item < job.items; item++) {
    const size_t at = (size_t)(job.first + (ptrdiff_t)item * job.step);
    const int count = (int)gf_least(outputs, (size_t)job.limit - at);
    const float *from = job.from + item * job.from_item_stride;
    float *to = job.to + at * job.to_point_stride + item * job.to_item_stride;
    size_t c = 0;
    // Whole tiles of filters of three taps are common enough for a loop of their own.
    for (; outputs == points - 2 && count == outputs && c + GF_LANES <= job.channels;
         c += GF_LANES) {
      transform_output(points, points - 2, points - 2, from + c, job.from_point_stride, to + c,
                       job.to_point_stride, GF_LANES);
    }
    for (; c < job.channels; c += GF_LANES) {
      transform_output(points, outputs, count, from + c, job.from_point_stride, to + c,
                       job.to_point_stride, job.channels - c);
    }
  }
}

// clang-format off
#define POINT_COUNTS(X) X(4) X(6) X(8)
#define DEFINE(N) \
  static void inputs_##N(const gf_winograd_job *job) { transform_inputs(N, job); } \
  static void outputs_##N(const gf_winograd_job *job) { transform_outputs(N, job); }
#define LIST(N) [N] = {inputs_##N, outputs_##N},
POINT_COUNTS(DEFINE)
static void (*const transforms[][2])(const gf_winograd_job *) = {POINT_COUNTS(LIST)};
// clang-format on

void GF_INTEGER_MICROKERNEL(winograd_pairs)(const gf_winograd_job *job) {
  transforms[job->axis->points][0](job);
}

void GF_INTEGER_MICROKERNEL(winograd_sums)(const gf_winograd_job *job) {
  transforms[job->axis->points][1](job);
}
