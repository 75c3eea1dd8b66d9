// Small steps that the rewrites of resources share.
#pragma once

#include "core/graph/signature.h"

// Adds a node called "BASE/ROLE", or something like it if that is taken.
gf_status gf_add_helper(gf_graph *graph, const char *base, const char *role, const char *op,
                        const gf_edge *inputs, int input_count, gf_node **node);

// The constant's elements are borrowed.
gf_status gf_add_helper_constant(gf_graph *graph, const char *base, const char *role,
                                 const gf_constant *value, gf_edge *edge);

// Gives the node another op, and only these attributes.
gf_status gf_node_become(gf_graph *graph, gf_node *node, const char *op, const gf_attr *attrs,
                         int count);

// Makes the node wait for one more.
gf_status gf_node_add_control(gf_graph *graph, gf_node *node, gf_node_id control);

// The tensor that an edge carries, looking back through identities.
gf_status gf_look_through_identities(const gf_context *context, const gf_graph *graph,
                                     gf_edge *edge);

// The op's second version if the handle is a resource, else the first.
#define GF_TABLE_OP(table, name) (gf_node_output_type((table), 0) == GF_RESOURCE ? name "V2" : name)
