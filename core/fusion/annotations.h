// The types and shapes that TensorFlow 1's remote fusion records on nodes, one entry a port.
#pragma once

#include "core/ops/inference.h"

// Lets nodes share equal annotations, which are most of them. Initialise as
// {graph, {.arena = scratch}}.
typedef struct GF_NAMED_FIELDS gf_annotator {
  gf_graph *graph;
  gf_strmap index;
  GF_LIST(const void *) lists;
  gf_dtype *types;  // Room for one node's.
  gf_shape *shapes;
  int capacity;
} gf_annotator;

// Records the first `count` facts, unless a type is unknown.
gf_status gf_annotate_node(gf_annotator *annotator, gf_node *node, const gf_fact *facts, int count);

gf_status gf_annotate_graph(const gf_context *context, gf_graph *graph, const gf_facts *facts);

// What is recorded of a tensor; unknown where nothing is.
gf_fact gf_annotated_fact(const gf_graph *graph, gf_edge edge);

gf_status gf_clear_annotations(gf_graph *graph, gf_node *node);
