// Placed arguments: a selection recorded on the nodes, in TensorFlow 1's format. Each node has its
// roles joined by ':', and a role is "kind[,port,index[,executor,node name]]".
#include <stdlib.h>

#include "core/base/buffer.h"
#include "core/fusion/annotations.h"
#include "core/fusion/job.h"
#include "core/graph/edge_map.h"
#include "core/graph/signature.h"

#define ROLES_ATTR "_remote_fused_graph_node_type"

typedef enum role_kind {
  UNUSED,
  GRAPH_INPUT,
  GRAPH_OUTPUT,
  FUSED_NODE,
  BORDER_INPUT,
  BORDER_OUTPUT,
  KIND_COUNT,
} role_kind;

enum { MAX_FIELDS = 5 };
static const int field_counts[KIND_COUNT] = {1, MAX_FIELDS, 3, 1, 3, 3};

typedef struct placed_tensor {
  gf_edge edge;
  int32_t index;
} placed_tensor;

typedef struct marks {
  GF_LIST(placed_tensor) tensors[KIND_COUNT];
  bool any_fused_node;
} marks;

bool gf_graph_is_fuse_ready(const gf_graph *graph, const gf_interface *interface) {
  for (size_t i = 0; i < interface->inputs.count; i++) {
    if (!gf_attr_string(graph->nodes[interface->inputs.items[i].edge.node], ROLES_ATTR)[0]) {
      return false;
    }
  }
  return interface->inputs.count > 0;
}

static bool read_number(const char *text, int32_t *number) {
  char *end;
  long value = strtol(text, &end, 10);
  *number = (int32_t)value;
  return end != text && !*end && value >= 0 && value < INT32_MAX;
}

static gf_status read_role(gf_fusion_job *job, const gf_node *node, char *role, marks *found) {
  const char *fields[MAX_FIELDS] = {"", "", "", "", ""};
  int count = 0;
  while (role && count < MAX_FIELDS) {
    fields[count++] = strsep(&role, ",");
  }
  int32_t kind;
  placed_tensor tensor = {{node->id, 0}, 0};
  bool sound =
      !role && read_number(fields[0], &kind) && kind < KIND_COUNT && count == field_counts[kind] &&
      (count == 1 ||
       (read_number(fields[1], &tensor.edge.port) && read_number(fields[2], &tensor.index)));
  GF_REQUIRE(sound && (kind != GRAPH_INPUT || (fields[3][0] && fields[4][0])),
             "attribute " ROLES_ATTR " is '%s', but must be roles such as '1,0,0,cpu,fused:4,0,0'",
             gf_attr_string(node, ROLES_ATTR));
  if (kind == GRAPH_INPUT) {
    job->options.executor = fields[3];
    job->options.node_name = fields[4];
  }
  if (kind == FUSED_NODE) {
    job->selected[node->id] = found->any_fused_node = true;
  }
  if (count > 1) {
    GF_PUSH(job->arena, found->tensors[kind], tensor);
  }
  return GF_OK;
}

static int by_index(const void *left, const void *right) {
  const placed_tensor *a = left;
  const placed_tensor *b = right;
  if (a->index != b->index) {
    return a->index < b->index ? -1 : 1;
  }
  return a->edge.node != b->edge.node ? a->edge.node - b->edge.node : a->edge.port - b->edge.port;
}

static gf_status read_marks(gf_fusion_job *job, marks *found) {
  GF_FOR_EACH_NODE(node, job->graph) {
    char *roles = gf_arena_text(job->arena, gf_bytes_of(gf_attr_string(node, ROLES_ATTR)));
    GF_TRY_ALLOC(roles);
    while (roles && roles[0]) {
      GF_TRY(gf_blame(read_role(job, node, strsep(&roles, ":"), found), node));
    }
  }
  for (int kind = 0; kind < KIND_COUNT; kind++) {
    if (found->tensors[kind].count > 1) {
      qsort(found->tensors[kind].items, found->tensors[kind].count, sizeof(placed_tensor),
            by_index);
    }
  }
  return GF_OK;
}

