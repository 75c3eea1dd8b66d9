// Writes graphs, their nodes and the subgraphs of fused nodes.
#include "core/formats/graphdef_parts.h"
#include "core/graph/fused.h"
#include "core/graph/interface.h"

void *gf_writer_alloc(gf_writer writer, size_t count, size_t size) {
  return gf_arena_zeroed(count * size < GF_ROPE_BORROWS_FROM ? writer.scratch : writer.rope->arena,
                         count, size);
}

gf_status gf_write_message_field(gf_rope *rope, uint32_t number, const ProtobufCMessage *message) {
  GF_TRY(gf_wire_open_field(rope, number, protobuf_c_message_get_packed_size(message)));
  return gf_wire_pack(message, rope);
}

static gf_status append_rope(gf_rope *rope, const gf_rope *other) {
  for (size_t i = 0; i < other->pieces.count; i++) {
    GF_TRY(gf_rope_append(rope, other->pieces.items[i]));
  }
  return GF_OK;
}

gf_status gf_write_rope_field(gf_rope *rope, uint32_t number, const gf_rope *payload) {
  GF_TRY(gf_wire_open_field(rope, number, payload->size));
  return append_rope(rope, payload);
}

typedef Tf__RemoteFusedGraphExecuteInfo__TensorShapeTypeProto port_message;

static gf_status write_ports(gf_writer writer, const gf_graph *graph, const gf_fused_port *ports,
                             size_t count, char ***names, port_message ***specs,
                             size_t *spec_count) {
  GF_WRITER_NEW(*names, writer, count);
  GF_WRITER_NEW(*specs, writer, count);
  *spec_count = count;
  for (size_t i = 0; i < count; i++) {
    GF_TRY(gf_spell_input(writer, graph, NULL, ports[i].edge, &(*names)[i]));
    GF_WRITER_NEW((*specs)[i], writer, 1);
    tf__remote_fused_graph_execute_info__tensor_shape_type_proto__init((*specs)[i]);
    (*specs)[i]->dtype = (Tf__DataType)ports[i].dtype;
    GF_TRY(gf_write_shape(writer, &ports[i].shape, &(*specs)[i]->shape));
    *spec_count = ports[i].dtype ? *spec_count : 0;
  }
  return GF_OK;
}

// A fused attribute is framed here rather than by protobuf-c, which would need its subgraph, and so
// its weights, in one piece.
typedef struct GF_NAMED_FIELDS fused_entry {
  const char *key;
  gf_rope graph;
  Tf__RemoteFusedGraphExecuteInfo info;  // All but the graph.
  size_t info_size, value_size, size;
} fused_entry;

static gf_status prepare_fused(gf_writer writer, const gf_attr *attr, fused_entry *entry) {
  const gf_fused *fused = attr->fused;
  *entry = (fused_entry){.key = attr->name,
                         .graph = {.arena = writer.rope->arena},
                         .info = TF__REMOTE_FUSED_GRAPH_EXECUTE_INFO__INIT};
  Tf__RemoteFusedGraphExecuteInfo *info = &entry->info;
  GF_TRY(gf_graphdef_export(writer.context, fused->graph, &entry->graph));
  info->executor_name = (char *)fused->executor;
  info->serialized_executor_parameters =
      (ProtobufCBinaryData){fused->parameters.size, (uint8_t *)fused->parameters.data};
  info->n_graph_input_node_name = (size_t)fused->input_count;
  info->n_graph_output_node_name = (size_t)fused->output_count;
  GF_TRY(write_ports(writer, fused->graph, fused->inputs, info->n_graph_input_node_name,
                     &info->graph_input_node_name, &info->default_graph_input_tensor_shape,
                     &info->n_default_graph_input_tensor_shape));
  GF_TRY(write_ports(writer, fused->graph, fused->outputs, info->n_graph_output_node_name,
                     &info->graph_output_node_name, &info->default_graph_output_tensor_shape,
                     &info->n_default_graph_output_tensor_shape));
  entry->info_size = gf_wire_field_size(GF_FUSED_GRAPH, entry->graph.size) +
                     protobuf_c_message_get_packed_size(&info->base);
  entry->value_size = gf_wire_field_size(GF_VALUE_STRING, entry->info_size);
  entry->size = gf_wire_field_size(GF_ENTRY_KEY, strlen(entry->key)) +
                gf_wire_field_size(GF_ENTRY_VALUE, entry->value_size);
  return GF_OK;
}

static gf_status write_fused(gf_rope *rope, const fused_entry *entry) {
  GF_TRY(gf_wire_open_field(rope, GF_NODE_ATTR, entry->size));
  GF_TRY(gf_wire_open_field(rope, GF_ENTRY_KEY, strlen(entry->key)));
  GF_TRY(gf_rope_append(rope, gf_bytes_of(entry->key)));
  GF_TRY(gf_wire_open_field(rope, GF_ENTRY_VALUE, entry->value_size));
  GF_TRY(gf_wire_open_field(rope, GF_VALUE_STRING, entry->info_size));
  GF_TRY(gf_write_rope_field(rope, GF_FUSED_GRAPH, &entry->graph));
  return gf_wire_pack(&entry->info.base, rope);
}

