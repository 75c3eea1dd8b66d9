// From quantized graphs to integer programs, for every eight-bit back end. Two kinds of graph
// qualify: float graphs marked with FakeQuant nodes, and TensorFlow 1's eight-bit graphs.
#pragma once

#include "core/executor/executor.h"
#include "core/integer/program/program.h"

// Whether a graph has FakeQuant nodes.
bool gf_quant_has_marks(const gf_graph *graph);

// Says which nodes an integer program can hold, and why not the others; shapes may be partly
// unknown. Leaves each verdict's gain at zero. Any cluster of the nodes taken can be lowered, if it
// honours `with_consumers` and `border_note`.
gf_status gf_quant_assess(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                          const gf_interface *interface, const gf_facts *facts,
                          gf_verdict *verdicts);

typedef struct GF_NAMED_FIELDS gf_quant_lowered {
  const gf_qprogram *program;
  // The program's input i is the interface's input feeds[i]; feeds that only give shapes are left
  // out. Its outputs are the interface's, with these types and shapes.
  const int32_t *feeds;
  const gf_fact *outputs;
  const gf_node_id *op_nodes;  // For each op, the node that it was written for.
  int64_t macs;
} gf_quant_lowered;

// Lowers all that the outputs need, or names the first node that it cannot. The feeds' shapes must
// be concrete, and those flagged by gf_graph_mark_shape_values need their data. The graph need not
// be folded, and is better not. The result lives in the arena and borrows nothing.
gf_status gf_quant_lower(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         const gf_interface *interface, gf_quant_lowered *lowered);
