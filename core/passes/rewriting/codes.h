// Writes the nodes of TensorFlow 1's eight-bit graphs, for the transforms that make them.
#pragma once

#include "core/graph/editor.h"
#include "core/integer/program/ranges.h"

// A quantized tensor, and the two scalars that give its range.
typedef struct GF_NAMED_FIELDS gf_codes {
  gf_edge values, min, max;
} gf_codes;

static inline gf_codes gf_codes_of(const gf_node *node) {
  return (gf_codes){.values = {node->id, 0}, .min = {node->id, 1}, .max = {node->id, 2}};
}

typedef struct GF_NAMED_FIELDS gf_codes_writer {
  gf_editor *editor;
  bool has_frames;  // New constants must then be tied to the frame of their reader.
} gf_codes_writer;

gf_codes_writer gf_codes_writer_for(gf_editor *editor);

// Adds a node on the owner's device, named as the owner followed by `suffix`.
gf_status gf_codes_add_node(const gf_codes_writer *writer, const gf_node *owner, const char *suffix,
                            const char *op, const gf_edge *inputs, int input_count, gf_node **node);

// Likewise a Const, to be read together with an output of `beside`, which may be GF_NO_NODE.
gf_status gf_codes_add_constant(const gf_codes_writer *writer, const gf_node *owner,
                                const char *suffix, const gf_tensor *value, gf_node_id beside,
                                gf_edge *constant);

// Likewise two, whose suffixes go on with "min" and "max".
gf_status gf_codes_add_range(const gf_codes_writer *writer, const gf_node *owner,
                             const char *suffix, gf_qrange range, gf_node_id beside,
                             gf_codes *codes);

// The node keeps its name, device and control inputs.
gf_status gf_codes_become_dequantize(const gf_codes_writer *writer, gf_node *node, gf_codes codes);
