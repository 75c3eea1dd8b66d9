// The region within a border: all that its outputs are computed from, back to its inputs.
#include "core/fusion/job.h"
#include "core/graph/edge_map.h"
#include "core/graph/signature.h"

enum { PATH_ENDS_SHOWN = 10 };

typedef struct GF_NAMED_FIELDS enclosure {
  gf_fusion_job *job;
  gf_edge_map border_inputs;  // Whether the region reads each.
  bool *is_graph_input;
  gf_node_id *link;  // By node: the next step of the path that the search in hand would show.
  gf_node_id *stack;
} enclosure;

// Follows the links from `start`. Returns "a -> b -> c", without the middle of a long path.
static gf_status format_path(const enclosure *e, gf_node_id start, bool reversed,
                             const char **text) {
  int count = 0;
  for (gf_node_id id = start; id != GF_NO_NODE; id = e->link[id]) {
    e->stack[count++] = id;
  }
  *text = "";
  for (int i = 0; i < count; i++) {
    const char *name = e->job->graph->nodes[e->stack[reversed ? count - 1 - i : i]]->name;
    if (i == PATH_ENDS_SHOWN && count > 2 * PATH_ENDS_SHOWN + 1) {
      name = "...";
      i = count - PATH_ENDS_SHOWN - 1;
    }
    GF_TRY_ALLOC(*text = gf_arena_printf(e->job->arena, "%s%s%s", *text, i ? " -> " : "", name));
  }
  return GF_OK;
}

static gf_status refuse_leak(const enclosure *e, const gf_node *input) {
  const char *path;
  GF_TRY(format_path(e, input->id, false, &path));
  return gf_blame(gf_invalid("the border does not enclose a region: this input of the graph "
                             "reaches a border output without passing a border input, by %s",
                             path),
                  input);
}

static gf_status reach(enclosure *e, gf_edge edge, gf_node_id reader, int *stack_size) {
  if (gf_edge_map_get(&e->border_inputs, edge) != GF_NOT_MAPPED) {
    return gf_edge_map_set(&e->border_inputs, edge, true);
  }
  if (!e->job->selected[edge.node]) {
    e->job->selected[edge.node] = true;
    e->link[edge.node] = reader;
    e->stack[(*stack_size)++] = edge.node;
  }
  return GF_OK;
}

static gf_status select_upstream(enclosure *e) {
  gf_fusion_job *job = e->job;
  int size = 0;
  for (size_t i = 0; i < job->border_outputs.count; i++) {
    GF_TRY(reach(e, job->border_outputs.items[i], GF_NO_NODE, &size));
  }
  GF_REQUIRE(size > 0,
             "the border does not enclose a region: it needs an output that is not one "
             "of its inputs");
  while (size > 0) {
    const gf_node *node = job->graph->nodes[e->stack[--size]];
    if (e->is_graph_input[node->id] || gf_node_is_placeholder(node)) {
      return refuse_leak(e, node);
    }
    for (int i = 0; i < node->input_count; i++) {
      GF_TRY(reach(e, node->inputs[i], node->id, &size));
    }
  }
  return GF_OK;
}

static gf_status refuse_cycle(const enclosure *e, gf_node_id border_input) {
  const char *path;
  GF_TRY(format_path(e, border_input, true, &path));
  return gf_blame(gf_invalid("the border's region would make a cycle: this border input is "
                             "computed from a node inside the region, by %s",
                             path),
                  e->job->graph->nodes[border_input]);
}

// Flags what depends on the region. Constants aside: the cluster gets copies of those.
static gf_status find_downstream(enclosure *e, gf_order order, bool *downstream) {
  gf_fusion_job *job = e->job;
  gf_carried *carried;
  GF_TRY(gf_find_carried(job->arena, job->graph, order, job->kept_out, NULL, &carried));
  for (gf_node_id i = 0; i < order.count; i++) {
    const gf_node *node = job->graph->nodes[order.ids[i]];
    downstream[node->id] = job->selected[node->id] && !gf_is_carried(carried, node->id);
    e->link[node->id] = GF_NO_NODE;
    for (int k = 0; !downstream[node->id] && k < node->input_count + node->control_count; k++) {
      gf_node_id producer = gf_node_incoming(node, k).node;
      if (downstream[producer]) {
        downstream[node->id] = true;
        e->link[node->id] = producer;
      }
    }
  }
  for (size_t i = 0; i < job->border_inputs.count; i++) {
    if (downstream[job->border_inputs.items[i].node]) {
      return refuse_cycle(e, job->border_inputs.items[i].node);
    }
  }
  return GF_OK;
}

// A node that depends on the region and that the region waits for, as an Assert does, is in it.
static void select_awaited(const enclosure *e, gf_order order, const bool *downstream) {
  gf_fusion_job *job = e->job;
  for (gf_node_id i = order.count - 1; i >= 0; i--) {
    const gf_node *node = job->graph->nodes[order.ids[i]];
    for (int k = 0; job->selected[node->id] && k < node->input_count + node->control_count; k++) {
      gf_node_id producer = gf_node_incoming(node, k).node;
      job->selected[producer] |= downstream[producer];
    }
  }
}

static gf_status check_ports(const gf_graph *graph, const char *role, const gf_edge_list *edges) {
  for (size_t i = 0; i < edges->count; i++) {
    const gf_node *node = graph->nodes[edges->items[i].node];
    if (node->def && edges->items[i].port >= gf_node_output_count(node)) {
      return gf_blame(gf_invalid("the %s is port %d, but the node has %d outputs", role,
                                 edges->items[i].port, gf_node_output_count(node)),
                      node);
    }
  }
  return GF_OK;
}

static gf_status drop_unread_inputs(const enclosure *e) {
  gf_edge_list *inputs = &e->job->border_inputs;
  size_t kept = 0;
  for (size_t i = 0; i < inputs->count; i++) {
    gf_edge edge = inputs->items[i];
    if (gf_edge_map_get(&e->border_inputs, edge)) {
      inputs->items[kept++] = edge;
    } else {
      GF_FUSION_WARN(e->job, "no border output is computed from the border input '%s:%d'",
                     e->job->graph->nodes[edge.node]->name, edge.port);
    }
  }
  inputs->count = kept;
  return GF_OK;
}

gf_status gf_select_enclosed(gf_fusion_job *job) {
  GF_TRY(check_ports(job->graph, "border input", &job->border_inputs));
  GF_TRY(check_ports(job->graph, "border output", &job->border_outputs));
  enclosure e = {.job = job, .border_inputs = {{.arena = job->arena}}};
  bool *downstream;
  GF_NEW(e.is_graph_input, job->arena, job->node_count);
  GF_NEW(e.link, job->arena, job->node_count);
  GF_NEW(e.stack, job->arena, job->node_count);
  GF_NEW(downstream, job->arena, job->node_count);
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    e.is_graph_input[job->interface.inputs.items[i].edge.node] = true;
  }
  for (size_t i = 0; i < job->border_inputs.count; i++) {
    GF_TRY(gf_edge_map_set(&e.border_inputs, job->border_inputs.items[i], false));
    job->kept_out[job->border_inputs.items[i].node] = true;
  }
  GF_TRY(select_upstream(&e));
  gf_order order;
  GF_TRY(gf_graph_order(job->context, job->arena, job->graph, &order));
  GF_TRY(find_downstream(&e, order, downstream));
  select_awaited(&e, order, downstream);
  return drop_unread_inputs(&e);
}
