#include "core/graph/editor.h"

// Bounds the work of looking through a chain of Identity nodes for each of its readers.
enum { LONGEST_IDENTITY_CHAIN = 64 };

typedef struct GF_NAMED_FIELDS gf_editor_node {
  gf_use *first_use;
  int use_count;
  gf_use *inputs, *controls;  // This node's own edges, linked into their producers' lists.
  gf_node_id next_to_remove;
  bool pinned, fed, marked;
} record;

static record *record_of(const gf_editor *editor, gf_node_id node) {
  return &editor->nodes.items[node];
}

static void link_use(gf_editor *editor, gf_use *use, gf_node_id consumer, int slot, gf_edge edge) {
  record *producer = record_of(editor, edge.node);
  *use = (gf_use){.consumer = consumer,
                  .slot = slot,
                  .edge = edge,
                  .next = producer->first_use,
                  .previous = NULL};
  if (use->next) {
    use->next->previous = use;
  }
  producer->first_use = use;
  producer->use_count++;
}

static void unlink_uses(gf_editor *editor, gf_use *uses, int count) {
  for (int i = 0; i < count; i++) {
    gf_use *use = &uses[i];
    record *producer = record_of(editor, use->edge.node);
    *(use->previous ? &use->previous->next : &producer->first_use) = use->next;
    if (use->next) {
      use->next->previous = use->previous;
    }
    producer->use_count--;
  }
}

static void link_inputs(gf_editor *editor, const gf_node *node, gf_use *uses) {
  record_of(editor, node->id)->inputs = uses;
  for (int i = 0; i < node->input_count; i++) {
    link_use(editor, &uses[i], node->id, i, node->inputs[i]);
  }
}

static void link_controls(gf_editor *editor, const gf_node *node, gf_use *uses) {
  record_of(editor, node->id)->controls = uses;
  for (int i = 0; i < node->control_count; i++) {
    link_use(editor, &uses[i], node->id, GF_CONTROL_SLOT, (gf_edge){node->controls[i], GF_NO_PORT});
  }
}

gf_status gf_editor_adopt_new_nodes(gf_editor *editor) {
  gf_node_id first = (gf_node_id)editor->nodes.count;
  while (editor->nodes.count < (size_t)editor->graph->node_count) {
    GF_PUSH(editor->arena, editor->nodes, (record){});
  }
  for (gf_node_id id = first; id < editor->graph->node_count; id++) {
    const gf_node *node = editor->graph->nodes[id];
    gf_use *uses;
    GF_NEW(uses, editor->arena, node->input_count + node->control_count);
    link_inputs(editor, node, uses);
    link_controls(editor, node, uses + node->input_count);
  }
  return GF_OK;
}

gf_status gf_editor_open(const gf_context *context, gf_arena *arena, gf_graph *graph,
                         const gf_interface *interface, gf_editor *editor) {
  GF_TRY(gf_context_poll(context));
  *editor = (gf_editor){.graph = graph,
                        .arena = arena,
                        .nodes = {.capacity = (size_t)graph->node_count + graph->node_count / 8}};
  GF_NEW(editor->nodes.items, arena, editor->nodes.capacity);
  GF_TRY(gf_editor_adopt_new_nodes(editor));
  for (size_t i = 0; interface && i < interface->inputs.count; i++) {
    record *input = record_of(editor, interface->inputs.items[i].edge.node);
    input->pinned = input->fed = true;
  }
  for (size_t i = 0; interface && i < interface->outputs.count; i++) {
    gf_editor_pin(editor, interface->outputs.items[i].edge.node);
  }
  for (size_t i = 0; interface && i < interface->targets.count; i++) {
    gf_editor_pin(editor, interface->targets.items[i]);
  }
  return GF_OK;
}

const gf_use *gf_editor_uses(const gf_editor *editor, gf_node_id node) {
  return record_of(editor, node)->first_use;
}

int gf_editor_use_count(const gf_editor *editor, gf_node_id node) {
  return record_of(editor, node)->use_count;
}

