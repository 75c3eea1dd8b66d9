#include "core/resources/building.h"

gf_status gf_add_helper(gf_graph *graph, const char *base, const char *role, const char *op,
                        const gf_edge *inputs, int input_count, gf_node **node) {
  const char *wanted = gf_arena_printf(graph->arena, "%s/%s", base, role);
  const char *name = wanted ? gf_graph_fresh_name(graph, wanted) : NULL;
  GF_TRY_ALLOC(name);
  GF_TRY(gf_graph_add_node(graph, name, op, node));
  return gf_node_set_inputs(graph, *node, inputs, input_count);
}

gf_status gf_add_helper_constant(gf_graph *graph, const char *base, const char *role,
                                 const gf_constant *value, gf_edge *edge) {
  gf_node *node;
  GF_TRY(gf_add_helper(graph, base, role, "Const", NULL, 0, &node));
  *edge = (gf_edge){node->id, 0};
  return gf_node_make_constant(graph, node, value);
}

gf_status gf_node_become(gf_graph *graph, gf_node *node, const char *op, const gf_attr *attrs,
                         int count) {
  gf_node_set_op(node, op);
  node->attr_count = 0;
  node->other_fields = (gf_bytes){};
  return gf_node_set_attrs(graph, node, attrs, count);
}

gf_status gf_node_add_control(gf_graph *graph, gf_node *node, gf_node_id control) {
  gf_node_id *controls;
  GF_NEW(controls, graph->arena, node->control_count + 1);
  gf_copy(controls, node->controls, (size_t)node->control_count * sizeof *controls);
  controls[node->control_count++] = control;
  node->controls = controls;
  return GF_OK;
}

gf_status gf_look_through_identities(const gf_context *context, const gf_graph *graph,
                                     gf_edge *edge) {
  for (int64_t step = 0;; step++) {
    const gf_node *node = graph->nodes[edge->node];
    if (!(gf_node_is(node, "Identity") || gf_node_is(node, "IdentityN")) ||
        edge->port >= node->input_count) {
      return GF_OK;
    }
    *edge = node->inputs[edge->port];
    GF_TRY(gf_context_poll_every(context, step));
  }
}
