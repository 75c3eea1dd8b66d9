#include "core/formats/saved_model/object_graph.h"

#include "core/formats/wire.h"
#include "core/graph/function.h"
#include "proto/saved_model.pb-c.h"

#define OBJECTS_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"

static bool is_unsaved(const gf_graph *graph, const gf_saved_resource *saved, gf_edge edge) {
  return gf_node_is(graph->nodes[edge.node], "VarHandleOp") && !saved[edge.node].keys[0];
}

bool gf_calls_take_unsaved_variables(const gf_graph *graph, const gf_saved_resource *saved) {
  GF_FOR_EACH_NODE(node, graph) {
    for (int i = 0; i < node->input_count; i++) {
      if (is_unsaved(graph, saved, node->inputs[i]) &&
          gf_node_callee(graph, node, &(gf_function_ref){})) {
        return true;
      }
    }
  }
  return false;
}

typedef struct GF_NAMED_FIELDS matching {
  const gf_context *context;
  const Tf__SavedObjectGraph *model;
  const Tf__TrackableObjectGraph *checkpoint;
  const Tf__TrackableObjectGraph__Object **matches;  // By the model's object.
  size_t *pending, pending_count;
} matching;

static gf_status match_children(matching *work, size_t parent) {
  GF_SCRATCH(scratch, work->context);
  gf_strmap by_name = {.arena = &scratch};
  const Tf__TrackableObjectGraph__Object *theirs = work->matches[parent];
  const Tf__SavedObjectGraph__Object *ours = work->model->nodes[parent];
  for (size_t i = 0; i < theirs->n_children; i++) {
    GF_TRY(gf_strmap_set(&by_name, gf_bytes_of(theirs->children[i]->local_name),
                         theirs->children[i]->node_id));
  }
  for (size_t i = 0; i < ours->n_children; i++) {
    size_t child = (size_t)ours->children[i]->node_id;
    size_t match = (size_t)gf_strmap_get(&by_name, gf_bytes_of(ours->children[i]->local_name));
    if (child < work->model->n_nodes && match < work->checkpoint->n_nodes &&
        !work->matches[child]) {
      work->matches[child] = work->checkpoint->nodes[match];
      work->pending[work->pending_count++] = child;
    }
  }
  return gf_context_poll(work->context);
}

// The two graphs number their objects apart; an object is known by its path from the root.
static gf_status match_objects(gf_arena *arena, matching *work) {
  GF_NEW(work->matches, arena, work->model->n_nodes);
  GF_NEW(work->pending, arena, work->model->n_nodes);
  if (work->model->n_nodes > 0 && work->checkpoint->n_nodes > 0) {
    work->matches[0] = work->checkpoint->nodes[0];
    work->pending_count = 1;
  }
  for (size_t next = 0; next < work->pending_count; next++) {
    GF_TRY(match_children(work, work->pending[next]));
  }
  return GF_OK;
}

static const char *key_of(const matching *work, size_t object) {
  const Tf__TrackableObjectGraph__Object *match =
      object < work->model->n_nodes ? work->matches[object] : NULL;
  for (size_t i = 0; match && i < match->n_attributes; i++) {
    if (gf_streq(match->attributes[i]->name, "VARIABLE_VALUE")) {
      return match->attributes[i]->checkpoint_key;
    }
  }
  return NULL;
}

// The objects that a function captured are its last inputs.
static void bind_call(const matching *work, const gf_graph *graph, const gf_node *call,
                      const Tf__SavedObjectGraph__Function *function, gf_saved_resource *saved) {
  size_t count = function ? function->n_bound_inputs : 0;
  for (size_t i = 0; i < count && count <= (size_t)call->input_count; i++) {
    gf_edge input = call->inputs[(size_t)call->input_count - count + i];
    if (is_unsaved(graph, saved, input)) {
      saved[input.node].keys[0] = key_of(work, (size_t)function->bound_inputs[i]);
      saved[input.node].slices[0] = "";
    }
  }
}

gf_status gf_find_variables_by_object(const gf_context *context, gf_arena *arena,
                                      const gf_graph *graph, gf_bytes objects,
                                      gf_checkpoint *checkpoint, gf_saved_resource *saved) {
  matching work = {.context = context};
  gf_strmap functions = {.arena = arena};
  gf_constant record;
  GF_TRY(gf_checkpoint_read(checkpoint, OBJECTS_KEY, "", &record));
  GF_REQUIRE(record.dtype == GF_STRING && record.stored == 1, OBJECTS_KEY " is not one string");
  GF_TRY(gf_wire_unpack(context, arena, &tf__trackable_object_graph__descriptor,
                        *(const gf_bytes *)record.data, 0, &work.checkpoint));
  GF_TRY(
      gf_wire_unpack(context, arena, &tf__saved_object_graph__descriptor, objects, 0, &work.model));
  GF_TRY(match_objects(arena, &work));
  for (size_t i = 0; i < work.model->n_concrete_functions; i++) {
    GF_TRY(
        gf_strmap_set(&functions, gf_bytes_of(work.model->concrete_functions[i]->key), (int64_t)i));
  }
  GF_FOR_EACH_NODE(node, graph) {
    gf_function_ref callee;
    int64_t index = gf_node_callee(graph, node, &callee)
                        ? gf_strmap_get(&functions, gf_bytes_of(callee.name))
                        : GF_NOT_MAPPED;
    if (index != GF_NOT_MAPPED) {
      bind_call(&work, graph, node, work.model->concrete_functions[index]->value, saved);
    }
  }
  return GF_OK;
}
