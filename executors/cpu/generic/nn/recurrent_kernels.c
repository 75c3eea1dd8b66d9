// The fused LSTM and GRU ops. They have no fast steps, so they call the vector kernels themselves.
#include <inttypes.h>

#include "core/ops/nn/recurrent.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/machine.h"
#include "executors/cpu/threads/team.h"

// Weights are packed, and multiplied, in slabs of at most so many rows, with polls between.
enum { SLAB_DEPTH = 1 << 14, ROW_BLOCK = 96 };

// The rows of a weight matrix that one operand meets, packed.
typedef struct weights {
  const gf_microkernels *simd;
  gf_pack_job pack;
} weights;

static weights slab_of(const weights *matrix, size_t first_row) {
  weights slab = *matrix;
  const size_t columns = slab.pack.columns;
  slab.pack.from = (const float *)slab.pack.from + first_row * columns;
  slab.pack.to = (float *)slab.pack.to + first_row * gf_round_up((int64_t)columns, GF_MAX_LANES);
  slab.pack.depth = GF_MIN(SLAB_DEPTH, slab.pack.depth - first_row);
  return slab;
}

static void pack_rows(void *argument, int64_t begin, int64_t end,
                      __attribute__((unused)) int thread) {
  weights part = *(const weights *)argument;
  part.pack.first_row = (size_t)begin;
  part.pack.end_row = (size_t)end;
  part.simd->pack(&part.pack);
}

static gf_status pack_weights(const gf_kernel_call *call, const gf_tensor *matrix,
                              int64_t first_row, int64_t depth, weights *packed) {
  GF_TRY(gf_machine_choose_microkernels(&packed->simd));
  const int64_t columns = matrix->shape.dims[1];
  packed->pack = (gf_pack_job){.from = (const float *)matrix->data + first_row * columns,
                               .row_stride = (size_t)columns,
                               .column_stride = 1,
                               .depth = (size_t)depth,
                               .columns = (size_t)columns,
                               .panel_columns = packed->simd->widest_panel * packed->simd->lanes};
  size_t floats = (size_t)(depth * gf_round_up(columns, GF_MAX_LANES));
  GF_TRY_ALLOC(packed->pack.to = gf_arena_alloc(call->scratch, floats * sizeof(float)));
  for (size_t row = 0; row < packed->pack.depth; row += SLAB_DEPTH) {
    weights slab = slab_of(packed, row);
    GF_TRY(gf_parallel_for(call->context, (int64_t)slab.pack.depth,
                           gf_ceil_div(GF_CHEAP_GRAIN, columns), pack_rows, &slab));
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS product {
  weights slab;
  const float *in;
  float *sums;
  size_t rows, in_stride, panels;
} product;

static void add_blocks(void *argument, int64_t begin, int64_t end,
                       __attribute__((unused)) int thread) {
  const product *job = argument;
  const gf_pack_job *pack = &job->slab.pack;
  for (size_t block = (size_t)begin; block < (size_t)end; block++) {
    size_t row = block / job->panels * ROW_BLOCK,
           column = block % job->panels * pack->panel_columns;
    float *sums = job->sums + row * pack->columns + column;
    job->slab.simd->gemm(
        &(gf_gemm_job){.rows = GF_MIN(ROW_BLOCK, job->rows - row),
                       .columns = GF_MIN(pack->panel_columns, pack->columns - column),
                       .segments = 1,
                       .depth = pack->depth,
                       .a = job->in + row * job->in_stride,
                       .a_stride = job->in_stride,
                       .b = (const float *)pack->to + column * pack->depth,
                       .panel_columns = pack->panel_columns,
                       .c = sums,
                       .c_stride = pack->columns,
                       .epilogue = {.residual = sums, .residual_stride = pack->columns}});
  }
}

// sums += in x matrix
static gf_status add_product(const gf_kernel_call *call, const weights *matrix, const float *in,
                             int64_t rows, float *sums) {
  const gf_pack_job *pack = &matrix->pack;
  const int64_t panels = gf_ceil_div((int64_t)pack->columns, (int64_t)pack->panel_columns);
  for (size_t first = 0; first < pack->depth; first += SLAB_DEPTH) {
    product job = {.slab = slab_of(matrix, first),
                   .in = in + first,
                   .sums = sums,
                   .rows = (size_t)rows,
                   .in_stride = pack->depth,
                   .panels = (size_t)panels};
    const int64_t work =
        GF_MIN(rows + 4, ROW_BLOCK) * (int64_t)(pack->panel_columns * job.slab.pack.depth);
    GF_TRY(gf_parallel_for(call->context, gf_ceil_div(rows, ROW_BLOCK) * panels,
                           gf_ceil_div(8 * GF_CHEAP_GRAIN, work), add_blocks, &job));
  }
  return GF_OK;
}

// A layer whose weights meet [x, state]. The part for x is done for all steps at once.
typedef struct layer {
  weights recurrent;
  float *sums;  // [step][batch][gate][unit]
} layer;

static gf_status start_layer(const gf_kernel_call *call, const gf_tensor *x, int64_t steps,
                             const gf_tensor *matrix, const gf_tensor *bias, layer *started) {
  const gf_recurrent_params *params = call->params;
  weights forward;
  gf_tensor sums;
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_FLOAT,
                            &GF_SHAPE(steps * params->batch, bias->shape.dims[0]), &sums));
  GF_TRY(gf_broadcast(call->context, &sums, bias));
  started->sums = sums.data;
  GF_TRY(pack_weights(call, matrix, 0, params->features, &forward));
  GF_TRY(pack_weights(call, matrix, params->features, params->units, &started->recurrent));
  return add_product(call, &forward, x->data, steps * params->batch, started->sums);
}

