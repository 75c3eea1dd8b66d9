#include "core/patterns/layer_norm.h"

#include "core/ops/math/reduction.h"
#include "core/patterns/match.h"

// Whether `edge` is the mean of something along its last axis, which it keeps.
static bool is_row_mean(gf_view *view, gf_edge edge, gf_edge *of) {
  gf_match match;
  if (!gf_match_edge(view, edge, "m=Mean(x, _)", &match)) {
    return false;
  }
  *of = gf_matched_edge(&match, 'x');
  const gf_reduction_params *params = view->facts->nodes[gf_matched_node(&match, 'm')->id].params;
  const int rank = gf_view_shape(view, *of)->rank;
  return params && rank > 0 && params->keep_dims && params->axes == 1U << (rank - 1);
}

// Whether a match's `m` is the mean of `input`, and its `x` is that input.
static bool centres(gf_view *view, const gf_match *match, gf_edge input) {
  gf_edge of;
  return gf_edge_equal(gf_matched_edge(match, 'x'), input) &&
         is_row_mean(view, gf_matched_edge(match, 'm'), &of) && gf_edge_equal(of, input);
}

static bool is_padded_variance(gf_view *view, gf_edge edge, gf_layer_norm *norm) {
  static const char *const squares[] = {"SquaredDifference(x, m=Mean(x, _))", "Square(Sub(x, m))",
                                        "Mul(d=Sub(x, m), d)", "Pow(Sub(x, m), 2)"};
  gf_match match;
  gf_edge square;
  if (!gf_match_edge(view, edge, "Add|AddV2(v, $e)", &match) ||
      !is_row_mean(view, gf_matched_edge(&match, 'v'), &square)) {
    return false;
  }
  norm->epsilon = gf_matched_scalar(&match, 'e');
  for (size_t i = 0; i < GF_COUNT_OF(squares); i++) {
    if (gf_match_edge(view, square, squares[i], &match) && centres(view, &match, norm->input)) {
      return true;
    }
  }
  return false;
}

static bool along_rows(const gf_view *view, const gf_match *match, char letter, gf_edge *constant) {
  *constant = gf_matched_edge(match, letter);
  const gf_shape *own = gf_view_shape(view, *constant);
  const int64_t count = gf_shape_elements(own);
  return count == 1 ||
         (count > 1 && count == gf_shape_dim(own, -1) &&
          count == gf_shape_dim(gf_view_shape(view, gf_matched_edge(match, 'x')), -1));
}

bool gf_recognise_layer_norm(gf_view *view, const gf_node *node, gf_layer_norm *norm) {
  static const struct {
    const char *pattern;
    bool has_gamma, has_beta;
  } spellings[] = {
      {"Add|AddV2(Mul(x, i=Mul(Rsqrt(v), #g)), Sub(#b, Mul(m, i)))", true, true},
      {"Add|AddV2(Mul(x, i=Mul(Rsqrt(v), #g)), Add|AddV2(#b, Mul(Neg(m), i)))", true, true},
      {"Mul(Sub(x, m), Mul(Rsqrt(v), #g))", true},
      {"Mul(Sub(x, m), Rsqrt(v))"},
      {"RealDiv(Sub(x, m), Sqrt(v))"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(spellings); i++) {
    gf_match match;
    if (!gf_match_node(view, node, spellings[i].pattern, &match)) {
      continue;
    }
    *norm = (gf_layer_norm){
        .input = gf_matched_edge(&match, 'x'), .gamma = GF_NO_EDGE, .beta = GF_NO_EDGE};
    if (centres(view, &match, norm->input) &&
        is_padded_variance(view, gf_matched_edge(&match, 'v'), norm) &&
        gf_shape_equal(gf_view_shape(view, norm->input),
                       gf_view_shape(view, (gf_edge){node->id, 0})) &&
        (!spellings[i].has_gamma || along_rows(view, &match, 'g', &norm->gamma)) &&
        (!spellings[i].has_beta || along_rows(view, &match, 'b', &norm->beta))) {
      return true;
    }
  }
  return false;
}
