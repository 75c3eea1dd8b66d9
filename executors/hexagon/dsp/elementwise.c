// Addition, multiplication and table look-up. The second operand of the first two has the output's
// shape, or one pixel an image.
#include "executors/hexagon/dsp/hvx.h"

typedef struct GF_NAMED_FIELDS {
  gf_hvx_rounding rounding;
  gf_hvx_scaling scaling;
  gf_vector first, second, offset;  // addition's multipliers, or multiplication's zero points
} binary_constants;

GF_HVX_INLINE gf_vector add(gf_vector a, gf_vector b, const binary_constants *constants) {
  gf_hvx_halves sum = gf_hvx_lift(a);
  sum.even = gf_hvx_multiply(sum.even, constants->first);
  sum.odd = gf_hvx_multiply(sum.odd, constants->first);
  sum = gf_hvx_add_codes(sum, b, constants->second);
  sum.even = Q6_Vh_vadd_VhVh_sat(sum.even, constants->offset);
  sum.odd = Q6_Vh_vadd_VhVh_sat(sum.odd, constants->offset);
  return gf_hvx_round(sum, &constants->rounding);
}

GF_HVX_INLINE gf_vector multiply(gf_vector a, gf_vector b, const binary_constants *constants) {
  HVX_VectorPair x = Q6_Wh_vsub_VubVub(a, constants->first);
  HVX_VectorPair y = Q6_Wh_vsub_VubVub(b, constants->second);
  gf_vector bias = constants->scaling.bias.of[0];
  HVX_VectorPair start = Q6_W_vcombine_VV(bias, bias);
  HVX_VectorPair even = Q6_Ww_vmpyacc_WwVhVh(start, Q6_V_lo_W(x), Q6_V_lo_W(y));
  HVX_VectorPair odd = Q6_Ww_vmpyacc_WwVhVh(start, Q6_V_hi_W(x), Q6_V_hi_W(y));
  gf_hvx_words products = {{Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)}};
  return gf_hvx_round(gf_hvx_scale(products, &constants->scaling), &constants->rounding);
}

GF_HVX_INLINE gf_vector repeat_pixel(const uint8_t *pixel) {
  gf_vector copies[4];
  copies[0] = gf_hvx_load(pixel);
  for (int i = 1; i < 4; i++) {
    copies[i] = Q6_V_vror_VR(copies[i - 1], GF_DSP_VECTOR - GF_DSP_DEPTH);
  }
  return gf_hvx_join_pixels(copies);
}

GF_HVX_INLINE void run_binary(const gf_qcall *call, const binary_constants *constants,
                              gf_vector (*apply)(gf_vector, gf_vector, const binary_constants *)) {
  const gf_qtensor *output = gf_qcall_output(call);
  const gf_qtensor *second = gf_qcall_input(call, 1);
  const uint8_t *restrict a = call->inputs[0];
  const uint8_t *restrict b = call->inputs[1];
  uint8_t *restrict result = call->output;
  int32_t stride = gf_dsp_plane_stride(output);
  if (gf_qtensor_same_dims(second, output)) {
    for (int32_t i = 0, end = gf_dsp_planes(output) * stride / GF_DSP_VECTOR; i < end; i++) {
      ((gf_vector *)result)[i] =
          apply(((const gf_vector *)a)[i], ((const gf_vector *)b)[i], constants);
    }
    return;
  }
  int32_t image = gf_dsp_image_bytes(output);
  for (int32_t plane = 0; plane < gf_dsp_planes(output); plane++) {
    for (int32_t n = 0; n < output->dims[GF_Q_N]; n++) {
      gf_vector pixel = repeat_pixel(b + plane * gf_dsp_plane_stride(second) + n * GF_DSP_DEPTH);
      int32_t start = plane * stride + n * image;
      for (int32_t at = start; at < start + image; at += GF_DSP_VECTOR) {
        gf_hvx_store(result + at, apply(gf_hvx_load(a + at), pixel, constants));
      }
    }
  }
}

static void run_add(const gf_dsp_call *step) {
  const gf_qop *op = step->call.op;
  binary_constants constants;
  constants.rounding = gf_hvx_rounding_of(op);
  constants.first = Q6_Vh_vsplat_R(op->multiplier[0]);
  constants.second = Q6_Vh_vsplat_R(op->multiplier[1]);
  constants.offset = Q6_Vh_vsplat_R(op->offset);
  run_binary(&step->call, &constants, add);
}

static void run_multiply(const gf_dsp_call *step) {
  const gf_qop *op = step->call.op;
  const gf_qscaling *scaling = step->call.inputs[2];
  binary_constants constants;
  constants.rounding = gf_hvx_rounding_of(op);
  constants.scaling =
      gf_hvx_uniform_scaling(Q6_V_vsplat_R(scaling->bias), Q6_V_vsplat_R(scaling->shift),
                             Q6_Vh_vsplat_R(scaling->multiplier));
  constants.first = Q6_Vb_vsplat_R(op->zero[0]);
  constants.second = Q6_Vb_vsplat_R(op->zero[1]);
  run_binary(&step->call, &constants, multiply);
}

const gf_dsp_kernel gf_dsp_add = {.run = run_add, .planar_inputs = 3, .planar_output = true};
const gf_dsp_kernel gf_dsp_multiply = {
    .run = run_multiply, .planar_inputs = 3, .planar_output = true};

// vlut32 looks in one eighth of the table at a time, with each vector's halves interleaved.
static void look_up(const gf_qcall *call, int32_t bytes) {
  const gf_vector *table = call->inputs[1];
  gf_vector halves[2] = {Q6_Vb_vshuff_Vb(table[0]), Q6_Vb_vshuff_Vb(table[1])};
  const gf_vector *restrict codes = call->inputs[0];
  gf_vector *restrict results = call->output;
  for (int32_t i = 0; i * GF_DSP_VECTOR < bytes; i++) {
    gf_vector found = Q6_Vb_vlut32_VbVbR(codes[i], halves[0], 0);
#pragma unroll
    for (int eighth = 1; eighth < 8; eighth++) {
      found = Q6_Vb_vlut32or_VbVbVbR(found, codes[i], halves[eighth / 4], eighth);
    }
    results[i] = found;
  }
}

static void run_planar_table(const gf_dsp_call *step) {
  const gf_qtensor *output = gf_qcall_output(&step->call);
  look_up(&step->call, gf_dsp_planes(output) * gf_dsp_plane_stride(output));
}

static void run_dense_table(const gf_dsp_call *step) {
  look_up(&step->call, gf_qtensor_count(gf_qcall_output(&step->call)));
}

const gf_dsp_kernel gf_dsp_planar_table = {
    .run = run_planar_table, .planar_inputs = 1, .planar_output = true};
const gf_dsp_kernel gf_dsp_dense_table = {.run = run_dense_table};