static void activate(const layer *owner, gf_map_op op, const float *in, float *out, int64_t count) {
  owner->recurrent.simd->map(&(gf_map_job){
      .function = {.op = op}, .x = {.data = in}, .out = out, .rows = 1, .columns = (size_t)count});
}

// The inputs of an LSTM op from x on, and its outputs.
enum { X, CS_PREV, H_PREV, W, WCI, WCF, WCO, B };
enum { INPUT_GATE, CS, FORGET_GATE, OUTPUT_GATE, CI, CO, H, LSTM_OUTPUTS };

typedef struct GF_NAMED_FIELDS lstm_step {
  const gf_kernel_call *call;
  const gf_tensor *inputs;
  layer gates;
  int64_t first_row;      // In the sums and the outputs.
  const float *previous;  // The cell state.
} lstm_step;

static void add_peephole(const lstm_step *step, int input, const float *state, float *sums) {
  const gf_recurrent_params *params = step->call->params;
  const float *peephole = step->inputs[input].data;
  for (int64_t i = 0; params->use_peephole && i < params->units; i++) {
    sums[i] += state[i] * peephole[i];
  }
}

static void update_cells(void *argument, int64_t begin, int64_t end,
                         __attribute__((unused)) int thread) {
  const lstm_step *step = argument;
  const gf_recurrent_params *params = step->call->params;
  const int64_t units = params->units;
  const bool forget_second = step->call->variant & GF_LSTM_FORGET_SECOND;
  const float forget_bias = params->forget_bias,
              clip = params->cell_clip > 0 ? params->cell_clip : __builtin_inff();
  for (int64_t row = begin; row < end; row++) {
    float *out[LSTM_OUTPUTS], *sums = step->gates.sums + (step->first_row + row) * 4 * units;
    for (int i = 0; i < LSTM_OUTPUTS; i++) {
      out[i] = (float *)step->call->outputs[i].data + (step->first_row + row) * units;
    }
    float *forget = sums + (forget_second ? 1 : 2) * units, *output = sums + 3 * units;
    const float *previous = step->previous + row * units;
    for (int64_t i = 0; i < units; i++) {
      forget[i] += forget_bias;
    }
    add_peephole(step, WCI, previous, sums);
    add_peephole(step, WCF, previous, forget);
    activate(&step->gates, GF_MAP_SIGMOID, sums, out[INPUT_GATE], units);
    activate(&step->gates, GF_MAP_SIGMOID, forget, out[FORGET_GATE], units);
    activate(&step->gates, GF_MAP_TANH, sums + (forget_second ? 2 : 1) * units, out[CI], units);
    for (int64_t i = 0; i < units; i++) {
      float state = out[CI][i] * out[INPUT_GATE][i] + previous[i] * out[FORGET_GATE][i];
      state = state > clip ? clip : state;
      out[CS][i] = state < -clip ? -clip : state;
    }
    add_peephole(step, WCO, out[CS], output);
    activate(&step->gates, GF_MAP_SIGMOID, output, out[OUTPUT_GATE], units);
    activate(&step->gates, GF_MAP_TANH, out[CS], out[CO], units);
    for (int64_t i = 0; i < units; i++) {
      out[H][i] = out[CO][i] * out[OUTPUT_GATE][i];
    }
  }
}

