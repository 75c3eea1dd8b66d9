#include "core/patterns/affine.h"

#include <math.h>

#include "core/tensor/convert.h"

// A constant that repeats one value can claim any length.
enum { MAX_REPEATED_CHANNELS = 1 << 16 };

static double *new_values(gf_view *view, int64_t count, double value) {
  double *values = gf_arena_zeroed(view->arena, (size_t)count, sizeof *values);
  if (!values) {
    gf_view_succeeds(view, gf_no_memory());
  }
  for (int64_t i = 0; values && i < count; i++) {
    values[i] = value;
  }
  return values;
}

// Null unless the tensor is a floating-point constant of that many elements.
static double *read_values(gf_view *view, gf_edge edge, int64_t count) {
  if (count < 1 || gf_shape_elements(gf_view_shape(view, edge)) != count) {
    return NULL;
  }
  const gf_constant *constant = gf_view_constant(view, edge);
  if (!constant || !gf_dtype_in(constant->dtype, GF_FLOAT_TYPES) ||
      count > GF_MAX(constant->stored, MAX_REPEATED_CHANNELS)) {
    return NULL;
  }
  double *values = new_values(view, count, gf_constant_real(constant, count - 1));
  if (values) {
    gf_convert(GF_DOUBLE, values, constant->dtype, constant->data, constant->stored);
  }
  return values;
}

bool gf_recognise_channel_values(gf_view *view, gf_edge constant, gf_edge against,
                                 gf_channel_values *values) {
  const gf_shape *own = gf_view_shape(view, constant), *other = gf_view_shape(view, against);
  if (!gf_view_is_constant(view, constant) || !gf_shape_is_known(own) ||
      own->rank > GF_MAX(other->rank, 0)) {
    return false;
  }
  *values = (gf_channel_values){.axis = GF_NO_AXIS, .channels = 1};
  for (int i = 0; i < own->rank; i++) {
    int axis = i + other->rank - own->rank;
    if (own->dims[i] == 1) {
      continue;
    }
    if (values->axis != GF_NO_AXIS || other->dims[axis] != own->dims[i]) {
      return false;
    }
    values->axis = axis;
    values->channels = own->dims[i];
  }
  values->values = read_values(view, constant, values->channels);
  return values->values != NULL;
}

static bool recognise_arithmetic(gf_view *view, const gf_node *node, gf_channel_affine *affine) {
  int slot = gf_view_is_constant(view, node->inputs[1]) ? 0 : 1;
  bool divides = gf_view_is(view, node, "RealDiv|Div"), subtracts = gf_node_is(node, "Sub");
  gf_channel_values operand;
  if ((divides && slot == 1) ||
      !gf_recognise_channel_values(view, node->inputs[1 - slot], node->inputs[slot], &operand)) {
    return false;
  }
  for (int64_t i = 0; i < operand.channels; i++) {
    if (divides) {
      operand.values[i] = 1 / operand.values[i];
    } else if (subtracts && slot == 0) {
      operand.values[i] = -operand.values[i];
    }
  }
  *affine = (gf_channel_affine){
      .input = node->inputs[slot], .axis = operand.axis, .channels = operand.channels};
  if (divides || gf_node_is(node, "Mul")) {
    affine->scale = operand.values;
    affine->scales = true;
    return true;
  }
  affine->shift = operand.values;
  affine->shifts = true;
  affine->scales = subtracts && slot == 1;
  affine->scale = new_values(view, operand.channels, affine->scales ? -1 : 1);
  return affine->scale != NULL;
}

// For ops that name their channel axis by a data format, and have a vector as input 1.
static bool find_channels(const gf_view *view, const gf_node *node, gf_channel_affine *affine) {
  const gf_shape *input = gf_view_shape(view, node->inputs[0]);
  const gf_shape *vector = gf_view_shape(view, node->inputs[1]);
  if (input->rank < 2 || vector->rank != 1) {
    return false;
  }
  bool channels_first = strncmp(gf_attr_string(node, "data_format"), "NC", 2) == 0;
  *affine = (gf_channel_affine){.input = node->inputs[0],
                                .axis = channels_first ? 1 : input->rank - 1,
                                .channels = vector->dims[0]};
  int64_t channels = input->dims[affine->axis];
  return channels == GF_UNKNOWN || channels == affine->channels;
}

