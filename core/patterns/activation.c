// Exporters associate and order constant factors in every way, so the recognisers here peel those
// off as numbers, and match only what is left.
#include "core/patterns/activation.h"

#include <math.h>

#include "core/patterns/clamp.h"
#include "core/patterns/match.h"

enum { MAX_PEELED = 3 };

// scale * tensor + shift.
typedef struct GF_NAMED_FIELDS linear {
  gf_edge tensor;
  double scale, shift;
} linear;

static linear linear_of(const gf_view *view, gf_edge edge) {
  return (linear){.tensor = gf_view_source(view, edge), .scale = 1, .shift = 0};
}

static bool affine_behind(gf_view *view, gf_edge edge, gf_channel_affine *affine) {
  const gf_node *node = view->graph->nodes[edge.node];
  return edge.port == 0 && gf_view_is(view, node, GF_AFFINE_ARITHMETIC_OPS) &&
         gf_recognise_channel_affine(view, node, affine);
}

// Spares reading a bias or another long constant only to find that it is no scalar.
static bool may_have_scalar(const gf_view *view, const gf_node *node) {
  return node->input_count != 2 || gf_shape_elements(gf_view_shape(view, node->inputs[0])) == 1 ||
         gf_shape_elements(gf_view_shape(view, node->inputs[1])) == 1;
}

// Moves one node with a scalar operand from the tensor into the numbers.
static bool peel(gf_view *view, linear *form, bool shifts_too) {
  gf_channel_affine affine;
  if (!may_have_scalar(view, view->graph->nodes[form->tensor.node]) ||
      !affine_behind(view, form->tensor, &affine) || affine.axis != GF_NO_AXIS ||
      (affine.shifts && !shifts_too)) {
    return false;
  }
  const gf_line inner = {.scale = affine.scale[0], .shift = affine.shift[0]};
  const gf_line outer = {.scale = form->scale, .shift = form->shift};
  const gf_line both = gf_line_then(inner, outer);
  // The gates and ramps that these lines feed are about one wide.
  if (!gf_lines_compose_harmlessly(inner, outer, 1)) {
    return false;
  }
  *form = (linear){
      .tensor = gf_view_source(view, affine.input), .scale = both.scale, .shift = both.shift};
  return true;
}

// Peels until `stop` is reached, or nothing more comes off.
static linear peel_to(gf_view *view, gf_edge edge, gf_edge stop, bool shifts_too) {
  linear form = linear_of(view, edge);
  for (int i = 0; i < MAX_PEELED && !gf_edge_equal(form.tensor, stop); i++) {
    if (!peel(view, &form, shifts_too)) {
      break;
    }
  }
  return form;
}

static bool is_multiple_of(gf_view *view, gf_edge edge, gf_edge x, double *factor) {
  linear form = peel_to(view, edge, x, false);
  *factor = form.scale;
  return gf_edge_equal(form.tensor, x);
}

static bool match_one_clamp(gf_view *view, gf_edge edge, gf_activation *clamp) {
  const gf_node *node = gf_view_producer(view, edge);
  gf_scalar_clamp found;
  if (!gf_recognise_clamp(view, node, &found)) {
    return false;
  }
  *clamp = (gf_activation){.kind = GF_ACTIVATION_CLAMP,
                           .input = gf_view_source(view, node->inputs[found.slot]),
                           .low = found.low,
                           .high = found.high};
  return true;
}

// One clamp, or two whose ranges overlap.
static bool match_clamp(gf_view *view, gf_edge edge, gf_activation *clamp) {
  gf_activation inner;
  if (!match_one_clamp(view, edge, clamp)) {
    return false;
  }
  if (match_one_clamp(view, clamp->input, &inner) && inner.low <= clamp->high &&
      clamp->low <= inner.high) {
    clamp->input = inner.input;
    clamp->low = fmax(clamp->low, inner.low);
    clamp->high = fmin(clamp->high, inner.high);
  }
  return true;
}

