#include "core/graph/regions.h"

#include "core/graph/predicates.h"

gf_flow_role gf_node_flow_role(const gf_node *node) {
  static const struct {
    const char *op;
    gf_flow_role role;
  } roles[] = {
      {"Switch", GF_FLOW_SWITCH},      {"_SwitchN", GF_FLOW_SWITCH},
      {"Merge", GF_FLOW_MERGE},        {"Enter", GF_FLOW_ENTER},
      {"Exit", GF_FLOW_EXIT},          {"NextIteration", GF_FLOW_NEXT_ITERATION},
      {"LoopCond", GF_FLOW_LOOP_COND}, {"ControlTrigger", GF_FLOW_TRIGGER},
  };
  const char *op = node->op;
  if (op[0] == 'R' && op[1] == 'e' && op[2] == 'f') {
    op += 3;
  }
  for (size_t i = 0; i < GF_COUNT_OF(roles); i++) {
    if (op[0] == roles[i].op[0] && gf_streq(op, roles[i].op)) {
      return roles[i].role;
    }
  }
  return GF_FLOW_NONE;
}

typedef struct GF_NAMED_FIELDS analysis {
  const gf_context *context;
  gf_arena *arena, *scratch;
  const gf_graph *graph;
  gf_regions *regions;
  gf_strmap frame_ids;  // By name.
  bool *fed;
  gf_edge *origins;  // The tensor that an Identity passes on.
  // By frame: its loop variables may not all go round together, so nothing is assumed of them.
  bool *irregular;
  int64_t branch_count;
} analysis;

static int32_t outgoing_frame(const gf_regions *regions, gf_node_id node) {
  int32_t frame = regions->nodes[node].frame;
  return regions->roles[node] == GF_FLOW_EXIT ? regions->frames.items[frame].parent : frame;
}

gf_region gf_edge_region(const gf_regions *regions, gf_edge edge) {
  if (!regions->has_control_flow) {
    return (gf_region){.frame = GF_ROOT_FRAME, .predicate = GF_ALWAYS};
  }
  int32_t predicate = regions->outgoing[edge.node];
  if (regions->roles[edge.node] == GF_FLOW_SWITCH) {
    int32_t arity = regions->predicates->list.items[predicate].condition.arity;
    predicate = edge.port == GF_NO_PORT ? regions->nodes[edge.node].predicate
                                        : predicate + GF_MIN(edge.port, arity - 1);
  }
  return (gf_region){.frame = outgoing_frame(regions, edge.node), .predicate = predicate};
}

bool gf_predicate_implies(const gf_regions *regions, int32_t inner, int32_t outer) {
  return inner == outer || gf_predicates_imply(regions->predicates, inner, outer);
}

int gf_predicate_depth(const gf_regions *regions, int32_t predicate) {
  return predicate == GF_ALWAYS ? 0 : regions->predicates->list.items[predicate].depth;
}

static bool closes_loop(const gf_regions *regions, const gf_node *node, gf_edge edge) {
  return regions->roles[node->id] == GF_FLOW_MERGE && edge.port != GF_NO_PORT &&
         regions->roles[edge.node] == GF_FLOW_NEXT_ITERATION;
}

static gf_status require_frame(const analysis *a, gf_node_id producer, int32_t frame) {
  const gf_frame *frames = a->regions->frames.items;
  int32_t found = outgoing_frame(a->regions, producer);
  GF_REQUIRE(found == frame,
             "input '%s' is in frame '%s', but another is in frame '%s'; a tensor gets into a "
             "loop only through Enter, and out only through Exit",
             a->graph->nodes[producer]->name, frames[found].name, frames[frame].name);
  return GF_OK;
}

