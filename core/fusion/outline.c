#include "core/fusion/outline.h"

#include "core/executor/executor.h"
#include "core/fusion/ports.h"

// What an outer node or tensor is in the cluster in hand. It holds only if `cluster` says so.
typedef struct GF_NAMED_FIELDS mapping {
  int32_t cluster;  // Plus one.
  gf_node_id inner;
} mapping;

typedef struct GF_NAMED_FIELDS outliner {
  const gf_context *context;
  gf_arena *arena;
  const gf_graph *graph;
  const gf_partition *partition;
  const gf_outline_options *options;
  gf_ports ports;
  bool *leaves;           // By tensor: it is read outside its cluster, and not yet an output.
  bool *is_used;          // By node: its cluster needs it for another member or for an output.
  mapping *placeholders;  // By tensor.
  mapping *copies;        // By node.
  int32_t *awaited_by;    // By node: the last cluster, plus one, to wait for it.
  int32_t cluster;
  gf_outline *outline;
} outliner;

static bool is_member(const outliner *o, gf_node_id node) {
  return o->partition->cluster_of[node] == o->cluster;
}

gf_fact gf_border_fact(const gf_graph *graph, const gf_outline_options *options, gf_edge edge) {
  gf_fact fact = {.shape = GF_UNKNOWN_SHAPE};
  if (options->facts) {
    const gf_fact *known = gf_facts_at(options->facts, edge);
    fact.dtype = known->dtype;
    fact.shape = options->with_shapes ? known->shape : fact.shape;
  }
  fact.dtype = fact.dtype ? fact.dtype : gf_edge_type(graph, edge);
  return fact;
}

// The producer's name for its first port; for another, a name that neither graph has.
static const char *placeholder_name(outliner *o, gf_edge edge) {
  const char *producer = o->graph->nodes[edge.node]->name;
  if (edge.port == 0) {
    return producer;
  }
  const char *name = gf_arena_printf(o->arena, "%s/port_%d", producer, edge.port);
  for (int n = 1; name && (gf_graph_find(o->graph, name) || gf_graph_find(o->outline->graph, name));
       n++) {
    name = gf_arena_printf(o->arena, "%s/port_%d_%d", producer, edge.port, n);
  }
  return name;
}

static gf_status add_input(outliner *o, gf_edge edge) {
  mapping *known = &o->placeholders[gf_port_index(&o->ports, edge)];
  if (known->cluster == o->cluster + 1) {
    return GF_OK;
  }
  gf_outline *outline = o->outline;
  gf_fact fact = gf_border_fact(o->graph, o->options, edge);
  const char *name = placeholder_name(o, edge);
  GF_TRY_ALLOC(name);
  gf_node *node;
  GF_TRY(gf_graph_add_node(outline->graph, name, "Placeholder", &node));
  GF_TRY(gf_node_make_placeholder(outline->graph, node, fact.dtype, &fact.shape));
  const char *const *notes = o->options->border_notes;
  if (notes && edge.port == 0 && notes[edge.node]) {
    gf_attr note = GF_STRING_ATTR(GF_BORDER_NOTE_ATTR, notes[edge.node]);
    GF_TRY(gf_node_set_attr(outline->graph, node, note));
  }
  *known = (mapping){.cluster = o->cluster + 1, .inner = node->id};
  GF_PUSH(o->arena, outline->inputs, edge);
  GF_PUSH(o->arena, outline->interface.inputs,
          (gf_feed){.name = name,
                    .edge = {node->id, 0},
                    .dtype = fact.dtype,
                    .shape = fact.shape,
                    .data = NULL});
  return GF_OK;
}

static gf_status await_outside(outliner *o, gf_node_id node) {
  if (o->awaited_by[node] != o->cluster + 1) {
    o->awaited_by[node] = o->cluster + 1;
    GF_PUSH(o->arena, o->outline->controls, node);
  }
  return GF_OK;
}

static bool is_copied(const outliner *o, gf_node_id id) {
  return o->copies[id].cluster == o->cluster + 1;
}

// Turns outer control inputs into inner ones, and leaves the rest to the fused node. A constant is
// not copied just to be waited for: Keras hangs all of a model's weights on one NoOp.
static gf_status map_controls(outliner *o, gf_node *copy) {
  GF_LIST(gf_node_id) inner = {0};
  for (int i = 0; i < copy->control_count; i++) {
    gf_node_id id = copy->controls[i];
    const gf_carried *carried = &o->partition->carried[id];
    bool is_here = is_copied(o, id) && o->copies[id].inner < copy->id;
    bool is_absent = !is_here && gf_is_carried(o->partition->carried, id);
    for (int k = 0; k < (is_absent ? carried->wait_count : 1); k++) {
      gf_node_id control = is_absent ? carried->waits[k] : id;
      if (is_here || is_member(o, control)) {
        o->is_used[control] = true;
        GF_PUSH(o->arena, inner, o->copies[control].inner);
      } else {
        GF_TRY(await_outside(o, control));
      }
    }
  }
  copy->controls = inner.items;
  copy->control_count = (int)inner.count;
  return GF_OK;
}

