// The function library. A library does not change once a graph refers to it: to alter a function,
// make a new library.
#pragma once

#include "core/graph/graph.h"
#include "core/graph/signature.h"

typedef struct GF_NAMED_FIELDS gf_function {
  const char *name;
  gf_argument *inputs, *outputs;
  int input_count, output_count;
  bool is_stateful;
  // Node i of the body is a Placeholder for input i. Null if the body could not be resolved, as
  // when it uses an op whose outputs the table cannot name; `problem` then says why.
  gf_graph *body;
  const char *problem;
  const gf_graph *unconnected;  // With a problem: the nodes that could be read, for their ops.
  gf_edge *results;             // One an output.
  gf_node_id *control_results;  // Nodes that run for their effects.
  int control_result_count;
  gf_bytes serialized;  // The FunctionDef as read. Clear it to have the body written instead.
  // If only the body has changed, the FunctionDef that gives the signature and the attributes.
  gf_bytes declaration;
} gf_function;

typedef struct GF_NAMED_FIELDS gf_library {
  GF_LIST(const gf_function *) functions;
  gf_strmap names;
  gf_bytes other_fields;  // Of the FunctionDefLibrary, serialized.
} gf_library;

gf_status gf_library_create(gf_arena *arena, gf_library **library);

// Borrows the function. A name that is there already keeps its first function.
gf_status gf_library_add(gf_library *library, const gf_function *function);

// A library of the same functions, to be changed before a graph refers to it.
gf_status gf_library_copy(gf_arena *arena, const gf_library *source, gf_library **copy);

// Gives one of its functions a body in which the arguments, results and control results have the
// ids and names that they had.
gf_status gf_library_replace_body(gf_library *library, const char *name, gf_graph *body);

// Null if there is none, or no library.
const gf_function *gf_library_find(const gf_library *library, const char *name);

// The function that an attribute refers to, with a usable body, or an error that says why not.
gf_status gf_library_resolve(const gf_library *library, const gf_function_ref *reference,
                             const gf_function **function);

// Refuses a call that passes or expects the wrong number of tensors.
gf_status gf_function_check_arity(const gf_function *function, int input_count, int output_count);

// Whether the node is a plain call: PartitionedCall, StatefulPartitionedCall, or an op that is
// the name of a function.
bool gf_node_callee(const gf_graph *graph, const gf_node *node, gf_function_ref *callee);

// The functions that the graph's nodes can reach, in library order; null for none. Keeps the
// whole library if a reached function has no body to look into.
gf_status gf_library_reachable(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_library **reachable);
