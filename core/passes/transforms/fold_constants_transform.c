#include "core/passes/rewriting/bypass.h"
#include "core/passes/rewriting/folding.h"

typedef struct GF_NAMED_FIELDS exclusions {
  gf_strmap ops, nodes;
} exclusions;

static bool is_excluded(const gf_node *node, const void *argument) {
  const exclusions *excluded = argument;
  return gf_parameter_set_has(&excluded->ops, node->op) ||
         gf_parameter_set_has(&excluded->nodes, node->name);
}

// A PlaceholderWithDefault that is not an input has its default, as Keras' learning phase does.
static gf_status take_defaults(gf_pass_call *call, const exclusions *excluded) {
  gf_usage *usage;
  bool *chosen;
  GF_TRY(gf_graph_usage(call, &usage));
  GF_NEW(chosen, call->scratch, call->graph->node_count);
  GF_FOR_EACH_NODE(node, call->graph) {
    if (gf_node_is(node, "PlaceholderWithDefault") && node->input_count == 1 &&
        !usage[node->id].fed && !is_excluded(node, excluded)) {
      gf_dtype type = gf_attr_type(node, "dtype");
      GF_TRY(gf_node_make_identity(call->graph, node, &type, 1));
      chosen[node->id] = true;
    }
  }
  return gf_bypass_nodes(call, chosen);
}

static gf_status fold_constants(gf_pass_call *call) {
  bool clear_output_shapes = true;
  exclusions excluded;
  GF_TRY(gf_parameter_bool(&call->parameters, "clear_output_shapes", &clear_output_shapes));
  GF_TRY(gf_parameter_set(call->scratch, &call->parameters, "exclude_op", &excluded.ops));
  GF_TRY(gf_parameter_set(call->scratch, &call->parameters, "exclude_node", &excluded.nodes));
  // Without any input, such nodes are likely to be the inputs.
  GF_TRY(call->interface->inputs.count > 0 ? take_defaults(call, &excluded) : GF_OK);
  GF_TRY(gf_fold_graph(call, (gf_folding_options){.excludes = is_excluded, .argument = &excluded}));
  GF_FOR_EACH_NODE(node, call->graph) {
    GF_TRY(clear_output_shapes ? gf_node_remove_attr(call->graph, node, "_output_shapes") : GF_OK);
  }
  return GF_OK;
}

GF_TRANSFORMS(fold_constants,
              {"fold_constants",
               "Computes what depends only on constants and known shapes, and drops dead branches.",
               "clear_output_shapes exclude_op exclude_node", .run = fold_constants});
