// Sizes of the inputs that a rewrite has built into a graph, which then holds for no others.
//
// A rewrite says which inferred facts it relies on. Inference is then repeated with fewer and fewer
// of the inputs' sizes known, and those that the facts cannot do without are recorded on the input
// nodes, in the attribute `_baked_shapes` (a shape for each port) and in a placeholder's `shape`.
#pragma once

#include "core/ops/inference.h"

typedef struct GF_NAMED_FIELDS gf_reliance {
  gf_edge tensor;
  uint32_t axes;  // Bit i: the size of axis i. The rank always counts.
  bool on_value;  // The elements that inference knows.
} gf_reliance;

typedef struct GF_NAMED_FIELDS gf_baking {
  const gf_context *context;
  gf_arena *arena;
  const gf_interface *interface;
  const gf_facts *facts;
  gf_graph *original;  // The graph that the facts describe.
  GF_LIST(gf_reliance) reliances;
} gf_baking;

// Call it before the graph is changed.
gf_status gf_baking_open(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         const gf_interface *interface, const gf_facts *facts, gf_baking *baking);

#define GF_ALL_AXES UINT32_MAX

gf_status gf_rely_on_shape(gf_baking *baking, gf_edge tensor, uint32_t axes);
gf_status gf_rely_on_value(gf_baking *baking, gf_edge tensor);

// Records the baked sizes in the rewritten graph.
gf_status gf_baking_close(gf_baking *baking, gf_graph *graph);

// The shape that each of the interface's inputs must have; unknown as far as it is free. An input
// in the middle of a graph has the sizes that follow from those baked in upstream.
gf_status gf_find_baked_shapes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_interface *interface, gf_shape **shapes);

// Refuses a shape that contradicts the baked one.
gf_status gf_check_baked_shape(const char *input, const gf_shape *baked, const gf_shape *given);

// Records that a tensor must have this shape. An unknown one records nothing.
gf_status gf_set_baked_shape(gf_graph *graph, gf_edge tensor, const gf_shape *shape);