// `outer` is a positive multiple of a bounded clamp of a linear function, which is peeled as far
// as `stop`.
static bool match_ramp(gf_view *view, linear outer, gf_edge stop, gf_activation *ramp) {
  if (outer.scale <= 0 || outer.shift != 0 || !match_clamp(view, outer.tensor, ramp) ||
      !isfinite(ramp->low) || !isfinite(ramp->high)) {
    return false;
  }
  linear inner = peel_to(view, ramp->input, stop, true);
  if (!gf_cancels_harmlessly(inner.shift, ramp->high - ramp->low)) {
    return false;
  }
  *ramp = (gf_activation){.kind = GF_ACTIVATION_HARD_SIGMOID,
                          .input = inner.tensor,
                          .alpha = inner.scale * outer.scale,
                          .beta = inner.shift * outer.scale,
                          .low = ramp->low * outer.scale,
                          .high = ramp->high * outer.scale};
  return true;
}

// Whether the tensor is a constant factor times x to that power, multiplied out in any order.
static bool is_power_of(gf_view *view, gf_edge edge, gf_edge x, int power, double *factor) {
  linear form = peel_to(view, edge, x, false);
  gf_match m;
  double left, right;
  *factor = form.scale;
  if (power == 1 || gf_edge_equal(form.tensor, x)) {
    return power == 1 && gf_edge_equal(form.tensor, x);
  }
  if (gf_match_edge(view, form.tensor, power == 3 ? "Pow(x, 3)" : "Pow(x, 2)", &m) ||
      (power == 2 && gf_match_edge(view, form.tensor, "Square(x)", &m))) {
    return gf_edge_equal(gf_matched_edge(&m, 'x'), x);
  }
  for (int i = 1; i < power && gf_match_edge(view, form.tensor, "Mul(a, b)", &m); i++) {
    if (is_power_of(view, gf_matched_edge(&m, 'a'), x, i, &left) &&
        is_power_of(view, gf_matched_edge(&m, 'b'), x, power - i, &right)) {
      *factor *= left * right;
      return true;
    }
  }
  return false;
}

// sqrt(2 / pi) * (x + 0.044715 * x^3), or the same with x factored out.
static bool is_gelu_polynomial(gf_view *view, gf_edge edge, gf_edge x) {
  linear outer = peel_to(view, edge, x, false);
  gf_match m;
  if (!gf_match_edge(view, outer.tensor, "n=Add|AddV2|Mul(_, _)", &m)) {
    return false;
  }
  const gf_node *node = gf_matched_node(&m, 'n');
  for (int side = 0; side < 2; side++) {
    double first, third;
    if (!is_multiple_of(view, node->inputs[side], x, &first)) {
      continue;
    }
    if (gf_node_is(node, "Mul")) {
      linear rest = peel_to(view, node->inputs[1 - side], x, true);
      if (!is_power_of(view, rest.tensor, x, 2, &third)) {
        continue;
      }
      third *= first * rest.scale;
      first *= rest.shift;
    } else if (!is_power_of(view, node->inputs[1 - side], x, 3, &third)) {
      continue;
    }
    return gf_nearly(first * outer.scale, M_2_SQRTPI * M_SQRT1_2) &&
           gf_nearly(third / first, 0.044715);
  }
  return false;
}

