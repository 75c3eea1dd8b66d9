#include "core/graph/inline.h"
#include "core/passes/rewriting/usage.h"

static gf_status inline_functions(gf_pass_call *call) {
  gf_graph *graph = call->graph;
  if (!graph->library) {
    return GF_OK;
  }
  gf_usage *usage;
  bool *left_alone;
  GF_TRY(gf_graph_usage(call, &usage));
  GF_NEW(left_alone, call->scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    gf_function_ref callee;
    if (gf_node_callee(graph, node, &callee)) {
      const gf_function *function = gf_library_find(graph->library, callee.name);
      left_alone[node->id] =
          usage[node->id].fed || gf_attr_bool(node, "_noinline") || !function || !function->body;
    }
    left_alone[node->id] |= usage[node->id].fed;
  }
  GF_TRY(gf_inline_all(
      call->context, graph,
      &(gf_inline_options){.calls = true, .composites = true, .left_alone = left_alone}));
  return gf_prune_library(call);
}

GF_OPTIMIZERS(function,
              {"function",
               "Inlines calls and Grappler's fused ops, and drops the functions that nothing uses.",
               .run = inline_functions, .enters_functions = true});
