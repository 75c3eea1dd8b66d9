// Constant folding, shared by the transform, the optimizer and the runtime.
#pragma once

#include "core/graph/editor.h"
#include "core/passes/baked_sizes.h"

typedef struct GF_NAMED_FIELDS gf_folding_options {
  // If given, tensors whose values inference knows, such as a Shape's, are folded too, and
  // noted there.
  gf_baking *baking;
  // A result may be this many bytes larger than the constants that it is made from.
  int64_t allowed_growth;
  // Nodes to leave as they are; may be null.
  bool (*excludes)(const gf_node *node, const void *argument);
  const void *argument;
} gf_folding_options;

// Turns each node that depends only on constants into a Const of the same name, or points its
// consumers at new ones if it has several outputs, and removes what that leaves unused. Control
// inputs carry over, so frames and branches are kept. Feeds, stateful ops and nodes whose kernels
// refuse their inputs stay. Weights are not copied through an Identity or a Reshape.
gf_status gf_fold_constants(const gf_context *context, gf_editor *editor,
                            const gf_folding_options *options, int *folded_count);