static bool agrees_with_record(const gf_graph *graph, const gf_feed *feed) {
  gf_fact recorded = gf_annotated_fact(graph, feed->edge);
  return (!feed->dtype || !recorded.dtype || feed->dtype == recorded.dtype) &&
         gf_shape_merge(&recorded.shape, feed->data ? &feed->data->shape : &feed->shape);
}

// The name of a tensor in which the given inputs differ from the recorded ones, or null.
static gf_status find_other_input(gf_fusion_job *job, const marks *found, const char **name) {
  gf_edge_map given = {{.arena = job->arena}};
  gf_edge_map recorded = {{.arena = job->arena}};
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    GF_TRY(gf_edge_map_set(&given, job->interface.inputs.items[i].edge, true));
  }
  *name = NULL;
  for (size_t i = 0; i < found->tensors[GRAPH_INPUT].count; i++) {
    gf_edge edge = found->tensors[GRAPH_INPUT].items[i].edge;
    GF_TRY(gf_edge_map_set(&recorded, edge, true));
    if (gf_edge_map_get(&given, edge) == GF_NOT_MAPPED) {
      *name = job->graph->nodes[edge.node]->name;
    }
  }
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    const gf_feed *feed = &job->interface.inputs.items[i];
    if (gf_edge_map_get(&recorded, feed->edge) == GF_NOT_MAPPED ||
        !agrees_with_record(job->graph, feed)) {
      *name = feed->name;
    }
  }
  return GF_OK;
}

static gf_status take_selection(gf_fusion_job *job, const marks *found) {
  // The recorded outputs stay fetchable, whatever this request asks for. Growing copies the list.
  job->interface.outputs.capacity = job->interface.outputs.count;
  for (size_t i = 0; i < found->tensors[GRAPH_OUTPUT].count; i++) {
    gf_edge edge = found->tensors[GRAPH_OUTPUT].items[i].edge;
    const gf_node *node = job->graph->nodes[edge.node];
    edge.port = node->def && edge.port >= gf_node_output_count(node) ? GF_NO_PORT : edge.port;
    GF_PUSH(job->arena, job->interface.outputs, (gf_fetch){node->name, edge});
  }
  job->options.selector = found->any_fused_node ? GF_SELECT_NODES : GF_SELECT_BORDER;
  for (size_t i = 0; !found->any_fused_node && i < found->tensors[BORDER_INPUT].count; i++) {
    GF_PUSH(job->arena, job->border_inputs, found->tensors[BORDER_INPUT].items[i].edge);
  }
  for (size_t i = 0; !found->any_fused_node && i < found->tensors[BORDER_OUTPUT].count; i++) {
    GF_PUSH(job->arena, job->border_outputs, found->tensors[BORDER_OUTPUT].items[i].edge);
  }
  return GF_OK;
}

gf_status gf_read_placed_arguments(gf_fusion_job *job) {
  marks found = {0};
  const char *other_input;
  GF_TRY(read_marks(job, &found));
  GF_TRY(find_other_input(job, &found, &other_input));
  const gf_executor *executor = gf_executors_find(job->options.executors, job->options.executor);
  if (found.tensors[GRAPH_INPUT].count == 0) {
    job->declined = gf_arena_printf(job->arena, "the graph has no placed arguments");
  } else if (!executor || !gf_executor_describe(executor).enabled) {
    job->declined = gf_arena_printf(
        job->arena, "the arguments were placed for the executor '%s', which is %s here",
        job->options.executor, executor ? "disabled" : "missing");
  } else if (other_input) {
    job->declined =
        gf_arena_printf(job->arena,
                        "the arguments were placed for other inputs: '%s' differs in name, type or "
                        "shape",
                        other_input);
  } else if (!found.any_fused_node && found.tensors[BORDER_OUTPUT].count == 0) {
    job->declined = gf_arena_printf(job->arena, "the placed arguments select no node");
  } else {
    return take_selection(job, &found);
  }
  GF_TRY_ALLOC(job->declined);
  return GF_OK;
}

