#include "core/patterns/match.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

// One attempt reads the pattern from left to right. Bit i of `swaps` gives the order in which it
// takes the inputs of the i-th commutative node that it meets.
typedef struct GF_NAMED_FIELDS attempt {
  gf_view *view;
  gf_match *match;
  const char *at;
  uint32_t bound, swaps;
  int choices;
} attempt;

bool gf_nearly(double value, double wanted) {
  return fabs(value - wanted) <= 2e-6 * fabs(wanted);
}

static bool bind(attempt *a, char letter, gf_edge edge) {
  uint32_t bit = 1U << (letter - 'a');
  if (a->bound & bit) {
    return gf_edge_equal(gf_matched_edge(a->match, letter), edge);
  }
  a->bound |= bit;
  a->match->edges[letter - 'a'] = edge;
  return true;
}

static bool match_term(attempt *a, gf_edge edge);

static bool match_call(attempt *a, gf_edge edge) {
  const gf_node *node = a->view->graph->nodes[edge.node];
  if (edge.port != 0 || !gf_view_is(a->view, node, a->at)) {
    return false;
  }
  a->at = strchr(a->at, '(') + 1;
  int swap = 0;
  if (node->input_count == 2 && gf_node_has(node, GF_OP_COMMUTATIVE)) {
    swap = (int)(a->swaps >> a->choices++ & 1);
  }
  for (int slot = 0; *a->at != ')'; slot++) {
    if (slot == node->input_count || !match_term(a, node->inputs[slot ^ swap])) {
      return false;
    }
    a->at += strspn(a->at, ", ");
  }
  a->at++;
  return true;
}

// Recurses on the pattern's depth, not the graph's.
static bool match_term(attempt *a, gf_edge edge) {
  gf_edge source = gf_view_source(a->view, edge);
  char first = *a->at;
  if (isupper(first)) {
    return match_call(a, source);
  }
  if (isdigit(first) || first == '-') {
    char *end;
    double wanted = strtod(a->at, &end), value;
    a->at = end;
    return gf_view_scalar(a->view, edge, &value) && gf_nearly(value, wanted);
  }
  a->at++;
  if (first == '#' || first == '$') {
    char letter = *a->at++;
    bool fits = first == '#' ? gf_view_is_constant(a->view, edge)
                             : gf_view_scalar(a->view, edge, &a->match->scalars[letter - 'a']);
    return fits && bind(a, letter, source);
  }
  if (first != '_' && !bind(a, first, source)) {
    return false;
  }
  if (*a->at != '=') {
    return true;
  }
  a->at++;
  return match_call(a, source);
}

bool gf_match_edge(gf_view *view, gf_edge edge, const char *pattern, gf_match *match) {
  match->graph = view->graph;
  for (uint32_t swaps = 0;;) {
    attempt a = {.view = view, .match = match, .at = pattern, .swaps = swaps};
    if (match_term(&a, edge)) {
      return true;
    }
    // Backtracks to the last choice that has an order left to try.
    int last = a.choices - 1;
    while (last >= 0 && (swaps >> last & 1)) {
      last--;
    }
    if (last < 0) {
      return false;
    }
    swaps = (swaps & ((1U << last) - 1)) | 1U << last;
  }
}

bool gf_match_node(gf_view *view, const gf_node *root, const char *pattern, gf_match *match) {
  gf_edge edge = {root->id, 0};
  return gf_edge_equal(gf_view_source(view, edge), edge) &&
         gf_match_edge(view, edge, pattern, match);
}
