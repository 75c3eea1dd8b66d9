// Softmax, layer norm, and the sums that other norms are made of, each in one pass over a row.
#include "core/ops/math/reduction.h"
#include "core/ops/nn/normalization_params.h"
#include "core/patterns/layer_norm.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/steps/rows.h"

static int64_t last_size(const gf_lowering *lowering, const gf_node *node) {
  return gf_shape_dim(gf_lower_shape(lowering, gf_output_of(node)), -1);
}

static gf_status add_rows_step(gf_lowering *lowering, const gf_step_type *type, const gf_node *node,
                               gf_edge input, int64_t channels, gf_step **step) {
  GF_TRY(gf_lower_step(lowering, type, node, 1, 1, step));
  GF_TRY(gf_lower_matrix(lowering, input, GF_ACCESS_SAME, false, channels, (*step)->inputs));
  return gf_lower_matrix(lowering, gf_output_of(node), GF_ACCESS_SAME, true, channels,
                         (*step)->outputs);
}

gf_status gf_softmax_rule(gf_lowering *lowering, const gf_node *node) {
  gf_step *step;
  return add_rows_step(lowering, &gf_softmax_step, node, node->inputs[0], last_size(lowering, node),
                       &step);
}

// A row is one thread's work, so a long one is left to the generic kernel.
gf_status gf_row_sum_rule(gf_lowering *lowering, const gf_node *node) {
  enum { FEWEST_CHANNELS = 8, MOST_CHANNELS = 1 << 14 };
  const uint32_t axes = ((const gf_reduction_params *)gf_lower_params(lowering, node))->axes;
  const gf_shape *shape = gf_lower_shape(lowering, node->inputs[0]);
  const int first = shape->rank - __builtin_popcount(axes);
  const int64_t channels = gf_shape_product(shape, first, shape->rank);
  if (axes >> first << first != axes || channels < FEWEST_CHANNELS || channels > MOST_CHANNELS) {
    return GF_OK;
  }
  const float divisor = gf_node_is(node, "Mean") ? (float)channels : 1;
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, &gf_sum_step, node, 1, 1, &step));
  GF_TRY_ALLOC(step->state = gf_arena_copy(lowering->arena, &divisor, sizeof divisor));
  GF_TRY(gf_lower_matrix(lowering, node->inputs[0], GF_ACCESS_SAME, false, channels, step->inputs));
  return gf_lower_matrix(lowering, gf_output_of(node), GF_ACCESS_SAME, true, 1, step->outputs);
}

// Leaves `*vector` null if there is no such constant, or if it is computed in each run.
static gf_status read_channels(gf_lowering *lowering, gf_edge edge, int64_t channels,
                               const float **vector) {
  const void *data = NULL;
  bool lasting;
  GF_TRY(edge.node == GF_NO_NODE ? GF_OK : gf_lower_constant(lowering, edge, &data, &lasting));
  if (!data) {
    return GF_OK;
  }
  gf_value *value;
  GF_TRY(gf_lower_value(lowering, edge, &value));
  return gf_lower_channel_vector(lowering, value, channels, vector);
}

gf_status gf_layer_norm_rule(gf_lowering *lowering, const gf_node *node) {
  gf_layer_norm norm;
  if (!gf_recognise_layer_norm(lowering->view, node, &norm)) {
    return GF_OK;
  }
  const int64_t channels = last_size(lowering, node);
  gf_step_epilogue epilogue = {};
  GF_TRY(read_channels(lowering, norm.gamma, channels, &epilogue.scale));
  GF_TRY(read_channels(lowering, norm.beta, channels, &epilogue.bias));
  if ((norm.gamma.node != GF_NO_NODE && !epilogue.scale) ||
      (norm.beta.node != GF_NO_NODE && !epilogue.bias)) {
    return GF_OK;
  }
  gf_step *step;
  GF_TRY(add_rows_step(lowering, &gf_layer_norm_step, node, norm.input, channels, &step));
  step->epilogue = epilogue;
  GF_TRY_ALLOC(step->state =
                   gf_arena_copy(lowering->arena, &(float){(float)norm.epsilon}, sizeof(float)));
  return GF_OK;
}

// Whether every element of a vector is known to be `value`. It may be made by Fill, of any length.
static bool is_all(const gf_lowering *lowering, gf_edge edge, double value) {
  const gf_node *producer = gf_view_producer(lowering->view, edge);
  const gf_constant *constant = gf_view_constant(
      lowering->view, gf_view_is(lowering->view, producer, "Fill") ? producer->inputs[1] : edge);
  bool all = constant != NULL;
  for (int64_t i = 0; all && i < GF_MAX(constant->stored, 1); i++) {
    all = gf_constant_real(constant, i) == value;
  }
  return all;
}

// Keras 2 spells layer norm as a training batch norm with a channel for each row.
gf_status gf_batch_layer_norm_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_batch_norm_params *params = gf_lower_params(lowering, node);
  bool plain = params->is_training && params->outer == 1 && params->inner > 1;
  for (int port = 1; port < lowering->facts->nodes[node->id].output_count; port++) {
    plain &= !gf_lower_readers(lowering, (gf_edge){node->id, port});
  }
  if (!plain || !is_all(lowering, node->inputs[1], 1) || !is_all(lowering, node->inputs[2], 0)) {
    return GF_OK;
  }
  gf_step *step;
  GF_TRY(add_rows_step(lowering, &gf_layer_norm_step, node, node->inputs[0], params->inner, &step));
  GF_TRY_ALLOC(step->state = gf_arena_copy(lowering->arena, &params->epsilon, sizeof(float)));
  return GF_OK;
}
