// The one matcher. A pattern is an expression, rooted at the last node that it describes:
//
//   Mul(x, s=Sigmoid(x))        Add|AddV2(Mul(x, $a), 0.5)        Conv2D(MirrorPad(x, _), #w)
//
//   Op|Op(...)  a node with one of those ops, read at port 0, whose first inputs match; those of a
//               commutative op in either order
//   x           any tensor, the same wherever that letter stands; `_` is any tensor at all
//   s=Op(...)   both at once
//   #w          a constant;  $a  a constant of one element;  0.5  one that is nearly that number
//
// Identity nodes between the parts are looked through. Inner nodes may have other consumers.
#pragma once

#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS gf_match {
  const gf_graph *graph;
  gf_edge edges[26];  // By letter, behind any Identity nodes.
  double scalars[26];
} gf_match;

bool gf_match_node(gf_view *view, const gf_node *root, const char *pattern, gf_match *match);

// The same for whatever produces a tensor.
bool gf_match_edge(gf_view *view, gf_edge edge, const char *pattern, gf_match *match);

static inline gf_edge gf_matched_edge(const gf_match *match, char letter) {
  return match->edges[letter - 'a'];
}

static inline gf_node *gf_matched_node(const gf_match *match, char letter) {
  return match->graph->nodes[gf_matched_edge(match, letter).node];
}

static inline double gf_matched_scalar(const gf_match *match, char letter) {
  return match->scalars[letter - 'a'];
}

// Whether two numbers agree as far as float constants and their usual spellings do.
bool gf_nearly(double value, double wanted);
