// A variable or a table as a run sees it. Its handle travels as a scalar tensor of type
// GF_RESOURCE that points at it. A kernel gets a handle only for an input that its op declares as
// `resource`, and may then look keys up with gf_table_of_handle and core/resources/table.h.
#pragma once

#include "core/graph/graph.h"
#include "core/resources/table.h"

typedef struct GF_NAMED_FIELDS gf_resource {
  const gf_node *maker;
  bool is_changed;
  gf_tensor value;  // A variable's; empty until it is assigned.
  gf_table table;   // Its first layer is `changes`.
  gf_table_layer changes;
  bool is_filled;  // A static table is, once and for all.
} gf_resource;

static inline gf_tensor gf_handle_of(gf_resource *resource) {
  return (gf_tensor){.dtype = GF_RESOURCE, .shape = GF_SCALAR_SHAPE, .data = resource};
}

// Refuses any other tensor, and a static table that nothing has filled.
gf_status gf_table_of_handle(const gf_tensor *handle, const gf_table **table);

// Runs an op that takes a handle, as its first input.
gf_status gf_run_resource_op(const gf_context *context, const gf_node *node,
                             const gf_tensor *inputs, gf_tensor *outputs);

// Its two halves.
gf_status gf_run_variable_op(const gf_context *context, const gf_node *node, gf_resource *variable,
                             const gf_tensor *inputs, gf_tensor *outputs);
gf_status gf_run_table_op(const gf_context *context, const gf_node *node, gf_resource *resource,
                          const gf_tensor *inputs, gf_tensor *outputs);
