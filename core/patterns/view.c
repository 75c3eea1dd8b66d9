#include "core/patterns/view.h"

#include "core/graph/signature.h"
#include "core/ops/evaluator.h"

enum {
  MAX_ANCHORS = 16,
  FREE_ELEMENTS = 1 << 16,  // A value of this size is computed even from smaller ones.
};

typedef struct anchor_set {
  int count;
  gf_node_id ids[MAX_ANCHORS];
} anchor_set;

typedef struct GF_NAMED_FIELDS view_port {
  gf_edge source;
  bool is_constant;
  const anchor_set *anchors;  // Null for none.
} view_port;

typedef struct GF_NAMED_FIELDS gf_view_node {
  bool fed, usable, computed;
  int port_count;  // Zero unless the node is a constant or passes tensors through.
  view_port *ports;
  const gf_constant *value;
} view_node;

static view_port port_of(const gf_view *view, gf_edge edge) {
  if (edge.node < view->facts->node_count && edge.port >= 0 &&
      edge.port < view->nodes[edge.node].port_count) {
    return view->nodes[edge.node].ports[edge.port];
  }
  return (view_port){.source = edge};
}

static bool add_anchor(anchor_set *set, gf_node_id id) {
  for (int i = 0; i < set->count; i++) {
    if (set->ids[i] == id) {
      return true;
    }
  }
  if (set->count == MAX_ANCHORS) {
    return false;
  }
  set->ids[set->count++] = id;
  return true;
}

// Marks the port as a constant if these inputs all are, and gives it their anchors and the node's.
static gf_status join_constants(gf_view *view, const gf_node *node, const gf_edge *inputs,
                                int count, view_port *port) {
  anchor_set set;
  set.count = 0;
  bool constant = true;
  for (int i = 0; constant && i < count; i++) {
    view_port input = port_of(view, inputs[i]);
    constant = input.is_constant;
    for (int j = 0; constant && input.anchors && j < input.anchors->count; j++) {
      constant = add_anchor(&set, input.anchors->ids[j]);
    }
  }
  for (int i = 0; constant && i < node->control_count; i++) {
    constant = add_anchor(&set, node->controls[i]);
  }
  // One port of an IdentityN is dead whenever another is.
  port->is_constant = constant && (count == node->input_count || add_anchor(&set, node->id));
  if (port->is_constant && set.count > 0) {
    GF_TRY_ALLOC(port->anchors = gf_arena_copy(view->arena, &set, sizeof set));
  }
  return GF_OK;
}

static bool is_computable(const gf_view *view, const gf_node *node) {
  if (node->input_count == 0) {
    return gf_node_constant(node) != NULL;
  }
  for (int i = 0; i < node->input_count; i++) {
    if (!port_of(view, node->inputs[i]).is_constant) {
      return false;
    }
  }
  const gf_evaluator *evaluator = view->context->evaluator;
  return !gf_node_has(node, GF_OP_STATEFUL | GF_OP_RUNTIME | GF_OP_HOST_IO | GF_OP_VARIABLE) &&
         !gf_node_is(node, "PlaceholderWithDefault") && gf_node_output_count(node) == 1 &&
         evaluator && evaluator->supports(node);
}

static gf_status describe_node(gf_view *view, const gf_node *node) {
  view_node *entry = &view->nodes[node->id];
  if (entry->fed || !node->def) {
    return GF_OK;
  }
  gf_status checked = gf_node_check_signature(node);
  if (checked) {
    return gf_status_forgive(checked);
  }
  entry->usable = true;
  if (gf_view_is(view, node, "Identity|IdentityN|StopGradient|Snapshot|PreventGradient")) {
    GF_NEW(entry->ports, view->arena, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
      entry->ports[i].source = gf_view_source(view, node->inputs[i]);
      GF_TRY(join_constants(view, node, &node->inputs[i], 1, &entry->ports[i]));
    }
    entry->port_count = node->input_count;
  } else if (is_computable(view, node)) {
    GF_NEW(entry->ports, view->arena, 1);
    entry->ports->source = (gf_edge){node->id, 0};
    GF_TRY(join_constants(view, node, node->inputs, node->input_count, entry->ports));
    entry->port_count = 1;
    entry->value = gf_node_constant(node);
    entry->computed = entry->value != NULL;
  }
  return GF_OK;
}

gf_status gf_view_open(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                       const gf_interface *interface, const gf_facts *facts, gf_view **opened) {
  gf_view *view;
  GF_NEW(view, arena, 1);
  *view = (gf_view){.context = context, .arena = arena, .graph = graph, .facts = facts};
  GF_NEW(view->nodes, arena, facts->node_count);
  for (size_t i = 0; interface && i < interface->inputs.count; i++) {
    view->nodes[interface->inputs.items[i].edge.node].fed = true;
  }
  for (gf_node_id i = 0; i < facts->order.count; i++) {
    GF_TRY(gf_context_poll_every(context, i));
    GF_TRY(describe_node(view, graph->nodes[facts->order.ids[i]]));
  }
  *opened = view;
  return GF_OK;
}

gf_status gf_view_reopen(const gf_context *context, gf_arena *arena, const gf_view *original,
                         gf_view **opened) {
  GF_NEW(*opened, arena, 1);
  **opened = (gf_view){
      .context = context, .arena = arena, .graph = original->graph, .facts = original->facts};
  GF_TRY_ALLOC((*opened)->nodes =
                   gf_arena_copy(arena, original->nodes,
                                 (size_t)original->facts->node_count * sizeof(view_node)));
  return GF_OK;
}

