// Exact inference of one straight-line graph for one set of input shapes after another, at a small
// share of the cost of gf_graph_infer. Constants are inferred once. Nodes of one op, with the same
// attributes and the same facts about their inputs, as in a network's repeated layers, are inferred
// once for each set of shapes. Not thread-safe.
#pragma once

#include "core/ops/inference.h"

typedef struct gf_reinference gf_reinference;

// The graph has no control flow, calls or unknown ops, and all of it is needed. It must not change.
gf_status gf_reinference_create(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                gf_reinference **reinference);

// Gives what GF_INFER_EXACT would for an interface that feeds placeholders, but that the outputs of
// a node have values only if all of them are fully known. `*facts` is the same object each time,
// and holds until the next call. What its nodes point at lasts as long as `arena`.
gf_status gf_reinfer(const gf_context *context, gf_arena *arena, gf_reinference *reinference,
                     const gf_interface *interface, const gf_facts **facts);
