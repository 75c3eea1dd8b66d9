// Attention: softmax(scale * Q K', masked) V, for each head of each sequence. The scores of a few
// queries at a time stay in the first-level cache.
//
// The output's pixels are sequences times queries, and its channels are heads times V's width. Q, K
// and V are such matrices too unless their access is anywhere. The step's window is then all the
// keys of a sequence, so the layers that compute them can share its stage.
#pragma once

#include "core/tensor/loops.h"
#include "executors/cpu/steps/step.h"

// The step's inputs. The masks follow them.
enum { GF_QUERIES, GF_KEYS, GF_VALUES, GF_FIRST_MASK };

enum { GF_MAX_MASKS = 4, GF_DEEPEST_NEST = 6 };

// Where a run of indices lies in a dense tensor, as nested loops over that one tensor.
typedef struct GF_NAMED_FIELDS gf_nest {
  int count;
  gf_loop items[GF_DEEPEST_NEST];
} gf_nest;

// One matrix for each head of each sequence, in a dense tensor. A stride of zero repeats.
typedef struct GF_NAMED_FIELDS gf_head_layout {
  gf_nest heads;
  int64_t offset, row_stride, column_stride;
} gf_head_layout;

typedef struct GF_NAMED_FIELDS gf_attention_mask {
  // Of the scores and the mask. GF_MAP_COPY stands for a choice: a mask of bools keeps the scores
  // where it is `keeps_if`, and the others become `fill`.
  gf_map_op op;
  bool keeps_if;
  float fill;
} gf_attention_mask;

typedef struct GF_NAMED_FIELDS gf_attention {
  int64_t heads, queries, keys;  // Of one sequence.
  int64_t depth, width;          // Of one head: the columns of Q and K, and those of V.
  float scale;                   // Positive.
  gf_head_layout layouts[GF_FIRST_MASK + GF_MAX_MASKS];  // Of the inputs whose access is anywhere.
  gf_attention_mask masks[GF_MAX_MASKS];                 // In order.
  int early_masks;  // Those that come before the softmax. The others apply to its result.

  // Set when it is prepared.
  int64_t block_rows, score_stride, key_panel, value_panel;
} gf_attention;

// Its state is a gf_attention.
extern const gf_step_type gf_attention_step;

// Keeps only queries [first, first + count) of each sequence. The caller narrows the output, and Q
// if its access is the same pixels.
void gf_attention_keep_queries(gf_step *step, int64_t first, int64_t count);
