#include "core/inspect/census.h"

#include <stdlib.h>

#include "core/graph/fused.h"

gf_status gf_tallies_add(gf_tallies *tallies, const char *name) {
  int64_t *index = gf_strmap_entry(&tallies->index, gf_bytes_of(name));
  GF_TRY_ALLOC(index);
  if (*index == GF_NOT_MAPPED) {
    *index = (int64_t)tallies->list.count;
    GF_PUSH(tallies->index.arena, tallies->list, (gf_tally){name, 0});
  }
  tallies->list.items[*index].count++;
  return GF_OK;
}

static int commonest_first(const void *left, const void *right) {
  const gf_tally *a = left;
  const gf_tally *b = right;
  if (a->count != b->count) {
    return a->count > b->count ? -1 : 1;
  }
  return strcmp(a->name, b->name);
}

void gf_tallies_sort(gf_tallies *tallies) {
  if (tallies->list.count > 1) {
    qsort(tallies->list.items, tallies->list.count, sizeof(gf_tally), commonest_first);
  }
}

bool gf_node_is_variable(const gf_node *node) {
  return gf_node_is(node, "Variable") || gf_node_is(node, "VariableV2") ||
         gf_node_is(node, "VarHandleOp");
}

static void count_parameters(const gf_node *node, gf_census *census) {
  const gf_constant *constant = gf_node_constant(node);
  if (constant) {
    int64_t elements = gf_shape_elements(&constant->shape);
    int64_t size = constant->dtype == GF_STRING ? 0 : (int64_t)gf_dtype_size(constant->dtype);
    census->parameters = gf_saturating_add(census->parameters, GF_MAX(elements, 0));
    census->parameter_bytes =
        gf_saturating_add(census->parameter_bytes, gf_saturating_mul(GF_MAX(elements, 0), size));
  } else if (gf_node_is_variable(node)) {
    gf_shape shape = gf_attr_shape(node, "shape");
    int64_t elements = gf_shape_elements(&shape);
    census->variable_parameters =
        gf_saturating_add(census->variable_parameters, GF_MAX(elements, 0));
  }
}

static gf_status count_own_node(const gf_node *node, gf_census *census) {
  census->nodes++;
  census->control_edges += node->control_count;
  GF_TRY(node->device[0] ? gf_tallies_add(&census->devices, node->device) : GF_OK);
  return gf_tallies_add(&census->ops, node->op);
}

gf_status gf_take_census(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         gf_census *census) {
  gf_tallies empty = {.index.arena = arena};
  *census = (gf_census){.ops = empty, .devices = empty, .fused_ops = empty};
  GF_LIST(const gf_graph *) graphs = {0};
  GF_PUSH(arena, graphs, graph);
  for (size_t i = 0; i < graphs.count; i++) {
    GF_FOR_EACH_NODE(node, graphs.items[i]) {
      GF_TRY(gf_context_poll_every(context, node->id));
      GF_TRY(i == 0 ? count_own_node(node, census) : gf_tallies_add(&census->fused_ops, node->op));
      count_parameters(node, census);
      if (gf_node_fused(node)) {
        GF_PUSH(arena, graphs, gf_node_fused(node)->graph);
      }
    }
  }
  gf_tallies_sort(&census->ops);
  gf_tallies_sort(&census->devices);
  gf_tallies_sort(&census->fused_ops);
  return GF_OK;
}