// Frames are told apart by their parent too: a function with a loop may be inlined at two depths.
static gf_status enter_frame(analysis *a, const gf_node *node, int32_t *frame) {
  gf_regions *regions = a->regions;
  const char *name = gf_attr_string(node, "frame_name");
  const char *key = gf_arena_printf(a->scratch, "%d/%s", *frame, name);
  GF_TRY_ALLOC(key);
  int64_t *id = gf_strmap_entry(&a->frame_ids, gf_bytes_of(key));
  GF_TRY_ALLOC(id);
  if (*id == GF_NOT_MAPPED) {
    gf_frame entered = {
        .name = name, .parent = *frame, .depth = regions->frames.items[*frame].depth + 1};
    GF_TRY(gf_check_nesting(a->context, entered.depth, "loops"));
    *id = (int64_t)regions->frames.count;
    GF_PUSH(a->arena, regions->frames, entered);
  }
  *frame = (int32_t)*id;
  return GF_OK;
}

static gf_status place_in_frame(analysis *a, const gf_node *node) {
  gf_regions *regions = a->regions;
  int32_t frame = -1;
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    gf_edge edge = gf_node_incoming(node, i);
    if (!closes_loop(regions, node, edge)) {
      frame = frame < 0 ? outgoing_frame(regions, edge.node) : frame;
      GF_TRY(require_frame(a, edge.node, frame));
    }
  }
  frame = GF_MAX(frame, GF_ROOT_FRAME);
  gf_flow_role role = regions->roles[node->id];
  if (role == GF_FLOW_ENTER) {
    GF_TRY(enter_frame(a, node, &frame));
  }
  GF_REQUIRE(frame != GF_ROOT_FRAME || (role != GF_FLOW_EXIT && role != GF_FLOW_NEXT_ITERATION),
             "it is outside any loop: no Enter leads to it");
  GF_REQUIRE(role != GF_FLOW_SWITCH || node->input_count == 2, "takes 2 inputs, not %d",
             node->input_count);
  regions->nodes[node->id].frame = frame;
  return GF_OK;
}

static gf_status find_frames(analysis *a) {
  gf_regions *regions = a->regions;
  for (gf_node_id i = 0; i < regions->order.count; i++) {
    const gf_node *node = a->graph->nodes[regions->order.ids[i]];
    GF_TRY(gf_context_poll_every(a->context, i));
    GF_TRY(gf_blame(place_in_frame(a, node), node));
  }
  GF_FOR_EACH_NODE(node, a->graph) {
    for (int i = 0; i < node->input_count; i++) {
      if (closes_loop(regions, node, node->inputs[i])) {
        int32_t frame = regions->nodes[node->id].frame;
        GF_TRY(gf_blame(require_frame(a, node->inputs[i].node, frame), node));
      }
    }
  }
  return GF_OK;
}

static gf_status derive(analysis *a, int32_t parent, gf_condition_kind kind, int32_t subject,
                        int32_t *id) {
  gf_condition condition = {.parent = parent, .kind = kind, .subject = {subject, 0}, .arity = 0};
  return gf_predicates_intern(a->regions->predicates, condition, id);
}

static gf_predicate *predicate_of(const analysis *a, gf_edge edge) {
  return &a->regions->predicates->list.items[gf_edge_region(a->regions, edge).predicate];
}

// A Merge of an Enter and a NextIteration. All such of one loop are taken to share a predicate,
// which loops_are_regular checks afterwards.
static bool is_loop_variable(const analysis *a, const gf_node *merge, gf_edge *entry,
                             gf_edge *back) {
  if (merge->input_count != 2 || a->irregular[a->regions->nodes[merge->id].frame]) {
    return false;
  }
  int back_slot = closes_loop(a->regions, merge, merge->inputs[1]);
  *entry = merge->inputs[!back_slot];
  *back = merge->inputs[back_slot];
  return closes_loop(a->regions, merge, *back) && a->regions->roles[entry->node] == GF_FLOW_ENTER &&
         predicate_of(a, *entry)->condition.kind == GF_CONDITION_FIRST;
}

// Whether the Merge reads every branch of one choice, each once.
static gf_status joins_branches(analysis *a, const gf_node *merge, bool *joins) {
  *joins = false;
  bool *seen;
  GF_NEW(seen, a->scratch, merge->input_count);
  int32_t first = -1;
  for (int i = 0; i < merge->input_count; i++) {
    if (closes_loop(a->regions, merge, merge->inputs[i])) {
      return GF_OK;
    }
    const gf_predicate *branch = predicate_of(a, merge->inputs[i]);
    first = i == 0 ? branch->first : first;
    int32_t port = gf_edge_region(a->regions, merge->inputs[i]).predicate - first;
    if (branch->first != first || branch->condition.arity != merge->input_count || seen[port]) {
      return GF_OK;
    }
    seen[port] = true;
  }
  *joins = merge->input_count > 0;
  return GF_OK;
}