static gf_status copy_node(outliner *o, gf_node_id id, gf_node **copy) {
  const gf_node *node = o->graph->nodes[id];
  GF_TRY(gf_graph_add_copy(o->outline->graph, node, node->name, copy));
  o->copies[id] = (mapping){.cluster = o->cluster + 1, .inner = (*copy)->id};
  return GF_OK;
}

// An Identity's copy reads its source directly, however long the chain between them.
static gf_node_id constant_operand(const outliner *o, const gf_node *node, int slot) {
  gf_node_id source = o->partition->carried[node->id].source;
  return source == node->id ? node->inputs[slot].node : source;
}

static gf_status copy_constant(outliner *o, const gf_node *node) {
  const gf_carried *carried = &o->partition->carried[node->id];
  gf_node *copy;
  GF_TRY(copy_node(o, node->id, &copy));
  for (int i = 0; i < node->input_count; i++) {
    copy->inputs[i].node = o->copies[constant_operand(o, node, i)].inner;
  }
  GF_TRY(gf_node_set_controls(o->outline->graph, copy, carried->waits, carried->wait_count));
  return map_controls(o, copy);
}

static gf_status copy_constant_with_operands(outliner *o, gf_node_id id) {
  gf_node_id stack[GF_MAX_CARRIED_SIZE] = {id};
  for (int depth = !is_copied(o, id); depth > 0;) {
    const gf_node *node = o->graph->nodes[stack[depth - 1]];
    int slot = 0;
    while (slot < node->input_count && is_copied(o, constant_operand(o, node, slot))) {
      slot++;
    }
    if (slot < node->input_count) {
      stack[depth++] = constant_operand(o, node, slot);
    } else {
      GF_TRY(copy_constant(o, node));
      depth--;
    }
  }
  return GF_OK;
}

static gf_status copy_member(outliner *o, const gf_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    gf_node_id producer = node->inputs[i].node;
    if (gf_is_carried(o->partition->carried, producer)) {
      GF_TRY(copy_constant_with_operands(o, producer));
    }
  }
  gf_node *copy;
  return copy_node(o, node->id, &copy);
}

static bool crosses_in(const outliner *o, gf_edge edge) {
  return !is_member(o, edge.node) && !gf_is_carried(o->partition->carried, edge.node);
}

// Comes after all the copying, since a back edge leads to a later node.
static gf_status wire_member(outliner *o, gf_node_id id) {
  gf_node *copy = o->outline->graph->nodes[o->copies[id].inner];
  for (int i = 0; i < copy->input_count; i++) {
    gf_edge *edge = &copy->inputs[i];
    if (crosses_in(o, *edge)) {
      *edge = (gf_edge){o->placeholders[gf_port_index(&o->ports, *edge)].inner, 0};
    } else {
      o->is_used[edge->node] = true;
      edge->node = o->copies[edge->node].inner;
    }
  }
  return map_controls(o, copy);
}

static gf_status add_output(outliner *o, gf_edge edge) {
  bool *leaves = &o->leaves[gf_port_index(&o->ports, edge)];
  if (!*leaves || !is_member(o, edge.node)) {
    return GF_OK;
  }
  *leaves = false;
  o->is_used[edge.node] = true;
  gf_fetch fetch = {gf_edge_name(o->arena, o->graph, edge),
                    {o->copies[edge.node].inner, edge.port}};
  GF_TRY_ALLOC(fetch.name);
  GF_PUSH(o->arena, o->outline->outputs, edge);
  GF_PUSH(o->arena, o->outline->interface.outputs, fetch);
  return GF_OK;
}

static gf_status add_inputs(outliner *o) {
  for (size_t i = 0; i < o->options->first_input_count; i++) {
    if (crosses_in(o, o->options->first_inputs[i])) {
      GF_TRY(add_input(o, o->options->first_inputs[i]));
    }
  }
  for (size_t m = 0; m < o->outline->members.count; m++) {
    const gf_node *node = o->graph->nodes[o->outline->members.items[m]];
    for (int i = 0; i < node->input_count; i++) {
      if (crosses_in(o, node->inputs[i])) {
        GF_TRY(add_input(o, node->inputs[i]));
      }
    }
  }
  return GF_OK;
}

