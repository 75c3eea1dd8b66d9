// TensorFlow 1's transforms for remote fusion, and the one that undoes it.
#include <stdio.h>

#include "core/base/report.h"
#include "core/fusion/fuse.h"
#include "core/fusion/unfuse.h"
#include "core/passes/pass.h"

#define HEXAGON_EXECUTOR "build_hexagon_remote_fused_graph_executor"

// The items of a parameter, without the blanks around them. None if it is missing or empty.
static gf_status split_parameter(gf_pass_call *call, const char *name, const char *separator,
                                 gf_fuse_names *names) {
  GF_LIST(const char *) items = {0};
  GF_FOR_EACH_PARAMETER(parameter, &call->parameters, name) {
    char *rest = gf_arena_text(call->scratch, gf_bytes_of(parameter->value));
    GF_TRY_ALLOC(rest);
    while (rest && parameter->value[0]) {
      char *item = strsep(&rest, separator);
      item += strspn(item, " \t\r\n");
      for (size_t size = strlen(item); size > 0 && strchr(" \t\r\n", item[size - 1]); size--) {
        item[size - 1] = '\0';
      }
      GF_PUSH(call->scratch, items, item);
    }
  }
  *names = (gf_fuse_names){items.items, items.count};
  return GF_OK;
}

// The call's interface with feeds of its own, for the parameters to describe.
static gf_status copy_interface(gf_pass_call *call, gf_interface *interface) {
  *interface = *call->interface;
  size_t size = interface->inputs.count * sizeof *interface->inputs.items;
  GF_TRY_ALLOC(interface->inputs.items =
                   gf_arena_copy(call->scratch, interface->inputs.items, size));
  return GF_OK;
}

static gf_status describe_feed(gf_feed *feed, const char *type, const char *shape) {
  GF_TRY(type ? gf_parse_type_parameter(type, &feed->dtype) : GF_OK);
  return shape ? gf_parse_shape_parameter(shape, &feed->shape) : GF_OK;
}

static gf_status read_input_specs(gf_pass_call *call, gf_interface *interface) {
  gf_fuse_names types;
  gf_fuse_names shapes;
  GF_TRY(split_parameter(call, "input_types", ",", &types));
  GF_TRY(split_parameter(call, "input_shapes", ":", &shapes));
  GF_TRY(copy_interface(call, interface));
  size_t count = interface->inputs.count;
  GF_REQUIRE(types.count == 0 || types.count == count,
             "input_types lists %zu types for %zu inputs; commas go between them", types.count,
             count);
  GF_REQUIRE(shapes.count == 0 || shapes.count == count,
             "input_shapes lists %zu shapes for %zu inputs; colons go between them", shapes.count,
             count);
  for (size_t i = 0; i < count; i++) {
    GF_TRY(describe_feed(&interface->inputs.items[i], types.count ? types.items[i] : NULL,
                         shapes.count ? shapes.items[i] : NULL));
  }
  return GF_OK;
}

// The first selector that is present counts.
static gf_status read_selector(gf_pass_call *call, gf_fuse_options *options) {
  GF_TRY(split_parameter(call, "fused_nodes", ",", &options->names));
  GF_TRY(split_parameter(call, "border_inputs", ",", &options->border_inputs));
  GF_TRY(split_parameter(call, "border_outputs", ",", &options->border_outputs));
  if (options->names.count > 0) {
    options->selector = GF_SELECT_NODES;
    return GF_OK;
  }
  if (options->border_inputs.count > 0 || options->border_outputs.count > 0) {
    options->selector = GF_SELECT_BORDER;
    return GF_OK;
  }
  GF_TRY(split_parameter(call, "fused_op_types", ",", &options->names));
  bool by_executor = false;
  GF_TRY(gf_parameter_bool(&call->parameters, "fuse_by_executor", &by_executor));
  GF_REQUIRE(options->names.count > 0 || by_executor,
             "needs fused_nodes, border_inputs with border_outputs, fused_op_types or, to fuse at "
             "once, fuse_by_executor=true");
  options->selector = options->names.count > 0 ? GF_SELECT_OP_TYPES : GF_SELECT_BY_EXECUTOR;
  return GF_OK;
}

static bool has_any_shape(const gf_interface *interface) {
  for (size_t i = 0; i < interface->inputs.count; i++) {
    if (interface->inputs.items[i].shape.rank != GF_UNKNOWN) {
      return true;
    }
  }
  return false;
}

