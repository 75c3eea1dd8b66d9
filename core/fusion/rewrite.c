// Puts a fused node in the place of each outlined cluster.
#include "core/fusion/outline.h"
#include "core/fusion/ports.h"
#include "core/graph/function.h"
#include "core/graph/fused.h"

typedef struct GF_NAMED_FIELDS rewriter {
  gf_graph *graph;
  gf_arena *scratch;
  const gf_interface *interface;
  const gf_partition *partition;
  const gf_rewrite_options *options;
  gf_node_id old_count;
  gf_ports ports;
  int32_t *fused_port;   // By tensor: its port on the fused node, plus one.
  gf_node_id *fused;     // By cluster.
  int32_t *named_ports;  // By node: see note_named_nodes.
  int next_number;
} rewriter;

static int32_t cluster_of(const rewriter *r, gf_node_id node) {
  return node < r->old_count ? r->partition->cluster_of[node] : GF_NO_CLUSTER;
}

static gf_fused_port output_port(const rewriter *r, const gf_outline *outline, size_t index) {
  gf_fact fact = gf_border_fact(r->graph, &r->options->outline, outline->outputs.items[index]);
  return (gf_fused_port){.edge = outline->interface.outputs.items[index].edge,
                         .dtype = fact.dtype,
                         .shape = fact.shape};
}

// The format has outputs but no targets, so a constant that waits for them is one more output.
static gf_status add_completion_flag(const gf_outline *outline, gf_fused_port *port) {
  static const bool done = true;
  static const gf_constant value = {.dtype = GF_BOOL, .data = &done, .stored = 1};
  const char *name = gf_graph_fresh_name(outline->graph, "cluster_done");
  GF_TRY_ALLOC(name);
  gf_node *flag;
  GF_TRY(gf_graph_add_node(outline->graph, name, "Const", &flag));
  GF_TRY(gf_node_make_constant(outline->graph, flag, &value));
  *port = (gf_fused_port){.edge = {flag->id, 0}, .dtype = GF_BOOL, .shape = GF_SCALAR_SHAPE};
  return gf_node_set_controls(outline->graph, flag, outline->interface.targets.items,
                              (int)outline->interface.targets.count);
}

static gf_status describe_cluster(const rewriter *r, const gf_outline *outline, gf_fused *fused) {
  gf_arena *arena = r->graph->arena;
  bool has_targets = outline->interface.targets.count > 0;
  gf_fused_port *inputs;
  gf_fused_port *outputs;
  GF_NEW(inputs, arena, outline->inputs.count);
  GF_NEW(outputs, arena, outline->outputs.count + has_targets);
  for (size_t i = 0; i < outline->inputs.count; i++) {
    const gf_feed *feed = &outline->interface.inputs.items[i];
    inputs[i] = (gf_fused_port){.edge = feed->edge, .dtype = feed->dtype, .shape = feed->shape};
  }
  for (size_t i = 0; i < outline->outputs.count; i++) {
    outputs[i] = output_port(r, outline, i);
  }
  if (has_targets) {
    GF_TRY(add_completion_flag(outline, &outputs[outline->outputs.count]));
  }
  *fused = (gf_fused){.graph = outline->graph,
                      .inputs = inputs,
                      .outputs = outputs,
                      .input_count = (int)outline->inputs.count,
                      .output_count = (int)outline->outputs.count + has_targets};
  GF_TRY_ALLOC(fused->executor = gf_arena_text(arena, gf_bytes_of(r->options->executor)));
  return GF_OK;
}

static gf_status list_types(gf_arena *arena, const gf_fused_port *ports, int count,
                            gf_dtype **types) {
  GF_NEW(*types, arena, count);
  for (int i = 0; i < count; i++) {
    (*types)[i] = ports[i].dtype;
  }
  return GF_OK;
}

static const char *next_name(rewriter *r) {
  if (r->options->unnumbered && r->partition->cluster_count == 1) {
    return gf_graph_fresh_name(r->graph, r->options->node_name);
  }
  const char *name;
  do {
    name = gf_arena_printf(r->graph->arena, "%s/%d", r->options->node_name, r->next_number++);
  } while (name && gf_graph_find(r->graph, name));
  return name;
}

