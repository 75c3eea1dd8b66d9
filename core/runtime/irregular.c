#include "core/runtime/irregular.h"

#include "core/graph/signature.h"
#include "core/patterns/view.h"

static bool makes_lists(const gf_node *node, int port) {
  if (!gf_node_has(node, GF_OP_DATA_DEPENDENT)) {
    return false;
  }
  if (gf_op_is_among(node->op, "ParseExample|ParseExampleV2|ParseSequenceExampleV2")) {
    const gf_argument *argument = gf_node_output_argument(node, port, &(int){0});
    return argument && !strstr(argument->name, "dense_") && !strstr(argument->name, "_splits");
  }
  return port < 2 &&
         gf_op_is_among(node->op,
                        "SparseReshape|SparseFillEmptyRows|SparseCross|SparseCrossV2|"
                        "SparseCrossHashed|RaggedTensorToSparse|StringSplit|StringSplitV2");
}

static bool combines_segments(const gf_node *node) {
  return node->def && strstr(node->def->inputs, "segment_ids:");
}

// These give a row for each example again, or do enough work to pay for a plan.
static bool ends_lists(const gf_node *node) {
  return combines_segments(node) ||
         gf_op_is_among(node->op,
                        "SparseToDense|RaggedTensorToTensor|_EmbeddingBag|ScatterNd|Fill|"
                        "Bincount|DenseBincount|SparseBincount|RaggedBincount|SparseReduceSum|"
                        "SparseReduceMax|SparseTensorDenseAdd|SparseTensorDenseMatMul|MatMul|"
                        "BatchMatMul|BatchMatMulV2|BatchMatMulV3|Einsum|Conv2D|Conv3D|"
                        "DepthwiseConv2dNative");
}

gf_status gf_find_irregular_nodes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const gf_facts *facts, bool **irregular) {
  bool *passes_on;
  GF_NEW(*irregular, arena, graph->node_count);
  GF_NEW(passes_on, arena, graph->node_count);
  for (gf_node_id i = 0; i < facts->order.count; i++) {
    const gf_node *node = graph->nodes[facts->order.ids[i]];
    bool reads_lists = false;
    GF_TRY(gf_context_poll_every(context, i));
    for (int slot = 0; slot < node->input_count; slot++) {
      const gf_edge edge = node->inputs[slot];
      const gf_node *producer = graph->nodes[edge.node];
      const bool is_flags = edge.port == 2 && gf_node_is(producer, "SparseFillEmptyRows");
      reads_lists |= !is_flags && !gf_shape_is_known(&gf_facts_at(facts, edge)->shape) &&
                     (passes_on[edge.node] || makes_lists(producer, edge.port));
    }
    passes_on[node->id] = reads_lists && !ends_lists(node);
    (*irregular)[node->id] = passes_on[node->id] || (reads_lists && combines_segments(node));
  }
  return GF_OK;
}