static gf_status merge_predicate(analysis *a, const gf_node *node, int32_t *id) {
  gf_edge entry;
  gf_edge back;
  if (is_loop_variable(a, node, &entry, &back)) {
    int32_t frame = a->regions->nodes[node->id].frame;
    return derive(a, predicate_of(a, entry)->condition.parent, GF_CONDITION_TURN, frame, id);
  }
  bool joins;
  GF_TRY(joins_branches(a, node, &joins));
  if (joins) {
    *id = predicate_of(a, node->inputs[0])->condition.parent;
    return GF_OK;
  }
  return derive(a, GF_ALWAYS, GF_CONDITION_OPAQUE, node->id, id);
}

// A loop that was entered is left, if its Exit waits for nothing but the end of the loop.
static gf_status exit_predicate(analysis *a, gf_region inside, int32_t *id) {
  gf_predicate *all = a->regions->predicates->list.items;
  const gf_condition *last = &all[inside.predicate].condition;
  gf_predicate *turn = &all[last->parent];
  if (last->kind == GF_CONDITION_BRANCH && last->arity == 2 &&
      turn->condition.kind == GF_CONDITION_TURN && turn->condition.subject.node == inside.frame &&
      (!turn->ends || turn->ends == inside.predicate)) {
    turn->ends = inside.predicate;
    *id = turn->condition.parent;
    return GF_OK;
  }
  gf_condition left = {.parent = GF_ALWAYS,
                       .kind = GF_CONDITION_LEFT,
                       .subject = {inside.predicate, inside.frame},
                       .arity = 0};
  return gf_predicates_intern(a->regions->predicates, left, id);
}

static gf_edge origin_of(const analysis *a, gf_edge edge) {
  return a->origins[edge.node].node == GF_NO_NODE ? edge : a->origins[edge.node];
}

static gf_status switch_predicates(analysis *a, const gf_node *node, int32_t alive, int32_t *id) {
  int64_t arity = gf_node_is(node, "_SwitchN") ? GF_MAX(gf_attr_int(node, "num_outs"), 1) : 2;
  a->branch_count = gf_saturating_add(a->branch_count, arity);
  GF_TRY(gf_check_port_count(a->context, a->branch_count));
  gf_condition branch = {.parent = alive,
                         .kind = GF_CONDITION_BRANCH,
                         .subject = origin_of(a, node->inputs[1]),
                         .arity = (int32_t)arity};
  return gf_predicates_intern(a->regions->predicates, branch, id);
}

static gf_status own_predicate(analysis *a, const gf_node *node, int32_t *id) {
  gf_flow_role role = a->regions->roles[node->id];
  if (role == GF_FLOW_MERGE) {
    return merge_predicate(a, node, id);
  }
  if (role == GF_FLOW_TRIGGER) {
    return derive(a, GF_ALWAYS, GF_CONDITION_OPAQUE, node->id, id);
  }
  *id = GF_ALWAYS;
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    int32_t input = gf_edge_region(a->regions, gf_node_incoming(node, i)).predicate;
    GF_TRY(gf_predicates_and(a->regions->predicates, id, input));
  }
  if (role == GF_FLOW_ENTER && !gf_attr_bool(node, "is_constant")) {
    return derive(a, *id, GF_CONDITION_FIRST, a->regions->nodes[node->id].frame, id);
  }
  return GF_OK;
}