// Whether x times the gate is an activation.
static bool match_gate(gf_view *view, gf_edge x, linear gate, gf_activation *activation) {
  if (match_ramp(view, gate, x, activation)) {
    activation->kind = GF_ACTIVATION_HARD_SWISH;
    return gf_edge_equal(activation->input, x);
  }
  gf_match m;
  if (gf_match_edge(view, gate.tensor, "Tanh(Softplus(y))", &m)) {
    *activation = (gf_activation){.kind = GF_ACTIVATION_MISH, .input = x};
    return gf_nearly(gate.scale, 1) && gate.shift == 0 &&
           gf_edge_equal(gf_matched_edge(&m, 'y'), x);
  }
  if (!gf_match_edge(view, gate.tensor, "g=Sigmoid|Erf|Erfc|Tanh(y)", &m)) {
    return false;
  }
  const gf_node *function = gf_matched_node(&m, 'g');
  gf_edge argument = gf_matched_edge(&m, 'y');
  *activation = (gf_activation){.kind = GF_ACTIVATION_GELU, .input = x};
  if (gf_node_is(function, "Sigmoid")) {
    activation->kind = GF_ACTIVATION_SWISH;
    return gf_nearly(gate.scale, 1) && gate.shift == 0 &&
           is_multiple_of(view, argument, x, &activation->beta);
  }
  bool complement = gf_node_is(function, "Erfc");
  if (!gf_nearly(gate.scale, 0.5) || !gf_nearly(gate.shift, complement ? 0 : 0.5)) {
    return false;
  }
  if (gf_node_is(function, "Tanh")) {
    activation->kind = GF_ACTIVATION_GELU_TANH;
    return is_gelu_polynomial(view, argument, x);
  }
  double factor;
  return is_multiple_of(view, argument, x, &factor) &&
         gf_nearly(factor, complement ? -M_SQRT1_2 : M_SQRT1_2);
}

static bool match_gated(gf_view *view, linear product, gf_activation *activation) {
  const gf_node *node = view->graph->nodes[product.tensor.node];
  for (int side = 0; side < 2 && gf_view_is(view, node, "Mul"); side++) {
    linear gate = peel_to(view, node->inputs[side], GF_NO_EDGE, true);
    linear x = linear_of(view, node->inputs[1 - side]);
    for (int i = 0; i == 0 || (i < MAX_PEELED && peel(view, &x, false)); i++) {
      double factor = product.scale * x.scale;
      linear scaled = {
          .tensor = gate.tensor, .scale = gate.scale * factor, .shift = gate.shift * factor};
      if (match_gate(view, x.tensor, scaled, activation)) {
        return true;
      }
    }
  }
  return false;
}

// Peels constant factors, of which one may go by channel, off a tensor as far as `stop`.
static bool peel_slopes(gf_view *view, gf_edge *edge, gf_edge stop, gf_channel_values *slopes) {
  static const double one = 1;
  gf_channel_affine affine, widest = {.axis = GF_NO_AXIS, .channels = 1, .scale = &one};
  double factor = 1;
  *edge = gf_view_source(view, *edge);
  for (int i = 0; i < MAX_PEELED && !gf_edge_equal(*edge, stop); i++) {
    if (!affine_behind(view, *edge, &affine) || affine.shifts ||
        (affine.axis != GF_NO_AXIS && widest.axis != GF_NO_AXIS)) {
      break;
    }
    if (affine.axis == GF_NO_AXIS) {
      factor *= affine.scale[0];
    } else {
      widest = affine;
    }
    *edge = gf_view_source(view, affine.input);
  }
  *slopes = (gf_channel_values){.axis = widest.axis, .channels = widest.channels};
  slopes->values = gf_arena_zeroed(view->arena, (size_t)widest.channels, sizeof(double));
  if (!slopes->values) {
    return gf_view_succeeds(view, gf_no_memory());
  }
  for (int64_t i = 0; i < widest.channels; i++) {
    slopes->values[i] = widest.scale[i] * factor;
  }
  return true;
}

// relu(x) plus or minus a multiple of x's negative part.
static bool match_rectifier_sum(gf_view *view, const gf_node *node, int side,
                                gf_activation *activation) {
  static const struct {
    const char *pattern;
    double factor;
  } negative_parts[] = {
      {"Relu(Neg(x))", -1},  {"Relu(Mul(x, -1))", -1}, {"Maximum(Neg(x), 0)", -1},
      {"Sub(x, Abs(x))", 2}, {"Minimum(x, 0)", 1},     {"Minimum(0, x)", 1},
  };
  gf_edge rest = node->inputs[1 - side];
  if (!match_one_clamp(view, node->inputs[side], activation) || activation->low != 0 ||
      isfinite(activation->high) || !peel_slopes(view, &rest, GF_NO_EDGE, &activation->slopes)) {
    return false;
  }
  for (size_t i = 0; i < GF_COUNT_OF(negative_parts); i++) {
    gf_match m;
    if (gf_match_edge(view, rest, negative_parts[i].pattern, &m) &&
        gf_edge_equal(gf_matched_edge(&m, 'x'), activation->input)) {
      for (int64_t c = 0; c < activation->slopes.channels; c++) {
        activation->slopes.values[c] *=
            negative_parts[i].factor * (gf_node_is(node, "Sub") ? -1 : 1);
      }
      return true;
    }
  }
  return false;
}