gf_status gf_view_status(gf_view *view) {
  gf_status status = view->failure;
  view->failure = GF_OK;
  return status;
}

static void free_failure(void *view) {
  gf_status_free(gf_view_status(view));
}

bool gf_view_succeeds(gf_view *view, gf_status status) {
  if (status && !view->failure) {
    // Deferred first, since a refusal would run the release at once.
    gf_status_free(gf_arena_defer(view->arena, free_failure, view));
    view->failure = status;
    return false;
  }
  gf_status_free(status);
  return status == GF_OK;
}

bool gf_op_is_among(const char *op, const char *ops) {
  for (;; ops++) {
    const char *letter = op;
    for (; *letter && *letter == *ops; letter++) {
      ops++;
    }
    const char *matched = ops;
    while (*ops && *ops != '|' && *ops != '(') {
      ops++;
    }
    if (!*letter && ops == matched) {
      return true;
    }
    if (*ops != '|') {
      return false;
    }
  }
}

bool gf_view_is(const gf_view *view, const gf_node *node, const char *ops) {
  return node->id < view->facts->node_count && view->nodes[node->id].usable &&
         gf_op_is_among(node->def->name, ops);
}

gf_edge gf_view_source(const gf_view *view, gf_edge edge) {
  return port_of(view, edge).source;
}

const gf_node *gf_view_producer(const gf_view *view, gf_edge edge) {
  return view->graph->nodes[gf_view_source(view, edge).node];
}

bool gf_view_is_constant(const gf_view *view, gf_edge edge) {
  return port_of(view, edge).is_constant;
}

const gf_node_id *gf_view_anchors(const gf_view *view, gf_edge edge, int *count) {
  const anchor_set *anchors = port_of(view, edge).anchors;
  *count = anchors ? anchors->count : 0;
  return anchors ? anchors->ids : NULL;
}

static const gf_constant *computed_value(const gf_view *view, gf_edge edge) {
  return gf_view_is_constant(view, edge) ? view->nodes[gf_view_source(view, edge).node].value
                                         : NULL;
}

static bool is_affordable(const gf_view *view, const gf_node *node, const gf_shape *result) {
  int64_t stored = FREE_ELEMENTS, largest = gf_shape_elements(result);
  for (int i = 0; i < node->input_count; i++) {
    const gf_constant *input = computed_value(view, node->inputs[i]);
    if (!input) {
      return false;
    }
    stored = gf_saturating_add(stored, input->stored);
    largest = GF_MAX(largest, gf_shape_elements(&input->shape));
  }
  return gf_shape_is_known(result) && largest <= stored;
}

// The node's inputs have been computed. A node that cannot be keeps a null value.
static gf_status compute_node(gf_view *view, const gf_node *node) {
  const gf_fact *fact = gf_facts_at(view->facts, (gf_edge){node->id, 0});
  if (!is_affordable(view, node, &fact->shape)) {
    return GF_OK;
  }
  gf_constant *value;
  GF_NEW(value, view->arena, 1);
  *value = *computed_value(view, node->inputs[0]);
  if (fact->value && !fact->partial) {
    *value = gf_constant_of(fact->value);
  } else if (gf_node_has(node, GF_OP_ALIAS) && value->dtype == fact->dtype) {
    value->shape = fact->shape;
  } else {
    gf_tensor *tensors = gf_tensors_in_arena(view->arena, (size_t)node->input_count + 1);
    GF_TRY_ALLOC(tensors);
    for (int i = 0; i < node->input_count; i++) {
      GF_TRY(gf_constant_in_arena(view->arena, computed_value(view, node->inputs[i]),
                                  &tensors[i + 1]));
    }
    GF_TRY(view->context->evaluator->evaluate(view->context, node, tensors + 1, tensors));
    *value = gf_constant_of(tensors);
  }
  view->nodes[node->id].value = value;
  return GF_OK;
}

static gf_status compute(gf_view *view, gf_node_id root) {
  GF_LIST(gf_node_id) stack = {0};
  GF_PUSH(view->arena, stack, root);
  for (int64_t turn = 0; stack.count > 0; turn++) {
    GF_TRY(gf_context_poll_every(view->context, turn));
    const gf_node *node = view->graph->nodes[stack.items[stack.count - 1]];
    size_t height = stack.count;
    for (int i = 0; !view->nodes[node->id].computed && i < node->input_count; i++) {
      view_port input = port_of(view, node->inputs[i]);
      if (input.is_constant && !view->nodes[input.source.node].computed) {
        GF_PUSH(view->arena, stack, input.source.node);
      }
    }
    if (stack.count == height) {
      stack.count--;
      if (!view->nodes[node->id].computed) {
        view->nodes[node->id].computed = true;
        GF_TRY(gf_status_forgive(compute_node(view, node)));
      }
    }
  }
  return GF_OK;
}

const gf_constant *gf_view_constant(gf_view *view, gf_edge edge) {
  view_port port = port_of(view, edge);
  if (port.is_constant && !view->nodes[port.source.node].computed) {
    gf_view_succeeds(view, compute(view, port.source.node));
  }
  return computed_value(view, edge);
}

bool gf_view_scalar(gf_view *view, gf_edge edge, double *value) {
  if (gf_shape_elements(gf_view_shape(view, edge)) != 1) {
    return false;
  }
  const gf_constant *constant = gf_view_constant(view, edge);
  if (!constant || !gf_dtype_in(constant->dtype, GF_REAL_TYPES)) {
    return false;
  }
  *value = gf_constant_real(constant, 0);
  return true;
}