static gf_status add_fused_node(rewriter *r, const gf_outline *outline, gf_node_id *id) {
  gf_fused *fused;
  gf_dtype *input_types;
  gf_dtype *output_types;
  GF_NEW(fused, r->graph->arena, 1);
  GF_TRY(describe_cluster(r, outline, fused));
  GF_TRY(list_types(r->scratch, fused->inputs, fused->input_count, &input_types));
  GF_TRY(list_types(r->scratch, fused->outputs, fused->output_count, &output_types));
  const gf_attr attrs[] = {GF_TYPES_ATTR("Tinputs", input_types, fused->input_count),
                           GF_TYPES_ATTR("Toutputs", output_types, fused->output_count),
                           {.name = GF_FUSED_ATTR, .kind = GF_ATTR_FUSED, .fused = fused}};
  const char *name = next_name(r);
  GF_TRY_ALLOC(name);
  gf_node *node;
  GF_TRY(gf_graph_add_node(r->graph, name, GF_FUSED_OP, &node));
  GF_TRY(gf_node_set_attrs(r->graph, node, attrs, GF_COUNT_OF(attrs)));
  GF_TRY(gf_node_set_inputs(r->graph, node, outline->inputs.items, (int)outline->inputs.count));
  for (size_t i = 0; i < outline->outputs.count; i++) {
    r->fused_port[gf_port_index(&r->ports, outline->outputs.items[i])] = (int32_t)i + 1;
  }
  *id = node->id;
  return gf_node_set_controls(r->graph, node, outline->controls.items,
                              (int)outline->controls.count);
}

// Zero for a node that the interface does not name; else one more than the ports that it fetches.
static void note_named_nodes(rewriter *r) {
  const gf_interface *interface = r->interface;
  for (size_t i = 0; i < interface->inputs.count; i++) {
    r->named_ports[interface->inputs.items[i].edge.node] = 1;
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    r->named_ports[interface->targets.items[i]] = 1;
  }
  for (size_t i = 0; i < interface->outputs.count; i++) {
    gf_edge edge = interface->outputs.items[i].edge;
    r->named_ports[edge.node] = GF_MAX(r->named_ports[edge.node], edge.port + 2);
  }
}

static gf_status leave_stand_in(rewriter *r, gf_node *node) {
  gf_node_id fused = r->fused[cluster_of(r, node->id)];
  const gf_fused_port *ports = gf_node_fused(r->graph->nodes[fused])->outputs;
  int count = r->named_ports[node->id] - 1;
  gf_edge *inputs;
  gf_dtype *types;
  GF_NEW(inputs, r->scratch, count);
  GF_NEW(types, r->scratch, count);
  for (int port = count - 1; port >= 0; port--) {
    // A port of unknown type is no output, and nobody asked for it: it repeats the next one.
    int32_t fused_port = r->fused_port[gf_port_index(&r->ports, (gf_edge){node->id, port})];
    inputs[port] = fused_port ? (gf_edge){fused, fused_port - 1} : inputs[port + 1];
    types[port] = ports[inputs[port].port].dtype;
  }
  GF_TRY(gf_node_set_inputs(r->graph, node, inputs, count));
  GF_TRY(gf_node_set_controls(r->graph, node, &fused, count == 0));
  return gf_node_make_identity(r->graph, node, types, count);
}

// A constant goes if a cluster read it and nothing outside needs its value.
static gf_status remove_carried_constants(rewriter *r) {
  bool *released;
  bool *is_read;
  GF_NEW(released, r->scratch, r->old_count);
  GF_NEW(is_read, r->scratch, r->old_count);
  for (gf_node_id i = r->partition->order.count - 1; i >= 0; i--) {
    gf_node *node = r->graph->nodes[r->partition->order.ids[i]];
    bool goes = gf_is_carried(r->partition->carried, node->id) && released[node->id] &&
                !is_read[node->id] && !r->named_ports[node->id];
    bool leaves = goes || cluster_of(r, node->id) != GF_NO_CLUSTER;
    for (int k = 0; k < node->input_count + (leaves ? node->control_count : 0); k++) {
      (leaves ? released : is_read)[gf_node_incoming(node, k).node] = true;
    }
    if (goes) {
      gf_graph_remove(r->graph, node);
    }
  }
  return GF_OK;
}

