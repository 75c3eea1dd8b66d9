#include "core/passes/rewriting/duplicates.h"

#include "core/graph/same_attrs.h"
#include "core/passes/rewriting/usage.h"

typedef struct GF_NAMED_FIELDS merging {
  gf_graph *graph;
  gf_arena *arena;
  gf_usage *usage;
  gf_node_id *merged_into;  // A node's own id if it stays.
  gf_strmap by_hash;
  gf_control_list controls;
} merging;

static bool commutes(const gf_node *node) {
  return node->input_count == 2 && gf_node_has(node, GF_OP_COMMUTATIVE) &&
         gf_attr_type(node, "T") != GF_STRING;
}

static uint64_t hash_node(const gf_node *node, bool in_full) {
  uint64_t hash = gf_hash((uintptr_t)node->def + in_full, node->device, strlen(node->device));
  if (commutes(node)) {
    hash = gf_hash(hash, &node->inputs[0], sizeof(gf_edge)) +
           gf_hash(hash, &node->inputs[1], sizeof(gf_edge));
  } else if (node->input_count > 0) {
    hash = gf_hash(hash, node->inputs, (size_t)node->input_count * sizeof *node->inputs);
  }
  for (int i = 0; i < node->control_count; i++) {
    hash += gf_hash(0, &node->controls[i], sizeof *node->controls);
  }
  return hash + gf_node_hash_attrs(node, in_full);
}

static bool same_inputs(const gf_node *a, const gf_node *b) {
  if (a->input_count != b->input_count) {
    return false;
  }
  return a->input_count == 0 ||
         memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof *a->inputs) == 0 ||
         (commutes(a) && gf_edge_equal(a->inputs[0], b->inputs[1]) &&
          gf_edge_equal(a->inputs[1], b->inputs[0]));
}

// Neither list has repeats.
static bool same_controls(merging *m, const gf_node *a, const gf_node *b) {
  bool same = a->control_count == b->control_count;
  for (int i = 0; same && i < a->control_count; i++) {
    gf_control_list_exclude(&m->controls, a->controls[i]);
  }
  for (int i = 0; same && i < b->control_count; i++) {
    same = m->controls.stamps[b->controls[i]] == m->controls.stamp;
  }
  m->controls.stamp++;
  return same;
}

static bool can_merge(const merging *m, const gf_node *node) {
  for (int i = 0; i < node->attr_count; i++) {
    if (node->attrs[i].kind == GF_ATTR_FUNCTION || node->attrs[i].kind == GF_ATTR_FUSED) {
      return false;
    }
  }
  return !m->usage[node->id].fed &&
         (gf_node_is_pure(node) || gf_node_is(node, "Switch") || gf_node_is(node, "Enter"));
}

// An earlier node that equals this one; else the node itself, which is then on record.
static gf_status find_original(merging *m, const gf_node *node, gf_node_id *original) {
  for (uint64_t attempt = 0;; attempt++) {
    uint64_t hash = hash_node(node, attempt > 0) + attempt;
    const uint8_t *key = gf_arena_copy(m->arena, &hash, sizeof hash);
    int64_t *entry = key ? gf_strmap_entry(&m->by_hash, (gf_bytes){key, sizeof hash}) : NULL;
    GF_TRY_ALLOC(entry);
    if (*entry == GF_NOT_MAPPED) {
      *entry = *original = node->id;
      return GF_OK;
    }
    const gf_node *other = m->graph->nodes[*entry];
    if (other->def == node->def && gf_streq(other->device, node->device) &&
        same_inputs(other, node) && same_controls(m, other, node) &&
        gf_nodes_have_same_attrs(other, node)) {
      *original = other->id;
      return GF_OK;
    }
  }
}

static gf_status rewire(merging *m, gf_node *node, const gf_node_id *replacements) {
  for (int i = 0; i < node->input_count; i++) {
    node->inputs[i].node = replacements[node->inputs[i].node];
  }
  for (int i = 0; i < node->control_count; i++) {
    GF_TRY(gf_control_list_add(&m->controls, &replacements[node->controls[i]], 1));
  }
  return gf_control_list_assign(&m->controls, m->graph, node);
}

gf_status gf_merge_duplicates(gf_pass_call *call) {
  merging m = {.graph = call->graph, .arena = call->scratch, .by_hash.arena = call->scratch};
  gf_order order;
  gf_node_id *survivors;  // A pinned duplicate stays in place of its original.
  GF_TRY(gf_graph_usage(call, &m.usage));
  GF_TRY(gf_graph_order(call->context, m.arena, m.graph, &order));
  GF_TRY(gf_control_list_open(call, &m.controls));
  GF_TRY(gf_strmap_reserve(&m.by_hash, (size_t)order.count));
  GF_NEW(m.merged_into, m.arena, m.graph->node_count);
  GF_NEW(survivors, m.arena, m.graph->node_count);
  for (gf_node_id id = 0; id < m.graph->node_count; id++) {
    m.merged_into[id] = survivors[id] = id;
  }
  for (gf_node_id i = 0; i < order.count; i++) {
    GF_TRY(gf_context_poll_every(call->context, i));
    gf_node *node = m.graph->nodes[order.ids[i]];
    GF_TRY(rewire(&m, node, m.merged_into));
    if (can_merge(&m, node)) {
      GF_TRY(find_original(&m, node, &m.merged_into[node->id]));
      gf_node_id *survivor = &survivors[m.merged_into[node->id]];
      *survivor = m.usage[node->id].pinned && !m.usage[*survivor].pinned ? node->id : *survivor;
    }
  }
  GF_FOR_EACH_NODE(node, m.graph) {
    if (survivors[m.merged_into[node->id]] == node->id || m.usage[node->id].pinned) {
      GF_TRY(rewire(&m, node, survivors));
    } else {
      gf_graph_remove(m.graph, node);
    }
  }
  return GF_OK;
}
