// Compares and hashes nodes' attributes, in any order, leaving out those that only annotate.
#pragma once

#include "core/graph/graph.h"

bool gf_nodes_have_same_attrs(const gf_node *a, const gf_node *b);

// Unless `in_full`, it reads only the first few elements of a tensor.
uint64_t gf_node_hash_attrs(const gf_node *node, bool in_full);
