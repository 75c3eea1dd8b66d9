// Convolution and the matrix product. conv.h has the method.
#include "executors/hexagon/dsp/conv.h"

typedef uint32_t word_lanes __attribute__((vector_size(GF_DSP_VECTOR)));

// What the tiles of one run share.
typedef struct GF_NAMED_FIELDS {
  const gf_conv_state *state;
  const uint8_t *input;         // padded, if need be
  const uint32_t *corrections;  // -zw sum x, for each output pixel
  uint32_t input_zero;
  uint32_t zero_total;  // zw times the weights of one output channel
} conv_run;

static void pad_input(const gf_dsp_call *step, uint8_t fill) {
  const gf_conv_state *state = step->state;
  const gf_qtensor *input = gf_qcall_input(&step->call, 0);
  int32_t padded_bytes = state->rows * state->columns * GF_DSP_DEPTH;
  for (int32_t plane = 0; plane < gf_dsp_planes(input); plane++) {
    const uint8_t *from =
        (const uint8_t *)step->call.inputs[0] + plane * gf_dsp_plane_stride(input);
    uint8_t *to = step->scratch + plane * state->plane_stride;
    for (int32_t n = 0; n < input->dims[GF_Q_N]; n++) {
      gf_dsp_pad_image(&step->call, from + n * gf_dsp_image_bytes(input), state->rows,
                       state->columns, fill, to + n * padded_bytes);
    }
  }
}

// Fills a plane whose pixels each start with the sum of that input pixel's channels.
static void sum_channels(const gf_vector *restrict input, const gf_qtensor *tensor, int32_t vectors,
                         gf_vector *restrict sums) {
  int32_t last = gf_dsp_planes(tensor) - 1;
  gf_vector mask = gf_hvx_channel_mask(0, tensor->dims[GF_Q_C] - last * GF_DSP_DEPTH);
  for (int32_t i = 0; i < vectors; i++) {
    sums[i] = Q6_Vuw_vrmpy_VubRub(Q6_V_vand_VV(input[last * vectors + i], mask), GF_HVX_ONES);
  }
  for (int32_t plane = 0; plane < last; plane++, input += vectors) {
    for (int32_t i = 0; i < vectors; i++) {
      sums[i] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[i], input[i], GF_HVX_ONES);
    }
  }
  for (int32_t i = 0; i < vectors; i++) {
    gf_vector sum = sums[i];
    for (int bytes = 4; bytes < GF_DSP_DEPTH; bytes *= 2) {
      sum = Q6_Vw_vadd_VwVw(sum, Q6_V_vror_VR(sum, bytes));
    }
    sums[i] = sum;
  }
}

static void sum_windows(const gf_conv_state *state, const uint8_t *restrict sums, int32_t pixels,
                        uint32_t factor, uint32_t *restrict corrections) {
  for (int32_t first = 0; first < pixels; first += GF_DSP_TILE) {
    uint32_t totals[GF_DSP_TILE] = {0};
    const int32_t *starts = state->pixels + first;
    for (int32_t tap = 0; tap < state->tap_count; tap++) {
      for (int p = 0; p < GF_DSP_TILE; p++) {
        totals[p] += *(const uint32_t *)(sums + state->taps[tap] + starts[p]);
      }
    }
    for (int p = 0; p < GF_DSP_TILE; p++) {
      corrections[first + p] = totals[p] * factor;
    }
  }
}

static conv_run begin_run(const gf_dsp_call *step, int32_t input_zero, int32_t weight_zero) {
  const gf_conv_state *state = step->state;
  const gf_qtensor *input = gf_qcall_input(&step->call, 0);
  uint32_t zero =
      (uint32_t)weight_zero + (gf_qcall_input(&step->call, 1)->type == GF_Q_I8 ? 128 : 0);
  const uint8_t *source = step->call.inputs[0];
  if (state->padded) {
    pad_input(step, (uint8_t)input_zero);
    source = step->scratch;
  }
  uint8_t *sums = step->scratch + state->sums_at;
  uint32_t *corrections = (uint32_t *)(step->scratch + state->corrections_at);
  sum_channels((const gf_vector *)source, input, state->plane_stride / GF_DSP_VECTOR,
               (gf_vector *)sums);
  sum_windows(state, sums, gf_qtensor_pixels(gf_qcall_output(&step->call)), -zero, corrections);
  return (conv_run){.state = state,
                    .input = source,
                    .corrections = corrections,
                    .input_zero = (uint32_t)input_zero,
                    .zero_total = zero * (uint32_t)(state->tap_count * input->dims[GF_Q_C])};
}