static gf_status run_lstm(const gf_kernel_call *call) {
  const gf_recurrent_params *params = call->params;
  const bool sequence = call->variant & GF_LSTM_SEQUENCE;
  const int64_t steps = sequence ? gf_tensor_int(call->inputs, 0) : 1,
                cells = params->batch * params->units;
  GF_REQUIRE(steps >= 0 && steps <= params->steps,
             "seq_len_max is %" PRId64 ", but must be in [0, %" PRId64 "]", steps, params->steps);
  const gf_tensor *inputs = call->inputs + sequence;
  lstm_step step = {.call = call, .inputs = inputs, .previous = inputs[CS_PREV].data};
  GF_TRY(start_layer(call, &inputs[X], steps, &inputs[W], &inputs[B], &step.gates));
  const float *hidden = inputs[H_PREV].data;
  for (int64_t turn = 0; turn < steps; turn++) {
    GF_TRY(gf_context_poll(call->context));
    GF_TRY(add_product(call, &step.gates.recurrent, hidden, params->batch,
                       step.gates.sums + turn * 4 * cells));
    step.first_row = turn * params->batch;
    GF_TRY(gf_parallel_for(call->context, params->batch,
                           gf_ceil_div(GF_CHEAP_GRAIN / 8, params->units), update_cells, &step));
    hidden = (const float *)call->outputs[H].data + turn * cells;
    step.previous = (const float *)call->outputs[CS].data + turn * cells;
  }
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    GF_TRY(gf_set_polled(call->context, (float *)call->outputs[i].data + steps * cells, 0,
                         (size_t)((params->steps - steps) * cells) * sizeof(float)));
  }
  return GF_OK;
}

static gf_status run_gru(const gf_kernel_call *call) {
  const gf_recurrent_params *params = call->params;
  const gf_tensor *inputs = call->inputs, *outputs = call->outputs;
  const int64_t units = params->units, cells = params->batch * units;
  const float *previous = inputs[1].data;
  float *reset = outputs[0].data, *update = outputs[1].data, *proposed = outputs[2].data,
        *hidden = outputs[3].data;
  layer gates, proposal;
  GF_TRY(start_layer(call, &inputs[0], 1, &inputs[2], &inputs[4], &gates));
  GF_TRY(start_layer(call, &inputs[0], 1, &inputs[3], &inputs[5], &proposal));
  GF_TRY(add_product(call, &gates.recurrent, previous, params->batch, gates.sums));
  GF_POLLED_FOR_ROWS(call->context, row, 0, params->batch, 2 * units) {
    const int64_t at = row * units;
    activate(&gates, GF_MAP_SIGMOID, gates.sums + 2 * at, reset + at, units);
    activate(&gates, GF_MAP_SIGMOID, gates.sums + 2 * at + units, update + at, units);
  }
  GF_POLLED_FOR(call->context, i, 0, cells) {
    hidden[i] = previous[i] * reset[i];
  }
  GF_TRY(add_product(call, &proposal.recurrent, hidden, params->batch, proposal.sums));
  GF_FOR_EACH_SPAN(call->context, span, cells, 1) {
    activate(&proposal, GF_MAP_TANH, proposal.sums + span.first, proposed + span.first, span.count);
  }
  GF_POLLED_FOR(call->context, i, 0, cells) {
    hidden[i] = update[i] * (previous[i] - proposed[i]) + proposed[i];
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"LSTMBlockCell", run_lstm, GF_TYPE(FLOAT)},
    {"BlockLSTM", run_lstm, GF_TYPE(FLOAT)},
    {"BlockLSTMV2", run_lstm, GF_TYPE(FLOAT)},
    {"GRUBlockCell", run_gru, GF_TYPE(FLOAT)},
};

GF_KERNEL_FAMILY(recurrent, kernels);