gf_node *gf_editor_sole_consumer(const gf_editor *editor, gf_node_id node) {
  const record *producer = record_of(editor, node);
  if (producer->pinned || producer->use_count != 1 ||
      producer->first_use->slot == GF_CONTROL_SLOT) {
    return NULL;
  }
  return editor->graph->nodes[producer->first_use->consumer];
}

bool gf_editor_is_pinned(const gf_editor *editor, gf_node_id node) {
  return record_of(editor, node)->pinned;
}

bool gf_editor_is_fed(const gf_editor *editor, gf_node_id node) {
  return record_of(editor, node)->fed;
}

void gf_editor_pin(gf_editor *editor, gf_node_id node) {
  record_of(editor, node)->pinned = true;
}

const gf_constant *gf_editor_constant(const gf_editor *editor, gf_edge edge) {
  for (int hops = 0; hops < LONGEST_IDENTITY_CHAIN; hops++) {
    const gf_node *node = editor->graph->nodes[edge.node];
    if (edge.port != 0 || node->control_count > 0 || gf_editor_is_fed(editor, edge.node)) {
      return NULL;
    }
    if (!gf_node_is(node, "Identity") || node->input_count != 1) {
      return gf_node_constant(node);
    }
    edge = node->inputs[0];
  }
  return NULL;
}

gf_status gf_editor_add(gf_editor *editor, const char *name, const char *op, const gf_edge *inputs,
                        int input_count, gf_node **node) {
  GF_TRY_ALLOC(name = gf_graph_fresh_name(editor->graph, name));
  GF_TRY(gf_graph_add_node(editor->graph, name, op, node));
  GF_TRY(gf_node_set_inputs(editor->graph, *node, inputs, input_count));
  return gf_editor_adopt_new_nodes(editor);
}

gf_status gf_editor_make_constant(gf_editor *editor, gf_node *node, const gf_tensor *value) {
  gf_arena *arena = editor->graph->arena;
  GF_CLEANUP(gf_tensor_release) gf_tensor kept = gf_tensor_retain(value);
  GF_TRY(gf_tensor_own(arena->budget, &kept));
  GF_TRY(gf_arena_hold(arena, kept.owner));
  gf_constant constant = gf_constant_of(&kept);
  GF_TRY(gf_editor_set_inputs(editor, node, NULL, 0));
  return gf_node_make_constant(editor->graph, node, &constant);
}

gf_status gf_editor_add_constant(gf_editor *editor, const char *name, const gf_tensor *value,
                                 gf_node **node) {
  GF_TRY(gf_editor_add(editor, name, "Const", NULL, 0, node));
  return gf_editor_make_constant(editor, *node, value);
}

void gf_editor_set_input(gf_editor *editor, gf_node *node, int slot, gf_edge edge) {
  gf_use *use = &record_of(editor, node->id)->inputs[slot];
  unlink_uses(editor, use, 1);
  node->inputs[slot] = edge;
  link_use(editor, use, node->id, slot, edge);
}

gf_status gf_editor_set_inputs(gf_editor *editor, gf_node *node, const gf_edge *inputs, int count) {
  gf_use *uses;
  int old_count = node->input_count;
  GF_NEW(uses, editor->arena, count);
  GF_TRY(gf_node_set_inputs(editor->graph, node, inputs, count));
  unlink_uses(editor, record_of(editor, node->id)->inputs, old_count);
  link_inputs(editor, node, uses);
  return GF_OK;
}

// Gives the node the first `kept` of its control inputs, and then the added ones.
static gf_status extend_controls(gf_editor *editor, gf_node *node, int kept,
                                 const gf_node_id *added, int added_count) {
  gf_use *uses;
  gf_node_id *controls;
  GF_NEW(uses, editor->arena, kept + added_count);
  GF_NEW(controls, editor->graph->arena, kept + added_count);
  int count = 0;
  for (int i = 0; i < kept + added_count; i++) {
    gf_node_id control = i < kept ? node->controls[i] : added[i - kept];
    if (control != node->id && !record_of(editor, control)->marked) {
      record_of(editor, control)->marked = true;
      controls[count++] = control;
    }
  }
  for (int i = 0; i < count; i++) {
    record_of(editor, controls[i])->marked = false;
  }
  unlink_uses(editor, record_of(editor, node->id)->controls, node->control_count);
  node->controls = controls;
  node->control_count = count;
  link_controls(editor, node, uses);
  return GF_OK;
}