// -zx sum (w - zw), for each channel of a group.
GF_HVX_INLINE gf_vector group_correction(const conv_run *run, const gf_conv_group *group) {
  return (gf_vector)((run->zero_total - (word_lanes)group->weight_sum) * run->input_zero);
}

// Multiplies in `count` runs of `pieces` pieces each, and moves the pointers past them.
GF_HVX_INLINE void multiply_runs(gf_vector sums[GF_DSP_TILE], const uint8_t *at[GF_DSP_TILE],
                                 const gf_vector *weights, const int32_t *advances, int32_t count,
                                 int pieces) {
#pragma clang loop unroll(disable) pipeline(disable)
  for (int32_t run = 0; run < count; run++) {
#pragma unroll
    for (int piece = 0; piece < pieces; piece++, weights += 2) {
#pragma unroll
      for (int p = 0; p < GF_DSP_TILE; p++) {
        uint64_t codes = ((const uint64_t *)at[p])[piece];
        sums[p] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[p], weights[0], (int32_t)codes);
        sums[p] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[p], weights[1], (int32_t)(codes >> 32));
      }
    }
#pragma unroll
    for (int p = 0; p < GF_DSP_TILE; p++) {
      at[p] += advances[run];
    }
  }
}

// The sums of the eight pixels from `first`, on top of `start`.
GF_HVX_INLINE void sum_tile(const conv_run *run, const gf_vector *weights, gf_vector start,
                            int32_t first, gf_vector sums[GF_DSP_TILE]) {
  const gf_conv_state *state = run->state;
  const uint8_t *at[GF_DSP_TILE];
#pragma unroll
  for (int p = 0; p < GF_DSP_TILE; p++) {
    at[p] = run->input + state->pixels[first + p];
    sums[p] = Q6_Vw_vadd_VwVw(start, Q6_V_vsplat_R((int32_t)run->corrections[first + p]));
  }
  const int whole = GF_DSP_DEPTH / GF_CONV_PIECE;
  multiply_runs(sums, at, weights, state->runs + 1, state->whole_runs, whole);
  multiply_runs(sums, at, weights + state->whole_runs * whole * 2,
                state->runs + 1 + state->whole_runs, state->piece_runs, 1);
}

// One plane of the output. Narrowing leaves each channel's four pixels side by side, so the
// residual is shuffled into that order, and the result dealt out of it.
GF_HVX_INLINE void convolve_group(const conv_run *run, const gf_qop *op, int32_t index,
                                  int32_t pixels, const gf_vector *restrict residual,
                                  gf_vector *restrict result) {
  const gf_conv_group *group = &run->state->groups[index];
  const gf_vector *weights = run->state->weights + index * run->state->group_vectors;
  gf_vector start = Q6_Vw_vadd_VwVw(group->bias, group_correction(run, group));
  gf_hvx_scaling scaling = gf_hvx_uniform_scaling(start, group->shift, group->multiplier);
  gf_hvx_rounding rounding = gf_hvx_rounding_of(op);
  gf_vector residual_multiplier = Q6_Vh_vsplat_R(op->multiplier[0]);
  for (int32_t first = 0; first < pixels; first += GF_DSP_TILE) {
    gf_vector sums[GF_DSP_TILE];
    sum_tile(run, weights, start, first, sums);
#pragma unroll
    for (int p = 0; p < GF_DSP_TILE; p += 4) {
      gf_hvx_halves value =
          gf_hvx_scale((gf_hvx_words){{sums[p], sums[p + 1], sums[p + 2], sums[p + 3]}}, &scaling);
      if (residual) {
        gf_vector codes = Q6_Vb_vshuff_Vb(Q6_Vb_vshuff_Vb(*residual++));
        value = gf_hvx_add_codes(value, codes, residual_multiplier);
      }
      *result++ = Q6_Vb_vdeal_Vb(Q6_Vb_vdeal_Vb(gf_hvx_round(value, &rounding)));
    }
  }
}