static gf_status assign_predicates(analysis *a, const gf_node *node) {
  gf_region *region = &a->regions->nodes[node->id];
  int32_t *outgoing = &a->regions->outgoing[node->id];
  bool passes_on = gf_node_is(node, "Identity") && node->input_count == 1 && !a->fed[node->id];
  a->origins[node->id] = passes_on ? origin_of(a, node->inputs[0]) : GF_NO_EDGE;
  GF_TRY(own_predicate(a, node, &region->predicate));
  *outgoing = region->predicate;
  gf_flow_role role = a->regions->roles[node->id];
  if (role == GF_FLOW_SWITCH) {
    // A fed port may be alive together with the other one.
    int32_t alive = region->predicate;
    if (a->fed[node->id]) {
      GF_TRY(derive(a, GF_ALWAYS, GF_CONDITION_OPAQUE, node->id, &alive));
    }
    return switch_predicates(a, node, alive, outgoing);
  }
  if (role == GF_FLOW_EXIT) {
    GF_TRY(exit_predicate(a, *region, outgoing));
  }
  if (a->fed[node->id] && *outgoing != GF_ALWAYS) {
    return derive(a, GF_ALWAYS, GF_CONDITION_OPAQUE, node->id, outgoing);
  }
  return GF_OK;
}

// Checks what was assumed of each loop, and flags those of which it is not true.
static bool loops_are_regular(analysis *a) {
  gf_predicate *all = a->regions->predicates->list.items;
  bool regular = true;
  GF_FOR_EACH_NODE(node, a->graph) {
    gf_edge entry;
    gf_edge back;
    if (a->regions->roles[node->id] != GF_FLOW_MERGE || !is_loop_variable(a, node, &entry, &back)) {
      continue;
    }
    gf_predicate *turn = &all[a->regions->nodes[node->id].predicate];
    int32_t continues = gf_edge_region(a->regions, back).predicate;
    turn->continues = turn->continues ? turn->continues : continues;
    bool ends_otherwise =
        !turn->ends || (turn->ends != continues && all[turn->ends].first == all[continues].first);
    if (turn->continues != continues || continues == GF_ALWAYS || !ends_otherwise) {
      a->irregular[a->regions->nodes[node->id].frame] = true;
      regular = false;
    }
  }
  return regular;
}

static gf_status find_predicates(analysis *a) {
  gf_regions *regions = a->regions;
  GF_NEW(regions->outgoing, a->arena, a->graph->node_count);
  GF_NEW(a->origins, a->scratch, a->graph->node_count);
  GF_NEW(a->irregular, a->scratch, regions->frames.count);
  // One irregular loop can make the next one so. The last round assumes nothing of any.
  enum { ROUNDS = 4 };
  for (int round = 1;; round++) {
    if (round == ROUNDS) {
      memset(a->irregular, true, regions->frames.count);
    }
    a->branch_count = 0;
    GF_TRY(gf_predicates_create(a->arena, &regions->predicates));
    for (gf_node_id i = 0; i < regions->order.count; i++) {
      GF_TRY(gf_context_poll_every(a->context, i));
      GF_TRY(assign_predicates(a, a->graph->nodes[regions->order.ids[i]]));
    }
    if (loops_are_regular(a)) {
      return GF_OK;
    }
  }
}

gf_status gf_graph_regions(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                           const gf_interface *interface, gf_regions *regions) {
  *regions = (gf_regions){};
  GF_NEW(regions->nodes, arena, graph->node_count);
  GF_NEW(regions->roles, arena, graph->node_count);
  GF_PUSH(arena, regions->frames, (gf_frame){.name = "", .parent = -1, .depth = 0});
  GF_TRY(gf_graph_order(context, arena, graph, &regions->order));
  GF_FOR_EACH_NODE(node, graph) {
    regions->roles[node->id] = (uint8_t)gf_node_flow_role(node);
    regions->has_control_flow |= regions->roles[node->id] != GF_FLOW_NONE;
  }
  if (!regions->has_control_flow) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  analysis a = {.context = context,
                .arena = arena,
                .scratch = &scratch,
                .graph = graph,
                .regions = regions,
                .frame_ids = {.arena = &scratch}};
  GF_NEW(a.fed, &scratch, graph->node_count);
  for (size_t i = 0; interface && i < interface->inputs.count; i++) {
    a.fed[interface->inputs.items[i].edge.node] = true;
  }
  GF_TRY(find_frames(&a));
  return find_predicates(&a);
}
