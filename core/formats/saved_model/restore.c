#include "core/formats/saved_model/restore.h"

#include "core/graph/inline.h"
#include "core/graph/prune.h"
#include "core/ops/control/resource.h"
#include "core/resources/building.h"
#include "core/resources/uses.h"

static gf_status listed_string(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               gf_edge list, int64_t index, const char **text) {
  GF_TRY(gf_look_through_identities(context, graph, &list));
  const gf_constant *strings = gf_node_constant(graph->nodes[list.node]);
  GF_REQUIRE(strings && strings->dtype == GF_STRING && index < gf_shape_elements(&strings->shape),
             "the restore op does not list its tensors in constants");
  const gf_bytes *items = strings->data;
  GF_TRY_ALLOC(*text = strings->stored
                           ? gf_arena_text(arena, items[GF_MIN(index, strings->stored - 1)])
                           : "");
  return GF_OK;
}

static gf_status note_source(const gf_context *context, gf_arena *arena, const gf_graph *restore,
                             const gf_node *write, gf_saved_resource *saved) {
  for (int i = 0; i < write->input_count - 1; i++) {
    gf_edge value = write->inputs[1 + i];
    GF_TRY(gf_look_through_identities(context, restore, &value));
    const gf_node *reader = restore->nodes[value.node];
    if (!gf_node_is(reader, "RestoreV2") || reader->input_count != 3) {
      saved->is_obscure = true;
      return GF_OK;
    }
    GF_TRY(listed_string(context, arena, restore, reader->inputs[1], value.port, &saved->keys[i]));
    GF_TRY(
        listed_string(context, arena, restore, reader->inputs[2], value.port, &saved->slices[i]));
  }
  return GF_OK;
}

static bool sets_contents(const gf_node *node, const gf_node *resource) {
  if (gf_node_makes_table(resource)) {
    return gf_resource_op_of(node) == GF_TABLE_IMPORT && node->input_count == 3;
  }
  return (gf_node_is(node, "Assign") || gf_node_is(node, "AssignVariableOp")) &&
         node->input_count == 2;
}

gf_status gf_find_saved_resources(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const char *restore_op, gf_saved_resource **resources) {
  GF_NEW(*resources, arena, graph->node_count);
  if (!*restore_op) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  gf_edge root;
  gf_graph *restore;
  gf_resource_uses uses;
  GF_TRY(gf_graph_resolve(graph, "restore op", restore_op, &root));
  GF_TRY(gf_graph_copy(&scratch, graph, &restore));
  GF_TRY(gf_graph_prune(context, restore,
                        &(gf_interface){.targets = {.items = &root.node, .count = 1}}));
  GF_TRY(gf_inline_all(context, restore, &(gf_inline_options){.calls = true}));
  GF_TRY(gf_find_resource_uses(context, &scratch, restore, NULL, &uses));
  GF_FOR_EACH_NODE(resource, graph) {
    gf_saved_resource *saved = &(*resources)[resource->id];
    GF_FOR_EACH_USER(user, &uses, resource->id) {
      const gf_node *node = restore->nodes[user->node];
      if (sets_contents(node, resource)) {
        GF_TRY(note_source(context, arena, restore, node, saved));
      } else {
        saved->is_obscure |= (user->access & GF_WRITES) != 0;
      }
    }
  }
  return GF_OK;
}
