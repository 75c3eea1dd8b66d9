#include "core/graph/predicates.h"

gf_status gf_predicates_create(gf_arena *arena, gf_predicates **predicates) {
  GF_NEW(*predicates, arena, 1);
  (*predicates)->ids.arena = arena;
  GF_PUSH(arena, (*predicates)->list, (gf_predicate){.condition.kind = GF_CONDITION_OPAQUE});
  return GF_OK;
}

// Skew-binary jump pointers: two equal jumps in a row make one of twice the length.
static int32_t jump_for_child_of(const gf_predicate *all, int32_t parent) {
  const gf_predicate *above = &all[all[parent].jump];
  bool equal_jumps = all[parent].depth - above->depth == above->depth - all[above->jump].depth;
  return equal_jumps ? above->jump : parent;
}

gf_status gf_predicates_intern(gf_predicates *predicates, gf_condition condition, int32_t *id) {
  gf_bytes key = {(const uint8_t *)&condition, sizeof condition};
  *id = (int32_t)gf_strmap_get(&predicates->ids, key);
  if (*id != GF_NOT_MAPPED) {
    return GF_OK;
  }
  gf_arena *arena = predicates->ids.arena;
  *id = (int32_t)predicates->list.count;
  GF_TRY_ALLOC(key.data = gf_arena_copy(arena, &condition, sizeof condition));
  gf_predicate added = {.condition = condition,
                        .first = *id,
                        .depth = predicates->list.items[condition.parent].depth + 1,
                        .jump = jump_for_child_of(predicates->list.items, condition.parent)};
  for (int32_t i = 0; i < GF_MAX(condition.arity, 1); i++) {
    GF_PUSH(arena, predicates->list, added);
  }
  return gf_strmap_set(&predicates->ids, key, *id);
}

static bool descends_from(const gf_predicate *all, int32_t inner, int32_t outer) {
  while (all[inner].depth > all[outer].depth) {
    int32_t jump = all[inner].jump;
    inner = all[jump].depth >= all[outer].depth ? jump : all[inner].condition.parent;
  }
  return inner == outer;
}

bool gf_predicates_imply(const gf_predicates *predicates, int32_t inner, int32_t outer) {
  const gf_predicate *all = predicates->list.items;
  const gf_condition *last = &all[inner].condition;
  return descends_from(all, inner, outer) ||
         (last->kind == GF_CONDITION_ALSO && descends_from(all, last->subject.node, outer));
}

gf_status gf_predicates_and(gf_predicates *predicates, int32_t *id, int32_t other) {
  if (gf_predicates_imply(predicates, *id, other)) {
    return GF_OK;
  }
  if (gf_predicates_imply(predicates, other, *id)) {
    *id = other;
    return GF_OK;
  }
  gf_condition both = {.parent = GF_MAX(*id, other),
                       .kind = GF_CONDITION_ALSO,
                       .subject = {GF_MIN(*id, other), 0},
                       .arity = 0};
  return gf_predicates_intern(predicates, both, id);
}