static __attribute__((noinline)) void convolve_plain(const conv_run *run, const gf_qop *op,
                                                     int32_t group, int32_t pixels,
                                                     gf_vector *restrict result) {
  convolve_group(run, op, group, pixels, NULL, result);
}

static __attribute__((noinline, nonnull)) void convolve_residual(const conv_run *run,
                                                                 const gf_qop *op, int32_t group,
                                                                 int32_t pixels,
                                                                 const gf_vector *restrict residual,
                                                                 gf_vector *restrict result) {
  convolve_group(run, op, group, pixels, residual, result);
}

static void run_conv(const gf_dsp_call *step) {
  const gf_qcall *call = &step->call;
  const gf_qtensor *output = gf_qcall_output(call);
  conv_run run = begin_run(step, call->op->zero[0], call->op->zero[1]);
  int32_t pixels = gf_qtensor_pixels(output);
  for (int32_t group = 0; group < gf_dsp_planes(output); group++) {
    int32_t at = group * (gf_dsp_plane_stride(output) / GF_DSP_VECTOR);
    gf_vector *result = (gf_vector *)call->output + at;
    if (call->op->input_count == 4) {
      convolve_residual(&run, call->op, group, pixels, (const gf_vector *)call->inputs[3] + at,
                        result);
    } else {
      convolve_plain(&run, call->op, group, pixels, result);
    }
  }
}

const gf_dsp_kernel gf_dsp_conv = {.prepare = gf_conv_prepare,
                                   .run = run_conv,
                                   .planar_inputs = 1 | 1 << 3,
                                   .planar_output = true};

static void sum_group(const conv_run *run, const gf_qtensor *output, int32_t index,
                      uint8_t *result) {
  const gf_vector *weights = run->state->weights + index * run->state->group_vectors;
  gf_vector start = group_correction(run, &run->state->groups[index]);
  int32_t pixels = gf_qtensor_pixels(output);
  int32_t pixel_bytes = output->dims[GF_Q_C] * (int32_t)sizeof(int32_t);
  int32_t bytes = gf_q_clamp(pixel_bytes - index * GF_DSP_VECTOR, 0, GF_DSP_VECTOR);
  HVX_VectorPred ours = Q6_Q_vsetq2_R(bytes);
  for (int32_t first = 0; first < pixels; first += GF_DSP_TILE) {
    gf_vector sums[GF_DSP_TILE];
    sum_tile(run, weights, start, first, sums);
#pragma unroll
    for (int p = 0; p < GF_DSP_TILE; p++) {
      if (first + p < pixels) {
        uint8_t *at = result + (first + p) * pixel_bytes + index * GF_DSP_VECTOR;
        gf_hvx_store(at, Q6_V_vmux_QVV(ours, sums[p], gf_hvx_load(at)));
      }
    }
  }
}

static void run_conv_sums(const gf_dsp_call *step) {
  const gf_conv_state *state = step->state;
  gf_qcall call = step->call;
  int32_t input_zero = *(const int32_t *)call.inputs[2];
  if (state->padded && input_zero != (uint8_t)input_zero) {
    // The range leaves out zero, so no code can stand for the padding.
    gf_dsp_to_dense(gf_qcall_input(&call, 0), call.inputs[0], step->scratch);
    call.inputs[0] = step->scratch;
    gf_qcall_run(&call);
    return;
  }
  if (!gf_qcall_input(&call, 1)->offset) {
    gf_conv_pack(&call, state);
  }
  conv_run run = begin_run(step, input_zero, *(const int32_t *)call.inputs[3]);
  for (int32_t group = 0; group < gf_dsp_planes(gf_qcall_output(&call)); group++) {
    sum_group(&run, gf_qcall_output(&call), group, call.output);
  }
}

static bool prepare_conv_sums(gf_dsp_setup *setup) {
  bool prepared = gf_conv_prepare(setup);
  uint64_t dense = (uint64_t)gf_qtensor_bytes(gf_qcall_input(&setup->base.call, 0));
  setup->scratch_bytes = dense > setup->scratch_bytes ? dense : setup->scratch_bytes;
  return prepared;
}

const gf_dsp_kernel gf_dsp_conv_sums = {
    .prepare = prepare_conv_sums, .run = run_conv_sums, .planar_inputs = 1, .planar_output = false};