// `last_waiter` holds, for each node, the last one plus one that was found to wait for it.
static gf_status map_controls(rewriter *r, gf_node *node, gf_node_id *last_waiter) {
  GF_LIST(gf_node_id) controls = {0};
  for (int i = 0; i < node->control_count; i++) {
    // Waiting for a constant that is gone means waiting for what it did.
    gf_node_id id = node->controls[i];
    const gf_carried *carried = &r->partition->carried[id];
    bool is_gone = gf_is_carried(r->partition->carried, id) && r->graph->nodes[id]->removed;
    for (int k = 0; k < (is_gone ? carried->wait_count : 1); k++) {
      gf_node_id control = is_gone ? carried->waits[k] : id;
      int32_t cluster = cluster_of(r, control);
      control = cluster == GF_NO_CLUSTER ? control : r->fused[cluster];
      if (last_waiter[control] != node->id + 1) {
        last_waiter[control] = node->id + 1;
        GF_PUSH(r->graph->arena, controls, control);
      }
    }
  }
  node->controls = controls.items;
  node->control_count = (int)controls.count;
  return GF_OK;
}

static void read_fused_nodes(const rewriter *r, gf_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    gf_edge *edge = &node->inputs[i];
    int32_t cluster = cluster_of(r, edge->node);
    if (cluster != GF_NO_CLUSTER) {
      *edge = (gf_edge){r->fused[cluster], r->fused_port[gf_port_index(&r->ports, *edge)] - 1};
    }
  }
}

static gf_status replace_members(const gf_context *context, rewriter *r) {
  gf_node_id *last_waiter;
  GF_NEW(last_waiter, r->scratch, r->graph->node_count);
  GF_TRY(remove_carried_constants(r));
  GF_FOR_EACH_NODE(node, r->graph) {
    GF_TRY(gf_context_poll_every(context, node->id));
    if (cluster_of(r, node->id) == GF_NO_CLUSTER) {
      read_fused_nodes(r, node);
      GF_TRY(map_controls(r, node, last_waiter));
    } else if (r->named_ports[node->id]) {
      GF_TRY(leave_stand_in(r, node));
    } else {
      gf_graph_remove(r->graph, node);
    }
  }
  return GF_OK;
}

// A cluster is written with a library of its own.
static gf_status keep_reachable_functions(const gf_context *context, gf_graph *graph) {
  const gf_library *reachable = NULL;
  GF_TRY(graph->library ? gf_library_reachable(context, graph->arena, graph, &reachable) : GF_OK);
  graph->library = reachable;
  return GF_OK;
}

gf_status gf_rewrite_clusters(const gf_context *context, gf_graph *graph,
                              const gf_interface *interface, const gf_partition *partition,
                              const gf_rewrite_options *options, gf_node_id *fused_nodes) {
  if (partition->cluster_count == 0) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  rewriter r = {.graph = graph,
                .scratch = &scratch,
                .interface = interface,
                .partition = partition,
                .options = options,
                .old_count = graph->node_count};
  gf_outline *outlines;
  GF_TRY(gf_outline_clusters(context, graph->arena, graph, interface, partition, &options->outline,
                             &outlines));
  GF_TRY(gf_number_ports(context, &scratch, graph, interface, options->outline.first_outputs,
                         options->outline.first_output_count, &r.ports));
  GF_NEW(r.fused_port, &scratch, r.ports.count);
  GF_NEW(r.fused, &scratch, partition->cluster_count);
  GF_NEW(r.named_ports, &scratch, r.old_count);
  if (interface) {
    note_named_nodes(&r);
  }
  for (int32_t cluster = 0; cluster < partition->cluster_count; cluster++) {
    GF_TRY(gf_context_poll_every(context, cluster));
    GF_TRY(keep_reachable_functions(context, outlines[cluster].graph));
    GF_TRY(add_fused_node(&r, &outlines[cluster], &r.fused[cluster]));
  }
  if (fused_nodes) {
    gf_copy(fused_nodes, r.fused, (size_t)partition->cluster_count * sizeof *r.fused);
  }
  return replace_members(context, &r);
}
