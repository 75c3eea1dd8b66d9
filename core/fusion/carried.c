#include "core/fusion/carried.h"

enum { MAX_WAITS = 8 };  // Every reader repeats these too.

typedef struct wait_set {
  gf_node_id ids[MAX_WAITS];
  int count;
} wait_set;

static bool add_waits(wait_set *set, const gf_node_id *ids, int count) {
  for (int i = 0; i < count; i++) {
    int at = 0;
    while (at < set->count && set->ids[at] != ids[i]) {
      at++;
    }
    if (at == MAX_WAITS) {
      return false;
    }
    set->ids[at] = ids[i];
    set->count = GF_MAX(set->count, at + 1);
  }
  return true;
}

static bool gather_waits(const gf_node *node, const gf_carried *all, wait_set *set) {
  bool fits = true;
  for (int i = 0; fits && i < node->input_count + node->control_count; i++) {
    gf_node_id producer = gf_node_incoming(node, i).node;
    fits = gf_is_carried(all, producer)
               ? add_waits(set, all[producer].waits, all[producer].wait_count)
               : add_waits(set, &producer, 1);
  }
  return fits;
}

static gf_status carry(gf_arena *arena, const gf_node *node, bool computable, gf_carried *all) {
  int size = 1;
  for (int i = 0; i < node->input_count; i++) {
    if (!gf_is_carried(all, node->inputs[i].node) || size > GF_MAX_CARRIED_SIZE) {
      return GF_OK;
    }
    size += all[node->inputs[i].node].size;
  }
  gf_node_id source = node->id;
  if (node->input_count == 1 && node->inputs[0].port == 0 && gf_node_is(node, "Identity")) {
    source = all[node->inputs[0].node].source;
    size = all[source].size + 1;
  } else if (node->input_count == 0 ? !gf_node_is(node, "Const")
                                    : !computable || gf_node_has(node, GF_OP_STATEFUL) ||
                                          gf_node_flow_role(node) != GF_FLOW_NONE) {
    return GF_OK;
  }
  wait_set set = {0};
  if (size > GF_MAX_CARRIED_SIZE || !gather_waits(node, all, &set)) {
    return GF_OK;
  }
  const gf_node_id *waits = gf_arena_copy(arena, set.ids, (size_t)set.count * sizeof *set.ids);
  GF_TRY_ALLOC(waits);
  all[node->id] = (gf_carried){
      .source = source, .size = (int16_t)size, .wait_count = (int16_t)set.count, .waits = waits};
  return GF_OK;
}

gf_status gf_find_carried(gf_arena *arena, const gf_graph *graph, gf_order order, const bool *fed,
                          const bool *computable, gf_carried **carried) {
  GF_NEW(*carried, arena, graph->node_count);
  for (gf_node_id id = 0; id < graph->node_count; id++) {
    (*carried)[id].source = GF_NO_NODE;
  }
  for (gf_node_id i = 0; i < order.count; i++) {
    if (!fed[order.ids[i]]) {
      GF_TRY(carry(arena, graph->nodes[order.ids[i]], computable && computable[order.ids[i]],
                   *carried));
    }
  }
  return GF_OK;
}
