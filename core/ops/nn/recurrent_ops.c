// The fused LSTM and GRU ops of TensorFlow 1's contrib.rnn.
#include "core/ops/nn/recurrent.h"
#include "core/ops/op_table.h"

static int64_t times(int64_t factor, int64_t size) {
  return size == GF_UNKNOWN ? GF_UNKNOWN : gf_saturating_mul(factor, size);
}

// Reads the sizes from x and from the states that follow it, and shapes every output.
static gf_status infer_states(gf_inference *inference, int x_input, int state_count, int gates,
                              gf_recurrent_params *params) {
  bool sequence = inference->variant & GF_LSTM_SEQUENCE;
  gf_shape x;
  GF_TRY(gf_infer_rank(inference, x_input, sequence ? 3 : 2, &x));
  gf_shape state = GF_SHAPE(gf_shape_dim(&x, -2), GF_UNKNOWN);
  for (int i = 1; i <= state_count; i++) {
    GF_TRY(gf_infer_same_shape(inference, x_input + i, &state));
  }
  params->steps = sequence ? x.dims[0] : 1;
  params->batch = state.dims[0];
  params->features = gf_shape_dim(&x, -1);
  params->units = state.dims[1];
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape =
        sequence ? GF_SHAPE(params->steps, params->batch, params->units) : state;
  }
  int64_t depth = gf_saturating_add(GF_MAX(params->features, 0), GF_MAX(params->units, 0));
  gf_infer_macs(inference, &inference->outputs[0].shape, times(gates, depth));
  return GF_OK;
}

static gf_status infer_layer(const gf_inference *inference, const gf_recurrent_params *params,
                             int weights, int bias, int gates) {
  bool known = params->features != GF_UNKNOWN && params->units != GF_UNKNOWN;
  int64_t depth = known ? gf_saturating_add(params->features, params->units) : GF_UNKNOWN;
  GF_TRY(gf_infer_same_shape(inference, weights, &GF_SHAPE(depth, times(gates, params->units))));
  return gf_infer_same_shape(inference, bias, &GF_SHAPE(times(gates, params->units)));
}

static gf_status infer_lstm(gf_inference *inference) {
  GF_PARAMS(gf_recurrent_params, params, inference);
  bool has_forget_bias = !(inference->variant & GF_LSTM_FORGET_SECOND);
  params->forget_bias = has_forget_bias ? gf_attr_float(inference->node, "forget_bias") : 0;
  params->cell_clip = gf_attr_float(inference->node, "cell_clip");
  params->use_peephole = gf_attr_bool(inference->node, "use_peephole");
  int x = inference->variant & GF_LSTM_SEQUENCE ? 1 : 0;
  if (x > 0) {
    GF_TRY(gf_infer_rank(inference, 0, 0, NULL));
  }
  GF_TRY(infer_states(inference, x, 2, 4, params));
  for (int peephole = x + 4; params->use_peephole && peephole < x + 7; peephole++) {
    GF_TRY(gf_infer_same_shape(inference, peephole, &GF_SHAPE(params->units)));
  }
  return infer_layer(inference, params, x + 3, x + 7, 4);
}

static gf_status infer_gru(gf_inference *inference) {
  GF_PARAMS(gf_recurrent_params, params, inference);
  GF_TRY(infer_states(inference, 0, 1, 3, params));
  GF_TRY(infer_layer(inference, params, 2, 4, 2));
  return infer_layer(inference, params, 3, 5, 1);
}

#define LSTM(name, steps, attrs, order)                                            \
  {                                                                                \
    name, steps "x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T",                \
        "i:T cs:T f:T o:T ci:T co:T h:T", attrs " use_peephole=false", infer_lstm, \
        .types = GF_TYPE(FLOAT) | GF_TYPE(HALF), .variant = (order)                \
  }

static gf_op ops[] = {
    LSTM("LSTMBlockCell", "", "forget_bias=1.0 cell_clip=3.0", 0),
    LSTM("BlockLSTM", "seq_len_max:int64 ", "forget_bias=1.0 cell_clip=3.0", GF_LSTM_SEQUENCE),
    LSTM("BlockLSTMV2", "seq_len_max:int64 ", "cell_clip=0.0",
         GF_LSTM_SEQUENCE | GF_LSTM_FORGET_SECOND),
    {"GRUBlockCell", "x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T", "r:T u:T c:T h:T", "", infer_gru,
     .types = GF_TYPE(FLOAT)},
};

GF_OP_FAMILY(recurrent, ops);
