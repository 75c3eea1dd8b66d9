// Joins a diagram's items into boxes, by ever coarser rules, until few enough are left: straight
// runs, then name scopes from the deepest up, then whole clusters, and at last segments of the
// topological order. Only the last rule joins across a cluster's border.
#include "core/fusion/sets.h"
#include "core/inspect/diagram.h"

enum {
  SMALL = 24,      // Up to this many, every node has its own box.
  READABLE = 90,   // The aim.
  TOO_COARSE = 8,  // A rule that leaves fewer is not used.
  MOST_BOXES = 300,
  MOST_ARROWS = 900,  // Graphviz takes seconds beyond these two.
  DEEPEST_SCOPE = 6,
  NONE = -1,
  SEVERAL = -2,
};

static int32_t item_count(const gf_diagram *d) {
  return (int32_t)d->items.count;
}

static int32_t count_boxes(const gf_diagram *d) {
  int32_t count = 0;
  for (int32_t item = 0; item < item_count(d); item++) {
    d->box_of[item] = gf_sets_find(d->box_of, item);
    count += d->box_of[item] == item;
  }
  return count;
}

static void note_neighbour(int32_t *known, int32_t box) {
  *known = *known == NONE || *known == box ? box : SEVERAL;
}

static gf_status join_runs(gf_diagram *d) {
  GF_SCRATCH(scratch, d->context);
  int32_t *next;
  GF_NEW(next, &scratch, 2 * d->items.count);
  int32_t *previous = next + item_count(d);
  memset(next, NONE, 2 * d->items.count * sizeof *next);
  for (size_t i = 0; i < d->links.count; i++) {
    int32_t from = gf_sets_find(d->box_of, d->links.items[i].from);
    int32_t to = gf_sets_find(d->box_of, d->links.items[i].to);
    if (from != to) {
      note_neighbour(&next[from], to);
      note_neighbour(&previous[to], from);
    }
  }
  const gf_diagram_item *items = d->items.items;
  for (int32_t box = 0; box < item_count(d); box++) {
    int32_t after = next[box];
    if (after >= 0 && previous[after] == box && items[box].frame == items[after].frame &&
        !items[box].is_terminal && !items[after].is_terminal) {
      gf_sets_join(d->box_of, box, after);
    }
  }
  return gf_context_poll(d->context);
}

// The length of the name's first `depth` scopes; zero if it has fewer.
static int scope_length(const char *name, int depth) {
  const char *at = name;
  for (int i = 0; at && i < depth; i++) {
    at = strchr(at, '/');
    at = at ? at + 1 : NULL;
  }
  return at ? (int)(at - name) : 0;
}

// Depth zero joins each cluster's items.
static gf_status join_scopes(gf_diagram *d, int depth) {
  GF_SCRATCH(scratch, d->context);
  gf_strmap first_of = {.arena = &scratch};
  for (int32_t index = 0; index < item_count(d); index++) {
    const gf_diagram_item *item = &d->items.items[index];
    int length = scope_length(item->name, depth);
    if (item->is_terminal || (depth > 0 ? length == 0 : item->frame == GF_UNFRAMED)) {
      continue;
    }
    const char *key = gf_arena_printf(&scratch, "%d %.*s", item->frame, length, item->name);
    GF_TRY_ALLOC(key);
    int64_t *first = gf_strmap_entry(&first_of, gf_bytes_of(key));
    GF_TRY_ALLOC(first);
    *first = *first == GF_NOT_MAPPED ? index : *first;
    gf_sets_join(d->box_of, (int32_t)*first, index);
  }
  return count_boxes(d) > READABLE ? join_runs(d) : GF_OK;
}

static gf_status has_too_many_arrows(const gf_diagram *d, bool *too_many) {
  GF_SCRATCH(scratch, d->context);
  gf_strmap seen = {.arena = &scratch};
  int32_t(*pairs)[2];
  GF_NEW(pairs, &scratch, MOST_ARROWS + 1);
  for (size_t i = 0; i < d->links.count && seen.count <= MOST_ARROWS; i++) {
    int32_t *pair = pairs[seen.count];
    pair[0] = d->box_of[d->links.items[i].from];
    pair[1] = d->box_of[d->links.items[i].to];
    gf_bytes key = {(const uint8_t *)pair, sizeof *pairs};
    if (pair[0] != pair[1] && gf_strmap_get(&seen, key) == GF_NOT_MAPPED) {
      GF_TRY(gf_strmap_set(&seen, key, true));
    }
  }
  *too_many = seen.count > MOST_ARROWS;
  return GF_OK;
}

static void join_segments(gf_diagram *d) {
  int32_t length = (int32_t)gf_ceil_div(item_count(d), SMALL);
  for (int32_t item = 0; item < item_count(d); item++) {
    d->box_of[item] = item - item % length;
  }
}

gf_status gf_diagram_collapse(gf_diagram *diagram) {
  gf_diagram *d = diagram;
  int32_t *before;
  GF_NEW(d->box_of, d->arena, d->items.count);
  GF_NEW(before, d->arena, d->items.count);
  gf_sets_reset(d->box_of, item_count(d));
  GF_TRY(item_count(d) > SMALL ? join_runs(d) : GF_OK);
  for (int depth = DEEPEST_SCOPE; depth >= 0 && count_boxes(d) > READABLE; depth--) {
    gf_copy(before, d->box_of, d->items.count * sizeof *before);
    GF_TRY(join_scopes(d, depth));
    if (count_boxes(d) < TOO_COARSE) {
      gf_copy(d->box_of, before, d->items.count * sizeof *before);
    }
  }
  bool too_many = count_boxes(d) > MOST_BOXES;
  GF_TRY(too_many ? GF_OK : has_too_many_arrows(d, &too_many));
  if (too_many) {
    join_segments(d);
  }
  return GF_OK;
}
