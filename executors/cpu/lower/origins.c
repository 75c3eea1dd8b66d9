#include "executors/cpu/lower/origins.h"

#include "core/ops/array/array_params.h"

// Whether a Transpose moves only axes of size one.
static bool keeps_order(const gf_node_facts *transpose) {
  const gf_transpose_params *params = transpose->params;
  bool in_order = params != NULL;
  for (int i = 0, last = -1; in_order && i < params->rank; i++) {
    if (transpose->outputs[0].shape.dims[i] != 1) {
      in_order = params->perm[i] > last;
      last = params->perm[i];
    }
  }
  return in_order;
}

static gf_status survey(gf_arena *arena, const gf_graph *graph, const gf_interface *interface,
                        const gf_facts *facts, gf_origins *origins) {
  GF_NEW(origins->first_port, arena, graph->node_count);
  GF_NEW(origins->is_alias, arena, graph->node_count);
  GF_NEW(origins->has_effects, arena, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    origins->first_port[node->id] = origins->port_count;
    origins->port_count += facts->nodes[node->id].output_count;
    origins->is_alias[node->id] = gf_node_has(node, GF_OP_ALIAS);
    origins->has_effects[node->id] |= gf_node_has(node, GF_OP_STATEFUL);
    for (int k = 0; k < node->control_count; k++) {
      origins->has_effects[node->controls[k]] = true;
    }
    if (gf_node_is(node, "Transpose")) {
      GF_PUSH(arena, origins->transposes, node->id);
    }
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    origins->has_effects[interface->targets.items[i]] = true;
  }
  for (size_t i = 0; i < interface->outputs.count; i++) {
    const gf_edge edge = interface->outputs.items[i].edge;
    const int available = facts->nodes[edge.node].output_count;
    GF_REQUIRE(edge.port < available, "port %d of '%s' is in use, but it has %d outputs", edge.port,
               graph->nodes[edge.node]->name, available);
  }
  GF_NEW(origins->ports, arena, origins->port_count);
  return GF_OK;
}

static void trace(const gf_graph *graph, const gf_interface *interface, const gf_facts *facts,
                  gf_origins *origins) {
  gf_origin *ports = origins->ports;
  for (gf_node_id i = 0; i < facts->order.count; i++) {
    const gf_node *node = graph->nodes[facts->order.ids[i]];
    const bool alias = origins->is_alias[node->id];
    for (int k = 0; k < facts->nodes[node->id].output_count; k++) {
      ports[origins->first_port[node->id] + k] =
          (gf_origin){.edge = alias ? ports[gf_origin_port(origins, node->inputs[k])].edge
                                    : (gf_edge){node->id, k}};
    }
    for (int k = 0; !alias && !gf_node_has(node, GF_OP_SHAPE_ONLY) && k < node->input_count; k++) {
      ports[gf_origin_port(origins, node->inputs[k])].readers++;
    }
  }
  for (size_t i = 0; i < interface->outputs.count; i++) {
    ports[gf_origin_port(origins, interface->outputs.items[i].edge)].readers++;
  }
}

gf_status gf_trace_origins(gf_arena *arena, const gf_graph *graph, const gf_interface *interface,
                           const gf_facts *facts, gf_origins *origins) {
  bool stale = !origins->ports;
  GF_TRY(stale ? survey(arena, graph, interface, facts, origins) : GF_OK);
  for (size_t i = 0; i < origins->transposes.count; i++) {
    const gf_node_id id = origins->transposes.items[i];
    const bool alias = keeps_order(&facts->nodes[id]);
    stale |= alias != origins->is_alias[id];
    origins->is_alias[id] = alias;
  }
  if (stale) {
    trace(graph, interface, facts, origins);
  }
  return GF_OK;
}
