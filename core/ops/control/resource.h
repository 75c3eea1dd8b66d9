// The ops on variables and lookup tables, which core/runtime runs itself. Each but those that make
// a handle takes one as its first input.
#pragma once

#include "core/ops/control/control.h"

typedef enum gf_resource_op {
  GF_NOT_ON_A_RESOURCE,

  // These make a handle.
  GF_VARIABLE_HANDLE,
  GF_STATIC_TABLE,
  GF_MUTABLE_TABLE,
  GF_DENSE_TABLE,

  // These only read.
  GF_VARIABLE_READ,
  GF_VARIABLE_GATHER,
  GF_VARIABLE_GATHER_ND,
  GF_VARIABLE_SHAPE,
  GF_VARIABLE_IS_SET,
  GF_VARIABLE_HINT,  // It does nothing.
  GF_TABLE_FIND,
  GF_TABLE_SIZE,
  GF_TABLE_EXPORT,

  // These write.
  GF_VARIABLE_ASSIGN,
  GF_VARIABLE_COMBINE,       // With a tensor of the same shape.
  GF_VARIABLE_SCATTER,       // By rows.
  GF_VARIABLE_CHANGE_PART,   // By indices or by a slice.
  GF_VARIABLE_SKIP_NUMBERS,  // It is the state of a random generator.
  GF_TABLE_IMPORT,
  GF_TABLE_INSERT,
  GF_TABLE_REMOVE,
} gf_resource_op;

// The end of an op's row.
#define GF_ON_RESOURCE(op) \
  GF_OP_RUNTIME | GF_OP_STATEFUL, .variant = GF_CONTROL_RESOURCE | (op) << GF_CONTROL_BITS

static inline gf_resource_op gf_resource_op_of(const gf_node *node) {
  return gf_control_role(node) == GF_CONTROL_RESOURCE
             ? (gf_resource_op)(node->def->variant >> GF_CONTROL_BITS)
             : GF_NOT_ON_A_RESOURCE;
}

static inline bool gf_node_makes_table(const gf_node *node) {
  return gf_resource_op_of(node) >= GF_STATIC_TABLE && gf_resource_op_of(node) <= GF_DENSE_TABLE;
}

static inline bool gf_node_makes_handle(const gf_node *node) {
  return gf_resource_op_of(node) == GF_VARIABLE_HANDLE || gf_node_makes_table(node);
}

static inline bool gf_node_writes_resource(const gf_node *node) {
  return gf_resource_op_of(node) >= GF_VARIABLE_ASSIGN;
}

struct gf_inference;

// The node that makes the handle of the node being inferred, if only identities lie between.
const gf_node *gf_infer_handle_maker(const struct gf_inference *inference);
