// Transforms that assign nodes to devices.
#include "core/graph/function.h"
#include "core/passes/pass.h"

static bool names_a_device(const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    if (*node->device) {
      return true;
    }
  }
  return false;
}

static void clear_devices(gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    node->device = "";
  }
}

// A function's nodes keep a graph from loading on another machine just as the graph's own do.
static gf_status remove_device(gf_pass_call *call) {
  gf_graph *graph = call->graph;
  clear_devices(graph);
  if (!graph->library) {
    return GF_OK;
  }
  gf_library *library;
  GF_TRY(gf_library_copy(graph->arena, graph->library, &library));
  for (size_t i = 0; i < library->functions.count; i++) {
    GF_TRY(gf_context_poll(call->context));
    const gf_function *function = library->functions.items[i];
    if (function->body && names_a_device(function->body)) {
      gf_graph *body;
      GF_TRY(gf_graph_copy(graph->arena, function->body, &body));
      clear_devices(body);
      GF_TRY(gf_library_replace_body(library, function->name, body));
    }
  }
  graph->library = library;
  return GF_OK;
}

static gf_status set_device(gf_pass_call *call) {
  const char *device = "";
  bool if_default = false;
  GF_TRY(gf_parameter_text(&call->parameters, "device", &device));
  GF_TRY(gf_parameter_bool(&call->parameters, "if_default", &if_default));
  GF_TRY_ALLOC(device = gf_arena_text(call->graph->arena, gf_bytes_of(device)));
  GF_FOR_EACH_NODE(node, call->graph) {
    if (!if_default || !*node->device) {
      node->device = device;
    }
  }
  return GF_OK;
}

GF_TRANSFORMS(devices,
              {"remove_device", "Clears the device of every node, in functions too.",
               .run = remove_device},
              {"set_device", "Sets the device of every node, or of those that have none.",
               "device if_default", .run = set_device});
