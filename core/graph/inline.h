// Replaces calls and fused nodes by their bodies, in place.
//
// A body's nodes are named "call/node". The call stays as an Identity, IdentityN or NoOp of its
// results, so its id, name, ports and control edges keep their meaning. Body nodes without inputs
// wait for the call's inputs where that matters, which keeps them in its frame and branch.
#pragma once

#include "core/graph/function.h"
#include "core/graph/fused.h"

// Inlines one function in the place of `call`, whose inputs from `first_input` on are its
// arguments. This also serves for the chosen branch of an If or a Case.
gf_status gf_inline_function(const gf_context *context, gf_graph *graph, gf_node *call,
                             const gf_function_ref *callee, int first_input);

typedef struct GF_NAMED_FIELDS gf_inline_options {
  bool calls;
  bool composites;  // See core/graph/composite.h.
  // Chooses the fused nodes to inline; null for none. Their nodes keep their own names where those
  // are free, and their functions join the graph's.
  bool (*takes_fused)(const gf_fused *fused, const void *argument);
  const void *argument;
  const bool *left_alone;  // One flag for each node that the graph starts with; may be null.
} gf_inline_options;

// Inlines until none is left, within the limits on nesting and nodes. The branches and bodies of
// If, Case and While are not calls. A call of a function whose body could not be resolved stays.
gf_status gf_inline_all(const gf_context *context, gf_graph *graph,
                        const gf_inline_options *options);

// A function as a graph of its own, with the caller's attributes filled in and the same node ids.
gf_status gf_instantiate_function(gf_arena *arena, const gf_graph *caller,
                                  const gf_function_ref *callee, const gf_function **function,
                                  gf_graph **body);
