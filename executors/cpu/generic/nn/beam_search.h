// CTC's prefix beam search over one sequence (Graves, 2012). The last class is the blank. Which
// prefixes survive depends on the order in which they are tried, and that is TensorFlow's.
#pragma once

#include "core/base/polling.h"

// A sequence of labels, as a node in the tree of all that have been in the beam.
typedef struct GF_NAMED_FIELDS gf_prefix {
  struct gf_prefix *parent, *first_child, *next_sibling;  // The empty prefix has no parent.
  int32_t label;
  // Log-probabilities of the alignments that end in a blank, in the label, and in either; after the
  // last step and before it. The total is minus infinity outside the beam.
  double blank, labelled, total;
  double former_blank, former_total;
} gf_prefix;

typedef struct GF_NAMED_FIELDS gf_beam {
  const gf_context *context;
  gf_arena *arena;
  int64_t width, classes;
  // The rest is set by gf_beam_start.
  GF_LIST(gf_prefix *) heap;    // The beam, with its least likely prefix on top.
  GF_LIST(gf_prefix *) ranked;  // The same, most likely first, once gf_beam_rank has run.
  gf_prefix **children;         // Of the prefix at hand, by label.
} gf_beam;

gf_status gf_beam_start(gf_beam *beam);

// Takes in one step's logits, which it overwrites.
gf_status gf_beam_step(gf_beam *beam, double *logits);

// Moves the prefixes from `heap` to `ranked`.
gf_status gf_beam_rank(gf_beam *beam);
