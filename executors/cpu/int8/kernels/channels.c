// The kernels that treat each channel by itself: depthwise convolution, pools and elementwise ops.
#include "executors/cpu/int8/kernels/vectors.h"

enum { PAIRS_OF_3X3 = 5 };

GF_I8_INLINE void weigh(const gf_i8_taps_job *shared, const uint8_t *const *taps, int pairs,
                        bool is_uniform) {
  const gf_i8_taps_job job = *shared;
  const rounding to = rounding_of(&job.output);
  for (ptrdiff_t pixel = 0; pixel < job.pixels; pixel++) {
    const words *weights = (const words *)job.weights;
    const gf_i8_scaling *scaling = job.output.scaling;
    uint8_t *result = (uint8_t *)job.output.data + pixel * job.output.stride;
    for (ptrdiff_t c = 0; c < job.output.channels; c += GF_I8_LANES, scaling += !is_uniform) {
      words low = ((const words *)scaling->bias)[0], high = ((const words *)scaling->bias)[1];
      ptrdiff_t at = pixel * job.step + c;
#pragma GCC unroll 5
      for (ptrdiff_t pair = 0; pair < pairs; pair++, weights += is_uniform ? 0 : 2) {
        halves a = widen(taps[2 * pair] + at), b = widen(taps[2 * pair + 1] + at);
        low = dot_pairs(low, pair_low(a, b), weights[0]);
        high = dot_pairs(high, pair_high(a, b), weights[1]);
      }
      store_codes(result + c, round_to_codes(scale(low, high, scaling, to.shifts_left), &to),
                  job.output.channels - c);
    }
  }
}

void GF_I8_KERNEL(weigh_taps)(const gf_i8_taps_job *job) {
  if (job->is_uniform) {
    weigh(job, job->taps, job->pairs, true);
  } else if (job->pairs == PAIRS_OF_3X3) {
    const uint8_t *taps[2 * PAIRS_OF_3X3];
    memcpy((void *)taps, (const void *)job->taps, sizeof taps);
    weigh(job, taps, PAIRS_OF_3X3, false);
  } else {
    weigh(job, job->taps, job->pairs, false);
  }
}

void GF_I8_KERNEL(max_taps)(const gf_i8_taps_job *shared) {
  const gf_i8_taps_job job = *shared;
  for (ptrdiff_t pixel = 0; pixel < job.pixels; pixel++) {
    uint8_t *result = (uint8_t *)job.output.data + pixel * job.output.stride;
    for (ptrdiff_t c = 0; c < job.output.channels; c += GF_I8_LANES) {
      ptrdiff_t at = pixel * job.step + c;
      codes most = {0};
      for (ptrdiff_t pair = 0; pair < job.pairs; pair++) {
        most = larger(most, larger(*(const codes *)(job.taps[2 * pair] + at),
                                   *(const codes *)(job.taps[2 * pair + 1] + at)));
      }
      store_codes(result + c, most, job.output.channels - c);
    }
  }
}

GF_I8_INLINE void combine(const gf_i8_binary_job *shared, bool adds) {
  const gf_i8_binary_job job = *shared;
  const gf_qop op = *job.output.op;
  const rounding to = rounding_of(&job.output);
  for (ptrdiff_t row = 0; row < job.rows; row++) {
    const uint8_t *a = job.operands[0] + row * job.strides[0];
    const uint8_t *b = job.operands[1] + row * job.strides[1];
    uint8_t *result = (uint8_t *)job.output.data + row * job.output.stride;
    for (ptrdiff_t c = 0; c < job.output.channels; c += GF_I8_LANES) {
      halves values = {0};
      if (adds) {
        values = add_codes(values, a + c, splat(op.multiplier[0]));
        values = add_codes(values, b + c, splat(op.multiplier[1]));
        values = add_saturating(values, splat(op.offset));
      } else {
        halves x = widen(a + c) - splat(op.zero[0]), y = widen(b + c) - splat(op.zero[1]);
        words bias = *(const words *)job.output.scaling->bias;
        values = scale(dot_pairs(bias, pair_low(x, values), pair_low(y, values)),
                       dot_pairs(bias, pair_high(x, values), pair_high(y, values)),
                       job.output.scaling, to.shifts_left);
      }
      store_codes(result + c, round_to_codes(values, &to), job.output.channels - c);
    }
  }
}

void GF_I8_KERNEL(binary)(const gf_i8_binary_job *job) {
  if (job->output.op->kind == GF_Q_ADD) {
    combine(job, true);
  } else {
    combine(job, false);
  }
}

void GF_I8_KERNEL(quantize)(const gf_qop *op, const float *restrict values, ptrdiff_t count,
                            uint8_t *restrict result) {
  const gf_qop copy = *op;
  for (ptrdiff_t i = 0; i < count; i++) {
    result[i] = gf_q_quantize(values[i], &copy);
  }
}

void GF_I8_KERNEL(look_up)(const uint8_t *table, const uint8_t *input, ptrdiff_t count,
                           uint8_t *output) {
  ptrdiff_t i = 0;
#ifdef __AVX2__
  // A shuffle looks in 16 entries and gives zero for a negative index. Each half of the table is
  // walked down 16 at a time, with every span stored as its difference from the one before.
  bytes spans[16];
  for (ptrdiff_t k = 0; k < 16; k++) {
    codes entries = ((const codes *)table)[k];
    if (k % 8) {
      entries ^= ((const codes *)table)[k - 1];
    }
    spans[k] = (bytes)_mm256_broadcastsi128_si256((__m128i)entries);
  }
  for (; i + (ptrdiff_t)sizeof(bytes) <= count; i += sizeof(bytes)) {
    const bytes code = *(const bytes *)(input + i);
    bytes index = code & 127, low = {0}, high = {0};
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++, index -= 16) {
      low ^= (bytes)_mm256_shuffle_epi8((__m256i)spans[k], (__m256i)index);
      high ^= (bytes)_mm256_shuffle_epi8((__m256i)spans[8 + k], (__m256i)index);
    }
    *(bytes *)(output + i) = (bytes)_mm256_blendv_epi8((__m256i)low, (__m256i)high, (__m256i)code);
  }
#endif
  for (; i < count; i++) {
    output[i] = table[input[i]];
  }
}
