#include "core/runtime/dry_run.h"

#include "core/graph/prune.h"
#include "core/graph/regions.h"

static gf_status make_input(gf_arena *arena, const gf_facts *declared, gf_feed *feed,
                            gf_tensor *input) {
  const gf_fact *fact = gf_facts_at(declared, feed->edge);
  if (feed->data) {
    *input = *feed->data;
  } else {
    gf_shape shape = fact->shape;
    GF_REQUIRE(shape.rank != GF_UNKNOWN, "a dry run needs data or a shape for input '%s'",
               feed->name);
    for (int i = 0; i < shape.rank; i++) {
      shape.dims[i] = shape.dims[i] < 0 ? 1 : shape.dims[i];
    }
    GF_TRY(gf_tensor_in_arena(arena, fact->dtype, &shape, input));
    memset(input->data, 0, gf_tensor_bytes(input));
  }
  *feed = (gf_feed){
      .name = feed->name, .edge = feed->edge, .dtype = input->dtype, .shape = input->shape};
  return GF_OK;
}

// Only the tensors that inference leaves open need to be fetched.
static gf_status add_open_tensors(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const gf_interface *interface, const gf_facts *facts,
                                  gf_interface *probe) {
  bool *needed;
  gf_regions regions;
  GF_TRY(gf_graph_mark_needed(context, arena, graph, interface, &needed));
  GF_TRY(gf_graph_regions(context, arena, graph, interface, &regions));
  GF_FOR_EACH_NODE(node, graph) {
    for (int port = 0; needed[node->id] && port < facts->nodes[node->id].output_count; port++) {
      gf_edge edge = {node->id, port};
      if (!gf_shape_is_known(&gf_facts_at(facts, edge)->shape) &&
          gf_edge_region(&regions, edge).frame == GF_ROOT_FRAME) {
        GF_PUSH(arena, probe->outputs, (gf_fetch){node->name, edge});
      }
    }
  }
  for (size_t i = 0; i < interface->outputs.count + interface->targets.count; i++) {
    bool is_output = i < interface->outputs.count;
    GF_PUSH(arena, probe->targets,
            is_output ? interface->outputs.items[i].edge.node
                      : interface->targets.items[i - interface->outputs.count]);
  }
  return GF_OK;
}

gf_status gf_dry_run(const gf_context *context, gf_arena *arena, gf_module *module,
                     const gf_interface *interface, const gf_executors *executors,
                     gf_facts *facts) {
  GF_SCRATCH(scratch, context);
  gf_facts declared;
  gf_interface probe = {};
  gf_tensor *inputs, *outputs;
  GF_TRY(gf_graph_infer(context, &scratch, module->graph, interface, GF_INFER_LENIENT, &declared));
  GF_NEW(inputs, &scratch, interface->inputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    GF_PUSH(&scratch, probe.inputs, interface->inputs.items[i]);
    GF_TRY(make_input(&scratch, &declared, &probe.inputs.items[i], &inputs[i]));
  }
  GF_TRY(gf_graph_infer(context, arena, module->graph, &probe, GF_INFER_LENIENT, facts));
  GF_TRY(add_open_tensors(context, &scratch, module->graph, interface, facts, &probe));
  GF_AUTO_SESSION(session);
  gf_session_options options = {
      .executors = executors, .fall_back = true, .allow_dead_outputs = true};
  GF_TRY(gf_session_create(context, module, &probe, &options, &session));
  GF_TRY_ALLOC(outputs = gf_tensors_in_arena(&scratch, probe.outputs.count));
  GF_TRY(gf_status_prefix(gf_session_run(session, context, inputs, outputs, NULL),
                          "the dry run failed"));
  for (size_t i = 0; i < probe.outputs.count; i++) {
    gf_edge edge = probe.outputs.items[i].edge;
    if (outputs[i].data) {
      facts->nodes[edge.node].outputs[edge.port] =
          (gf_fact){.dtype = outputs[i].dtype, .shape = outputs[i].shape};
    }
  }
  return GF_OK;
}
