#include "core/formats/saved_model/serving_nodes.h"

#include "core/graph/function.h"
#include "core/graph/order.h"
#include "core/graph/prune.h"
#include "core/ops/control/resource.h"
#include "core/resources/uses.h"

typedef enum source { UNAVAILABLE, FROM_CONSTANTS, FROM_INPUTS } source;

static bool only_computes(const gf_graph *graph, const gf_node *node) {
  if (gf_node_has(node, GF_OP_VARIABLE) || gf_node_writes_resource(node)) {
    return false;
  }
  // Calls are other signatures or the saver, and TensorFlow builds gradients in a scope so named.
  return node->def && !gf_node_has(node, GF_OP_HOST_IO) && !gf_node_is(node, "NoOp") &&
         !gf_node_callee(graph, node, &(gf_function_ref){}) && !strstr(node->name, "gradients");
}

// A loop's back edge has no source yet, so only the loops that the signature needs are kept.
static source source_of(const gf_node *node, const source *sources) {
  source result = FROM_CONSTANTS;
  for (int i = 0; result && i < node->input_count + node->control_count; i++) {
    source other = sources[i < node->input_count ? node->inputs[i].node
                                                 : node->controls[i - node->input_count]];
    result = other ? GF_MAX(result, other) : UNAVAILABLE;
  }
  return result;
}

gf_status gf_add_serving_nodes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_saved_resource *variables, gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  bool *needed, has_signature = interface->outputs.count > 0;
  source *sources;
  gf_order order;
  GF_TRY(gf_graph_mark_needed(context, &scratch, graph, interface, &needed));
  GF_TRY(gf_graph_order(context, &scratch, graph, &order));
  GF_NEW(sources, &scratch, graph->node_count);
  for (gf_node_id i = 0; i < order.count; i++) {
    const gf_node *node = graph->nodes[order.ids[i]];
    source *found = &sources[node->id];
    if (gf_node_is_placeholder(node)) {
      *found = needed[node->id] || !has_signature ? FROM_INPUTS : UNAVAILABLE;
    } else if (gf_is_variable(node)) {
      *found = variables[node->id].keys[0] ? FROM_CONSTANTS : UNAVAILABLE;
    } else if (needed[node->id] || gf_node_makes_table(node)) {
      *found = source_of(node, sources) == FROM_CONSTANTS ? FROM_CONSTANTS : FROM_INPUTS;
    } else if (only_computes(graph, node)) {
      *found = source_of(node, sources);
      if (*found == FROM_INPUTS) {
        GF_PUSH(arena, interface->outputs, (gf_fetch){node->name, {node->id, 0}});
      }
    }
  }
  return GF_OK;
}