static bool recognise_batch_norm(gf_view *view, const gf_node *node, gf_channel_affine *affine) {
  bool old = gf_node_is(node, "BatchNormWithGlobalNormalization");
  if ((!old && gf_attr_bool(node, "is_training")) || !find_channels(view, node, affine)) {
    return false;
  }
  double *gamma = read_values(view, node->inputs[old ? 4 : 1], affine->channels);
  double *beta = read_values(view, node->inputs[old ? 3 : 2], affine->channels);
  const double *mean = read_values(view, node->inputs[old ? 1 : 3], affine->channels);
  const double *variance = read_values(view, node->inputs[old ? 2 : 4], affine->channels);
  double *spread = variance ? new_values(view, affine->channels, 0) : NULL;
  if (!gamma || !beta || !mean || !spread) {
    return false;
  }
  double epsilon = gf_attr_float(node, old ? "variance_epsilon" : "epsilon");
  bool has_gamma = !old || gf_attr_bool(node, "scale_after_normalization");
  for (int64_t i = 0; i < affine->channels; i++) {
    gamma[i] = has_gamma ? gamma[i] : 1;
    // The graph rounds its results in proportion to beta too.
    spread[i] = gf_spread_in(gf_attr_type(node, "T"), fmax(fabs(gamma[i]), fabs(beta[i])));
    gamma[i] /= sqrt(variance[i] + epsilon);
  }
  affine->mean = mean;
  affine->spread = spread;
  affine->scale = gamma;
  affine->shift = beta;
  affine->scales = affine->shifts = true;
  return true;
}

// Leaves the scale or the shift null where the op has none.
static bool recognise_op(gf_view *view, const gf_node *node, gf_channel_affine *affine) {
  if (gf_view_is(view, node, "Mul|Add|AddV2|Sub|RealDiv|Div")) {
    return recognise_arithmetic(view, node, affine);
  }
  if (gf_view_is(view, node, "BiasAdd|BiasAddV1") && find_channels(view, node, affine)) {
    affine->shift = read_values(view, node->inputs[1], affine->channels);
    affine->shifts = true;
    return affine->shift != NULL;
  }
  if (gf_view_is(view, node, "Neg")) {
    static const double minus_one = -1;
    *affine = (gf_channel_affine){.input = node->inputs[0],
                                  .axis = GF_NO_AXIS,
                                  .channels = 1,
                                  .scale = &minus_one,
                                  .scales = true};
    return true;
  }
  return gf_view_is(view, node, GF_BATCH_NORM_OPS) && recognise_batch_norm(view, node, affine);
}

bool gf_recognise_channel_affine(gf_view *view, const gf_node *node, gf_channel_affine *affine) {
  gf_dtype dtype = gf_facts_at(view->facts, (gf_edge){node->id, 0})->dtype;
  if (!gf_dtype_in(dtype, GF_FLOAT_TYPES) || !recognise_op(view, node, affine)) {
    return false;
  }
  affine->scale = affine->scale ? affine->scale : new_values(view, affine->channels, 1);
  affine->shift = affine->shift ? affine->shift : new_values(view, affine->channels, 0);
  affine->axis = affine->channels == 1 ? GF_NO_AXIS : affine->axis;
  bool finite = affine->scale && affine->shift;
  for (int64_t i = 0; finite && i < affine->channels; i++) {
    finite = isfinite(affine->scale[i]) && isfinite(affine->shift[i]) &&
             (!affine->mean || isfinite(affine->mean[i]));
  }
  return finite;
}

bool gf_affine_compose(const gf_channel_affine *affine, int64_t channel, double spread,
                       gf_line *line) {
  const int64_t at = affine->axis == GF_NO_AXIS ? 0 : channel;
  const gf_line own = {.scale = affine->scale[at], .shift = affine->shift[at]};
  if (affine->mean) {
    line->shift -= affine->mean[at];
    spread = fmax(spread, affine->spread[at]);
  }
  const bool harmless = gf_lines_compose_harmlessly(*line, own, spread);
  *line = gf_line_then(*line, own);
  return harmless;
}