static gf_status read_arguments(gf_pass_call *call, gf_interface *interface,
                                gf_fuse_options *options) {
  *options = (gf_fuse_options){.executors = call->environment->executors};
  const gf_parameters *parameters = &call->parameters;
  GF_TRY(gf_parameter_text(parameters, "remote_fused_graph_executor_name", &options->executor));
  GF_TRY(gf_parameter_text(parameters, "remote_fused_graph_node_name", &options->node_name));
  GF_TRY(read_input_specs(call, interface));
  options->without_shapes = !has_any_shape(interface);
  return read_selector(call, options);
}

static gf_status fuse_and_report(gf_pass_call *call, const gf_interface *interface,
                                 const gf_fuse_options *options) {
  GF_AUTO_REPORT(report);
  GF_TRY(gf_fuse(call->context, call->graph, interface, options, &report));
  const cJSON *warning;
  cJSON_ArrayForEach(warning, cJSON_GetObjectItemCaseSensitive(report, "warnings")) {
    GF_TRY(gf_pass_warn(call, "%s", warning->valuestring));
  }
  cJSON_DeleteItemFromObjectCaseSensitive(report, "warnings");
  GF_TRY_ALLOC(cJSON_AddItemToObjectCS(call->report, "fusion", report));
  report = NULL;
  return GF_OK;
}

static gf_status fuse_remote_graph(gf_pass_call *call) {
  gf_interface interface;
  gf_fuse_options options;
  GF_TRY(read_arguments(call, &interface, &options));
  return fuse_and_report(call, &interface, &options);
}

static gf_status place_remote_graph_arguments(gf_pass_call *call) {
  gf_interface interface;
  gf_fuse_options options;
  GF_TRY(read_arguments(call, &interface, &options));
  return gf_place_arguments(call->context, call->graph, &interface, &options);
}

static gf_status rewrite_for_hexagon(gf_pass_call *call) {
  gf_interface interface;
  GF_TRY(copy_interface(call, &interface));
  for (size_t i = 0; i < interface.inputs.count; i++) {
    GF_TRY(gf_context_poll(call->context));
    char name[40];
    const char *type = NULL;
    const char *shape = NULL;
    (void)snprintf(name, sizeof name, "input_type%zu", i);
    GF_TRY(gf_parameter_text(&call->parameters, name, &type));
    (void)snprintf(name, sizeof name, "input_shape%zu", i);
    GF_TRY(gf_parameter_text(&call->parameters, name, &shape));
    GF_TRY(describe_feed(&interface.inputs.items[i], type, shape));
  }
  gf_fuse_options options = {.executors = call->environment->executors,
                             .executor = HEXAGON_EXECUTOR,
                             .node_name = "remote_fused_graph_execute_node"};
  return fuse_and_report(call, &interface, &options);
}

static bool is_for_named_executor(const gf_fused *fused, const void *parameters) {
  return gf_parameter_count(parameters, "executor") == 0 ||
         gf_parameter_lists(parameters, "executor", fused->executor);
}

static gf_status inline_remote_graph(gf_pass_call *call) {
  gf_inline_options options = {.takes_fused = is_for_named_executor, .argument = &call->parameters};
  return gf_unfuse(call->context, call->graph, call->interface, &options);
}

#define SHARED_PARAMETERS                                                                   \
  "remote_fused_graph_executor_name remote_fused_graph_node_name input_types input_shapes " \
  "fused_nodes border_inputs border_outputs fused_op_types"

GF_TRANSFORMS(
    remote_graph,
    {.name = "fuse_remote_graph",
     .summary = "Replaces clusters of nodes by RemoteFusedGraphExecute nodes.",
     .parameters = SHARED_PARAMETERS " fuse_by_executor",
     .run = fuse_remote_graph},
    {.name = "place_remote_graph_arguments",
     .summary = "Records on the nodes what to fuse, for a later fusion or run.",
     .parameters = SHARED_PARAMETERS,
     .run = place_remote_graph_arguments},
    {.name = "rewrite_quantized_stripped_model_for_hexagon",
     .summary = "Fuses all that the Hexagon executor takes.",
     .parameters = "input_shape* input_type*",
     .run = rewrite_for_hexagon},
    {.name = "inline_remote_graph",
     .summary = "Puts the nodes of fused clusters back, so that TensorFlow 2 can load them.",
     .parameters = "executor",
     .run = inline_remote_graph});