gf_status gf_editor_set_controls(gf_editor *editor, gf_node *node, const gf_node_id *controls,
                                 int count) {
  return extend_controls(editor, node, 0, controls, count);
}

gf_status gf_editor_add_controls(gf_editor *editor, gf_node *node, const gf_node_id *controls,
                                 int count) {
  return count == 0 ? GF_OK : extend_controls(editor, node, node->control_count, controls, count);
}

// Moves the uses of ports [first_port, first_port + count) in one sweep.
static void redirect_ports(gf_editor *editor, gf_node_id node, int first_port,
                           const gf_edge *values, int count) {
  for (gf_use *use = record_of(editor, node)->first_use, *next; use; use = next) {
    next = use->next;
    int index = use->edge.port - first_port;
    if (use->slot != GF_CONTROL_SLOT && index >= 0 && index < count &&
        use->consumer != values[index].node) {
      gf_editor_set_input(editor, editor->graph->nodes[use->consumer], use->slot, values[index]);
    }
  }
}

void gf_editor_redirect(gf_editor *editor, gf_edge from, gf_edge to) {
  redirect_ports(editor, from.node, from.port, &to, 1);
}

gf_status gf_editor_replace(gf_editor *editor, gf_node *node, const gf_edge *values,
                            const gf_dtype *types, int count) {
  GF_CLEANUP(gf_arena_free) gf_arena scratch = {.budget = editor->arena->budget};
  // Either array may be the node's own, which is about to change.
  const gf_edge *old_inputs = node->inputs;
  int old_count = node->input_count;
  GF_TRY_ALLOC(values = gf_arena_copy(&scratch, values, (size_t)count * sizeof *values));
  if (node->control_count == 0) {
    redirect_ports(editor, node->id, 0, values, count);
  }
  if (gf_editor_use_count(editor, node->id) == 0 && !gf_editor_is_pinned(editor, node->id)) {
    gf_editor_remove_unused(editor, node->id);
    return GF_OK;
  }
  GF_TRY(gf_editor_set_inputs(editor, node, values, count));
  GF_TRY(gf_node_make_identity(editor->graph, node, types, count));
  for (int i = 0; i < old_count; i++) {
    gf_editor_remove_unused(editor, old_inputs[i].node);
  }
  return GF_OK;
}

// The nodes waiting for removal are chained through their records, so this cannot fail.
static void queue_if_unused(gf_editor *editor, gf_node_id id, gf_node_id *queue) {
  record *entry = record_of(editor, id);
  const gf_node *node = editor->graph->nodes[id];
  if (entry->use_count == 0 && !entry->pinned && !entry->marked && !node->removed &&
      !gf_node_is_placeholder(node)) {
    entry->marked = true;
    entry->next_to_remove = *queue;
    *queue = id;
  }
}

void gf_editor_remove_unused(gf_editor *editor, gf_node_id node) {
  gf_node_id queue = GF_NO_NODE;
  queue_if_unused(editor, node, &queue);
  while (queue != GF_NO_NODE) {
    gf_node *unused = editor->graph->nodes[queue];
    record *entry = record_of(editor, queue);
    queue = entry->next_to_remove;
    unlink_uses(editor, entry->inputs, unused->input_count);
    unlink_uses(editor, entry->controls, unused->control_count);
    for (int i = 0; i < unused->input_count; i++) {
      queue_if_unused(editor, unused->inputs[i].node, &queue);
    }
    for (int i = 0; i < unused->control_count; i++) {
      queue_if_unused(editor, unused->controls[i], &queue);
    }
    gf_graph_remove(editor->graph, unused);
  }
}
