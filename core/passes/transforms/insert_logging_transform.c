// Puts a Print called NAME__print__ after chosen nodes. It shows every port that is in use.
#include <stdlib.h>

#include "core/graph/editor.h"
#include "core/graph/signature.h"
#include "core/passes/rewriting/usage.h"
#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS logging {
  gf_pass_call *call;
  gf_editor editor;
  gf_strmap ops;
  const char *message;
  bool show_op, show_name;
  int64_t first_n, summarize;
} logging;

typedef GF_LIST(gf_edge) edge_list;

static bool is_chosen(const logging *log, const gf_node *node) {
  bool chosen = gf_parameter_count(&log->call->parameters, "prefix") == 0;
  GF_FOR_EACH_PARAMETER(prefix, &log->call->parameters, "prefix") {
    chosen |= strncmp(node->name, prefix->value, strlen(prefix->value)) == 0;
  }
  // The nodes of a loop or a conditional must stay next to each other, and a reference or an
  // old-style handle is no longer one after a Print.
  return chosen && (log->ops.count == 0 || gf_parameter_set_has(&log->ops, node->op)) &&
         gf_node_flow_role(node) == GF_FLOW_NONE &&
         !gf_op_is_among(node->op, "Variable|VariableV2|HashTable|TensorArrayV2|TensorArrayGradV2");
}

static int compare_ports(const void *a, const void *b) {
  return ((const gf_edge *)a)->port - ((const gf_edge *)b)->port;
}

static bool is_printable(const gf_graph *graph, gf_edge edge) {
  return gf_dtype_in(gf_edge_type(graph, edge), GF_PLAIN_TYPES | GF_TYPE(STRING));
}

// The tensor that passes through, and after it those that are shown; empty if there are none.
static gf_status list_inputs(logging *log, const gf_node *node, edge_list *inputs) {
  edge_list used = {0};
  GF_FOR_EACH_USE(use, &log->editor, node->id) {
    if (use->slot != GF_CONTROL_SLOT && is_printable(log->call->graph, use->edge)) {
      GF_PUSH(log->call->scratch, used, use->edge);
    }
  }
  if (used.count > 0) {
    qsort(used.items, used.count, sizeof *used.items, compare_ports);
    GF_PUSH(log->call->scratch, *inputs, used.items[0]);
  }
  for (size_t i = 0; i < used.count; i++) {
    if (i == 0 || used.items[i].port != used.items[i - 1].port) {
      GF_PUSH(log->call->scratch, *inputs, used.items[i]);
    }
  }
  return GF_OK;
}

static gf_status make_print(logging *log, gf_node *print, const char *op, const char *name) {
  gf_graph *graph = log->call->graph;
  gf_arena *scratch = log->call->scratch;
  gf_dtype *types;
  GF_NEW(types, scratch, print->input_count);
  for (int i = 0; i < print->input_count; i++) {
    types[i] = gf_edge_type(graph, print->inputs[i]);
  }
  const char *shown_op = log->show_op ? gf_arena_printf(scratch, ";%s;", op) : "";
  const char *shown_name = log->show_name ? gf_arena_printf(scratch, ";%s;", name) : "";
  GF_TRY_ALLOC(shown_op && shown_name);
  const char *message = gf_arena_printf(scratch, "%s%s%s", shown_op, shown_name, log->message);
  GF_TRY_ALLOC(message);
  gf_attr attrs[] = {
      GF_TYPE_ATTR("T", types[0]),
      GF_TYPES_ATTR("U", types + 1, print->input_count - 1),
      GF_STRING_ATTR("message", message),
      GF_INT_ATTR("first_n", log->first_n),
      GF_INT_ATTR("summarize", log->summarize),
  };
  gf_node_set_op(print, "Print");
  print->attr_count = 0;
  return gf_node_set_attrs(graph, print, attrs, GF_COUNT_OF(attrs));
}

// Nothing would run a Print after an output, so the Print takes over the output's name.
static gf_status log_output(logging *log, gf_node *node, const char *print_name) {
  gf_graph *graph = log->call->graph;
  const char *name = gf_arena_printf(log->call->scratch, "%s__logged__", node->name);
  GF_TRY_ALLOC(name && (name = gf_graph_fresh_name(graph, name)));
  gf_node *copy;
  GF_TRY(gf_graph_add_copy(graph, node, name, &copy));
  GF_TRY(gf_editor_adopt_new_nodes(&log->editor));
  gf_edge inputs[] = {{copy->id, 0}, {copy->id, 0}};
  GF_TRY(gf_editor_set_inputs(&log->editor, node, inputs, 2));
  return make_print(log, node, copy->op, print_name);
}

static gf_status log_node(logging *log, gf_node *node) {
  gf_editor *editor = &log->editor;
  edge_list inputs = {0};
  const char *name = gf_arena_printf(log->call->scratch, "%s__print__", node->name);
  GF_TRY_ALLOC(name);
  GF_TRY(list_inputs(log, node, &inputs));
  if (inputs.count == 0) {
    bool is_output = gf_editor_is_pinned(editor, node->id) && !gf_editor_is_fed(editor, node->id) &&
                     gf_node_is_pure(node) && gf_node_output_count(node) == 1 &&
                     is_printable(editor->graph, (gf_edge){node->id, 0});
    return is_output ? log_output(log, node, name) : GF_OK;
  }
  gf_node *print;
  GF_TRY(gf_editor_add(editor, name, "Print", inputs.items, (int)inputs.count, &print));
  GF_TRY(make_print(log, print, node->op, print->name));
  gf_editor_redirect(editor, inputs.items[0], (gf_edge){print->id, 0});
  return GF_OK;
}

static gf_status insert_logging(gf_pass_call *call) {
  const gf_parameters *parameters = &call->parameters;
  logging log = {.call = call, .message = "", .first_n = -1, .summarize = 1024};
  GF_TRY(gf_parameter_set(call->scratch, parameters, "op", &log.ops));
  GF_TRY(gf_parameter_text(parameters, "message", &log.message));
  GF_TRY(gf_parameter_bool(parameters, "show_op", &log.show_op));
  GF_TRY(gf_parameter_bool(parameters, "show_name", &log.show_name));
  GF_TRY(gf_parameter_int(parameters, "first_n", &log.first_n));
  GF_TRY(gf_parameter_int(parameters, "summarize", &log.summarize));
  GF_TRY(gf_editor_open(call->context, call->scratch, call->graph, call->interface, &log.editor));
  for (gf_node_id id = 0, count = call->graph->node_count; id < count; id++) {
    GF_TRY(gf_context_poll_every(call->context, id));
    gf_node *node = call->graph->nodes[id];
    if (node->removed || !is_chosen(&log, node)) {
      continue;
    }
    GF_TRY(node->def ? log_node(&log, node)
                     : gf_pass_warn(call, "the types of op '%s' are unknown, so it is not logged",
                                    node->op));
  }
  return GF_OK;
}

GF_TRANSFORMS(insert_logging,
              {"insert_logging", "Adds a Print after each chosen node.",
               "op prefix show_op show_name message first_n summarize", .run = insert_logging});
