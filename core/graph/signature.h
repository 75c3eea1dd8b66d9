// Parsed op signatures, and what they say about a node's ports and attributes.
#pragma once

#include "core/graph/graph.h"

typedef struct GF_NAMED_FIELDS gf_argument {
  const char *name;
  gf_dtype type;           // If fixed.
  const char *type_attr;   // Else the attribute with its type,
  const char *types_attr;  // or with its list of types.
  const char *count_attr;  // The attribute that repeats it, or null.
} gf_argument;

typedef struct GF_NAMED_FIELDS gf_signature {
  GF_LIST(gf_argument) inputs, outputs;
  GF_LIST(gf_attr) required;  // Their names and forms.
  GF_LIST(gf_attr) defaults;
} gf_signature;

gf_status gf_signature_parse(gf_arena *arena, const gf_op *op, gf_signature *signature);

// How many ports the argument spans on this node, and the type of one of them (unknown if the
// node lacks the attribute).
int gf_argument_width(const gf_node *node, const gf_argument *argument);
gf_dtype gf_argument_type(const gf_node *node, const gf_argument *argument, int index);

// The rest need a node whose op is in the table.

// The argument that a port belongs to, and the port's index within it; null past the last.
const gf_argument *gf_node_input_argument(const gf_node *node, int slot, int *index);
const gf_argument *gf_node_output_argument(const gf_node *node, int port, int *index);

int gf_node_output_count(const gf_node *node);
gf_dtype gf_node_input_type(const gf_node *node, int slot);
gf_dtype gf_node_output_type(const gf_node *node, int port);

// Whether inference reads the value of that input.
bool gf_node_reads_value(const gf_node *node, int slot);

// Checks the number of inputs, and that attributes are present and of the right form.
gf_status gf_node_check_signature(const gf_node *node);