static gf_status drop_lost_colocations(gf_writer writer, const gf_graph *graph, gf_attr *attr) {
  static const char prefix[] = "loc:@";
  gf_bytes *kept;
  GF_WRITER_NEW(kept, writer, attr->count);
  int count = 0;
  for (int i = 0; i < attr->count; i++) {
    const char *entry = (const char *)attr->strings[i].data;
    if (strncmp(entry, prefix, sizeof prefix - 1) != 0 ||
        gf_graph_find(graph, entry + sizeof prefix - 1)) {
      kept[count++] = attr->strings[i];
    }
  }
  attr->strings = kept;
  attr->count = count;
  return GF_OK;
}

static gf_status write_attrs(gf_writer writer, const gf_graph *graph, const gf_node *node,
                             Tf__NodeDef *message, fused_entry *fused) {
  GF_WRITER_NEW(message->attr, writer, node->attr_count);
  for (int i = 0; i < node->attr_count; i++) {
    gf_attr attr = node->attrs[i];
    if (attr.kind == GF_ATTR_FUSED && !fused->key) {
      GF_TRY(prepare_fused(writer, &attr, fused));
      continue;
    }
    if (attr.kind == GF_ATTR_STRING && attr.is_list && gf_streq(attr.name, "_class")) {
      GF_TRY(drop_lost_colocations(writer, graph, &attr));
      if (attr.count == 0) {
        continue;
      }
    }
    GF_TRY(gf_write_attr(writer, &attr, &message->attr[message->n_attr++]));
  }
  return GF_OK;
}

gf_status gf_write_node(gf_writer writer, uint32_t number, const gf_graph *graph,
                        const gf_function *function, const gf_node *node) {
  GF_TRY(gf_context_poll_every(writer.context, node->id));
  gf_arena_reset(writer.scratch);
  Tf__NodeDef message = TF__NODE_DEF__INIT;
  fused_entry fused = {};
  message.name = (char *)node->name;
  message.op = (char *)node->op;
  message.device = (char *)node->device;
  GF_WRITER_NEW(message.input, writer, node->input_count + node->control_count);
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    gf_edge edge = i < node->input_count
                       ? node->inputs[i]
                       : (gf_edge){node->controls[i - node->input_count], GF_NO_PORT};
    GF_TRY(gf_spell_input(writer, graph, function, edge, &message.input[message.n_input++]));
  }
  GF_TRY(gf_blame(write_attrs(writer, graph, node, &message, &fused), node));
  size_t size = tf__node_def__get_packed_size(&message) + node->other_fields.size;
  GF_TRY(gf_wire_open_field(writer.rope, number,
                            size + (fused.key ? gf_wire_field_size(GF_NODE_ATTR, fused.size) : 0)));
  GF_TRY(gf_wire_pack(&message.base, writer.rope));
  GF_TRY(fused.key ? write_fused(writer.rope, &fused) : GF_OK);
  return gf_rope_append(writer.rope, node->other_fields);
}

static gf_status write_nodes(gf_writer writer, const gf_graph *graph) {
  GF_SCRATCH(scratch, writer.context);
  bool *written;
  GF_NEW(written, &scratch, graph->node_count);
  for (int64_t i = 0; i < (int64_t)graph->file_order_count + graph->node_count; i++) {
    const gf_node *node = graph->nodes[i < graph->file_order_count ? graph->file_order[i]
                                                                   : i - graph->file_order_count];
    if (!node->removed && !written[node->id]) {
      written[node->id] = true;
      GF_TRY(gf_write_node(writer, GF_GRAPH_NODE, graph, NULL, node));
    }
  }
  return GF_OK;
}

gf_status gf_graphdef_export(const gf_context *context, const gf_graph *graph, gf_rope *rope) {
  GF_SCRATCH(scratch, context);
  gf_writer writer = {.context = context, .rope = rope, .scratch = &scratch};
  size_t start = rope->size;
  GF_TRY(write_nodes(writer, graph));
  GF_TRY(graph->library ? gf_write_library(writer, graph->library) : GF_OK);
  if (graph->other_fields.size == 0 && graph->producer != 0) {
    Tf__VersionDef versions = TF__VERSION_DEF__INIT;
    versions.producer = graph->producer;
    GF_TRY(gf_write_message_field(rope, GF_GRAPH_VERSIONS, &versions.base));
  }
  GF_TRY(gf_rope_append(rope, graph->other_fields));
  if (rope->size - start > INT32_MAX) {
    return gf_error(GF_RESOURCE_EXHAUSTED,
                    "the graph would take %zu bytes, past protobuf's limit of 2 GiB",
                    rope->size - start);
  }
  return GF_OK;
}