typedef struct role_text {
  const char *text;
  struct role_text *next;
} role_text;

static gf_status add_role(gf_fusion_job *job, role_text **roles, role_kind kind, gf_edge edge,
                          size_t index) {
  role_text *role;
  GF_NEW(role, job->arena, 1);
  int port = GF_MAX(edge.port, 0);
  if (kind == GRAPH_INPUT) {
    role->text = gf_arena_printf(job->arena, "%d,%d,%zu,%s,%s", kind, port, index,
                                 job->options.executor, job->options.node_name);
  } else {
    role->text =
        kind == FUSED_NODE ? "3" : gf_arena_printf(job->arena, "%d,%d,%zu", kind, port, index);
  }
  GF_TRY_ALLOC(role->text);
  role->next = roles[edge.node];
  roles[edge.node] = role;
  return GF_OK;
}

// Adds them last to first, so that each node's list comes out in order.
static gf_status gather_roles(gf_fusion_job *job, role_text **roles) {
  for (size_t i = job->border_outputs.count; i-- > 0;) {
    GF_TRY(add_role(job, roles, BORDER_OUTPUT, job->border_outputs.items[i], i));
  }
  for (size_t i = job->border_inputs.count; i-- > 0;) {
    GF_TRY(add_role(job, roles, BORDER_INPUT, job->border_inputs.items[i], i));
  }
  GF_FOR_EACH_NODE(node, job->graph) {
    if (job->selected[node->id] && job->options.selector != GF_SELECT_BORDER) {
      GF_TRY(add_role(job, roles, FUSED_NODE, (gf_edge){node->id, 0}, 0));
    }
  }
  for (size_t i = job->interface.outputs.count; i-- > 0;) {
    GF_TRY(add_role(job, roles, GRAPH_OUTPUT, job->interface.outputs.items[i].edge, i));
  }
  for (size_t i = job->interface.inputs.count; i-- > 0;) {
    GF_TRY(add_role(job, roles, GRAPH_INPUT, job->interface.inputs.items[i].edge, i));
  }
  return GF_OK;
}

gf_status gf_write_placed_arguments(gf_fusion_job *job) {
  GF_REQUIRE(!strpbrk(job->options.executor, ",:"),
             "the executor's name '%s' cannot be placed, as it has a comma or a colon",
             job->options.executor);
  GF_REQUIRE(job->interface.inputs.count > 0,
             "arguments are placed on a graph's inputs, and it has none: name them in the inputs");
  role_text **roles;
  GF_NEW(roles, job->arena, job->node_count);
  GF_TRY(gather_roles(job, roles));
  GF_AUTO_BUFFER text = gf_buffer_make(job->context->budget, job->context->limits->max_reply_size,
                                       "reply size (--max-reply-size)");
  GF_FOR_EACH_NODE(node, job->graph) {
    text.size = 0;
    gf_buffer_append_text(&text, roles[node->id] ? "" : "0");
    for (const role_text *role = roles[node->id]; role; role = role->next) {
      gf_buffer_printf(&text, "%s%s", role->text, role->next ? ":" : "");
    }
    GF_TRY(gf_buffer_status(&text));
    gf_attr attr = {.name = ROLES_ATTR, .kind = GF_ATTR_STRING, .string = gf_buffer_bytes(&text)};
    GF_TRY(gf_node_set_attr(job->graph, node, attr));
  }
  return GF_OK;
}

gf_status gf_clear_placed_arguments(gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(gf_node_remove_attr(graph, node, ROLES_ATTR));
  }
  return GF_OK;
}