static gf_status add_results(outliner *o) {
  for (size_t i = 0; i < o->options->first_output_count; i++) {
    GF_TRY(add_output(o, o->options->first_outputs[i]));
  }
  for (size_t m = 0; m < o->outline->members.count; m++) {
    gf_node_id id = o->outline->members.items[m];
    for (int32_t port = 0; port < gf_port_count(&o->ports, id); port++) {
      GF_TRY(add_output(o, (gf_edge){id, port}));
    }
    if (!o->is_used[id]) {
      GF_PUSH(o->arena, o->outline->interface.targets, o->copies[id].inner);
    }
  }
  return GF_OK;
}

static gf_status outline_cluster(outliner *o) {
  gf_outline *outline = o->outline;
  GF_TRY(gf_graph_create(o->arena, o->graph, &outline->graph));
  GF_TRY(add_inputs(o));
  for (size_t m = 0; m < outline->members.count; m++) {
    GF_TRY(gf_context_poll_every(o->context, (int64_t)m));
    GF_TRY(copy_member(o, o->graph->nodes[outline->members.items[m]]));
  }
  for (size_t m = 0; m < outline->members.count; m++) {
    GF_TRY(wire_member(o, outline->members.items[m]));
  }
  return add_results(o);
}

static gf_status find_leaving_tensors(outliner *o, gf_arena *scratch,
                                      const gf_interface *interface) {
  const int32_t *cluster_of = o->partition->cluster_of;
  GF_NEW(o->leaves, scratch, o->ports.count);
  GF_FOR_EACH_NODE(node, o->graph) {
    for (int i = 0; i < node->input_count; i++) {
      if (cluster_of[node->inputs[i].node] != cluster_of[node->id]) {
        o->leaves[gf_port_index(&o->ports, node->inputs[i])] = true;
      }
    }
  }
  int32_t *ports_done;
  GF_NEW(ports_done, scratch, o->graph->node_count);
  // A fetched node stays as an IdentityN, which needs the ports below the fetched one too.
  for (size_t i = 0; interface && i < interface->outputs.count; i++) {
    gf_edge fetched = interface->outputs.items[i].edge;
    if (fetched.port != GF_NO_PORT) {
      o->leaves[gf_port_index(&o->ports, fetched)] = true;
    }
    for (gf_edge edge = {fetched.node, ports_done[fetched.node]}; edge.port < fetched.port;
         edge.port++) {
      o->leaves[gf_port_index(&o->ports, edge)] |=
          gf_border_fact(o->graph, o->options, edge).dtype != GF_UNKNOWN_TYPE;
      ports_done[fetched.node]++;
    }
  }
  for (size_t i = 0; i < o->options->first_output_count; i++) {
    o->leaves[gf_port_index(&o->ports, o->options->first_outputs[i])] = true;
  }
  return GF_OK;
}

static gf_status list_members(const outliner *o, gf_outline *outlines) {
  gf_adjacency members;
  GF_TRY(gf_list_cluster_members(o->context, o->arena, o->partition, &members));
  for (int32_t cluster = 0; cluster < o->partition->cluster_count; cluster++) {
    outlines[cluster].members.items = members.items + members.starts[cluster];
    outlines[cluster].members.count = members.starts[cluster + 1] - members.starts[cluster];
    outlines[cluster].members.capacity = outlines[cluster].members.count;
  }
  return GF_OK;
}

gf_status gf_outline_clusters(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                              const gf_interface *interface, const gf_partition *partition,
                              const gf_outline_options *options, gf_outline **outlines) {
  GF_SCRATCH(scratch, context);
  outliner o = {.context = context,
                .arena = arena,
                .graph = graph,
                .partition = partition,
                .options = options};
  size_t first_count = options->first_input_count + options->first_output_count;
  gf_edge *firsts;
  GF_NEW(firsts, &scratch, first_count);
  gf_copy(firsts, options->first_inputs, options->first_input_count * sizeof *firsts);
  gf_copy(firsts + options->first_input_count, options->first_outputs,
          options->first_output_count * sizeof *firsts);
  GF_TRY(gf_number_ports(context, &scratch, graph, interface, firsts, first_count, &o.ports));
  GF_TRY(find_leaving_tensors(&o, &scratch, interface));
  GF_NEW(o.placeholders, &scratch, o.ports.count);
  GF_NEW(o.is_used, &scratch, graph->node_count);
  GF_NEW(o.copies, &scratch, graph->node_count);
  GF_NEW(o.awaited_by, &scratch, graph->node_count);
  GF_NEW(*outlines, arena, partition->cluster_count);
  GF_TRY(list_members(&o, *outlines));
  for (; o.cluster < partition->cluster_count; o.cluster++) {
    GF_TRY(gf_context_poll_every(context, o.cluster));
    o.outline = &(*outlines)[o.cluster];
    GF_TRY(outline_cluster(&o));
  }
  return GF_OK;
}