// A choice between x and a multiple of it, whose slopes are at most `steepest`.
static bool match_choice(gf_view *view, gf_edge x, gf_edge multiple, double steepest,
                         gf_activation *activation) {
  *activation = (gf_activation){.input = gf_view_source(view, x)};
  bool matches = peel_slopes(view, &multiple, activation->input, &activation->slopes) &&
                 gf_edge_equal(multiple, activation->input);
  for (int64_t i = 0; matches && i < activation->slopes.channels; i++) {
    matches = activation->slopes.values[i] <= steepest;
  }
  return matches;
}

static bool match_slopes(gf_view *view, const gf_node *node, gf_activation *activation) {
  gf_match m;
  if (gf_view_is(view, node, "Add|AddV2|Sub")) {
    return match_rectifier_sum(view, node, 0, activation) ||
           (!gf_node_is(node, "Sub") && match_rectifier_sum(view, node, 1, activation));
  }
  if (gf_view_is(view, node, "Maximum")) {
    return match_choice(view, node->inputs[0], node->inputs[1], 1, activation) ||
           match_choice(view, node->inputs[1], node->inputs[0], 1, activation);
  }
  return (gf_match_node(view, node, "Select|SelectV2(Greater|GreaterEqual(x, 0), x, y)", &m) ||
          gf_match_node(view, node, "Select|SelectV2(Less|LessEqual(x, 0), y, x)", &m)) &&
         match_choice(view, gf_matched_edge(&m, 'x'), gf_matched_edge(&m, 'y'), INFINITY,
                      activation);
}

static bool match_activation(gf_view *view, const gf_node *node, gf_activation *activation) {
  gf_edge output = {node->id, 0};
  if (gf_view_is(view, node, "Sigmoid|Tanh|LeakyRelu")) {
    gf_activation_kind kind = gf_node_is(node, "Sigmoid") ? GF_ACTIVATION_SIGMOID
                              : gf_node_is(node, "Tanh")  ? GF_ACTIVATION_TANH
                                                          : GF_ACTIVATION_LEAKY;
    *activation = (gf_activation){.kind = kind,
                                  .input = gf_view_source(view, node->inputs[0]),
                                  .alpha = gf_attr_float(node, "alpha")};
    return true;
  }
  if (match_slopes(view, node, activation)) {
    bool by_channel = activation->slopes.axis != GF_NO_AXIS;
    activation->kind = by_channel ? GF_ACTIVATION_PRELU : GF_ACTIVATION_LEAKY;
    activation->alpha = activation->slopes.values[0];
    return true;
  }
  if (!gf_view_is(view, node, "Mul|RealDiv|Div|Relu|Relu6|Maximum|Minimum|ClipByValue")) {
    return false;
  }
  linear outer = peel_to(view, output, GF_NO_EDGE, false);
  if (match_gated(view, outer, activation)) {
    return true;
  }
  if (match_ramp(view, outer, GF_NO_EDGE, activation) &&
      (activation->alpha != 1 || activation->beta != 0 || outer.scale != 1)) {
    return true;
  }
  return match_clamp(view, output, activation);
}

bool gf_recognise_activation(gf_view *view, const gf_node *node, gf_activation *activation) {
  const gf_fact *output = gf_facts_at(view->facts, (gf_edge){node->id, 0});
  // An operand of one element can still raise the rank.
  return gf_dtype_in(output->dtype, GF_FLOAT_TYPES) && match_activation(view, node, activation) &&
         gf_view_shape(view, activation->input)->rank == output->shape.rank;
}
