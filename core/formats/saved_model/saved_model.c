#include "core/formats/saved_model/saved_model.h"

#include <stdlib.h>

#include "core/base/buffer.h"
#include "core/formats/graphdef.h"
#include "core/formats/recognize.h"
#include "core/formats/saved_model/checkpoint.h"
#include "core/formats/saved_model/freeze.h"
#include "core/formats/saved_model/serving_nodes.h"
#include "core/formats/saved_model/shape_proto.h"
#include "core/formats/text.h"
#include "core/formats/wire.h"
#include "core/graph/inline.h"
#include "core/graph/prune.h"
#include "proto/saved_model.pb-c.h"

typedef Tf__SavedModelOutline__MetaGraph meta_graph;
typedef Tf__SignatureDef__TensorEntry signature_tensor;

static gf_status unpack_model(const gf_context *context, gf_arena *arena, gf_bytes bytes,
                              Tf__SavedModelOutline **model) {
  GF_TRY(gf_refuse_lfs_pointer(bytes));
  if (gf_is_text(bytes)) {
    GF_AUTO_BLOB(wire);
    GF_TRY(gf_text_to_wire(context, &tf__saved_model__descriptor, bytes, GF_SKIP_UNKNOWN_NAMES,
                           &wire));
    GF_TRY(gf_arena_hold(arena, wire));
    bytes = gf_blob_bytes(wire);
  }
  GF_TRY(gf_wire_unpack(context, arena, &tf__saved_model_outline__descriptor, bytes, 0, model));
  GF_REQUIRE((*model)->n_meta_graphs > 0, "it holds no graph");
  return GF_OK;
}

// The one tagged "serve" with the fewest other tags (such as "gpu"), else the first.
static const meta_graph *choose_meta_graph(const Tf__SavedModelOutline *model) {
  const meta_graph *chosen = model->meta_graphs[0];
  size_t fewest = SIZE_MAX;
  for (size_t i = 0; i < model->n_meta_graphs; i++) {
    const Tf__SavedModelOutline__MetaInfo *info = model->meta_graphs[i]->meta_info_def;
    for (size_t j = 0; info && j < info->n_tags; j++) {
      if (gf_streq(info->tags[j], "serve") && info->n_tags < fewest) {
        chosen = model->meta_graphs[i];
        fewest = info->n_tags;
      }
    }
  }
  return chosen;
}

// Gives null if the model has no signatures and none was asked for.
static gf_status choose_signature(const gf_context *context, const meta_graph *meta,
                                  const char *asked, const Tf__SignatureDef **signature) {
  const char *wanted = asked ? asked : "serving_default";
  GF_AUTO_BUFFER keys = gf_buffer_make(context->budget, 2048, "the list of signatures");
  size_t count = 0;
  *signature = NULL;
  for (size_t i = 0; i < meta->n_signature_def; i++) {
    const Tf__MetaGraphDef__SignatureEntry *entry = meta->signature_def[i];
    if (!entry->value || strncmp(entry->key, "__saved_model_", strlen("__saved_model_")) == 0) {
      continue;
    }
    *signature = entry->value;
    if (gf_streq(entry->key, wanted)) {
      return GF_OK;
    }
    gf_buffer_printf(&keys, "%s'%s'", count++ ? ", " : "", entry->key);
  }
  GF_REQUIRE(!asked && count <= 1, "the SavedModel has no signature '%s'; %s%.*s", wanted,
             count ? "set \"signature\" to one of " : "it has none", (int)keys.size,
             keys.size ? (const char *)keys.data : "");
  return GF_OK;
}

static int by_key(const void *a, const void *b) {
  return strcmp((*(signature_tensor *const *)a)->key, (*(signature_tensor *const *)b)->key);
}

// In the order of their keys, since a file's order is arbitrary.
static gf_status add_aliases(gf_module *module, signature_tensor **tensors, size_t count,
                             bool is_output) {
  if (count > 1) {
    qsort(tensors, count, sizeof *tensors, by_key);
  }
  for (size_t i = 0; i < count; i++) {
    const Tf__TensorInfo *info = tensors[i]->value;
    if (!info || !*info->name) {
      return gf_unimplemented(
          "'%s' in the signature is a sparse or ragged tensor; export its parts as dense ones",
          tensors[i]->key);
    }
    // Reference types are numbered from 100 up.
    gf_alias alias = {.key = tensors[i]->key,
                      .is_output = is_output,
                      .dtype = (gf_dtype)(info->dtype % 100),
                      .shape = GF_UNKNOWN_SHAPE};
    GF_TRY(gf_graph_resolve(module->graph, "signature tensor", info->name, &alias.edge));
    GF_TRY(info->tensor_shape ? gf_shape_from_proto(info->tensor_shape, &alias.shape) : GF_OK);
    GF_PUSH(&module->arena, module->aliases, alias);
  }
  return GF_OK;
}

// Inputs are targets rather than feeds, so that what gives them a default stays.
static gf_status interface_of_aliases(gf_arena *arena, const gf_module *module,
                                      gf_interface *interface) {
  for (size_t i = 0; i < module->aliases.count; i++) {
    const gf_alias *alias = &module->aliases.items[i];
    if (alias->is_output) {
      GF_PUSH(arena, interface->outputs, (gf_fetch){alias->key, alias->edge});
    } else {
      GF_PUSH(arena, interface->targets, alias->edge.node);
    }
  }
  return GF_OK;
}

static gf_status read_variable(gf_checkpoint *checkpoint, const gf_node *node,
                               gf_saved_variable saved, gf_constant *value) {
  GF_TRY(gf_checkpoint_read(checkpoint, saved.key, saved.slice, value));
  gf_dtype declared = gf_attr_type(node, "dtype");
  GF_REQUIRE(value->dtype == declared, "the variable is %s, but the checkpoint holds %s",
             gf_dtype_name(declared), gf_dtype_name(value->dtype));
  return GF_OK;
}

// `saved` covers the first `saved_count` nodes; those that inlining added follow.
static gf_status freeze(const gf_context *context, gf_graph *graph, gf_files files,
                        const gf_saved_variable *saved, gf_node_id saved_count,
                        const gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  gf_checkpoint *checkpoint = NULL;
  const gf_constant **values;
  GF_NEW(values, &scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    if (!gf_is_restorable(node)) {
      continue;
    }
    if (node->id >= saved_count || !saved[node->id].key) {
      return gf_blame(gf_unimplemented("the SavedModel keeps no value for this variable"), node);
    }
    if (!checkpoint) {
      GF_TRY(gf_checkpoint_open(context, graph->arena, files, "variables/variables", &checkpoint));
    }
    gf_constant *value;
    GF_NEW(value, &scratch, 1);
    GF_TRY(gf_blame(read_variable(checkpoint, node, saved[node->id], value), node));
    values[node->id] = value;
  }
  return gf_freeze_variables(context, graph, interface, values);
}

static gf_status keep_what_serves(const gf_context *context, const meta_graph *meta, gf_files files,
                                  gf_module *module) {
  GF_SCRATCH(scratch, context);
  gf_graph *graph = module->graph;
  gf_node_id saved_count = graph->node_count;
  gf_saved_variable *saved;
  gf_interface interface = {};
  const char *restore_op = meta->saver_def ? meta->saver_def->restore_op_name : "";
  GF_TRY(gf_find_saved_variables(context, &scratch, graph, restore_op, &saved));
  GF_TRY(interface_of_aliases(&scratch, module, &interface));
  GF_TRY(gf_add_serving_nodes(context, &scratch, graph, saved, &interface));
  GF_REQUIRE(interface.outputs.count > 0,
             "the SavedModel has no signature to serve; pass signatures= to tf.saved_model.save");
  GF_TRY(gf_graph_prune(context, graph, &interface));
  GF_TRY(gf_inline_all(context, graph, &(gf_inline_options){.calls = true}));
  GF_TRY(gf_graph_prune(context, graph, &interface));
  GF_TRY(freeze(context, graph, files, saved, saved_count, &interface));
  GF_TRY(gf_graph_prune(context, graph, &interface));
  const gf_library *reachable;
  GF_TRY(gf_library_reachable(context, &module->arena, graph, &reachable));
  graph->library = reachable;
  return GF_OK;
}

gf_status gf_saved_model_read(const gf_context *context, gf_bytes model, gf_files files,
                              const char *signature, gf_module *module) {
  gf_arena *arena = &module->arena;
  Tf__SavedModelOutline *outline;
  GF_TRY(gf_status_prefix(unpack_model(context, arena, model, &outline), "saved_model.pb"));
  const meta_graph *meta = choose_meta_graph(outline);
  const Tf__SignatureDef *chosen;
  GF_TRY(choose_signature(context, meta, signature, &chosen));
  gf_bytes graph = {meta->graph_def.data, meta->graph_def.len};
  ProtobufCBinaryData ops =
      meta->meta_info_def ? meta->meta_info_def->stripped_op_list : (ProtobufCBinaryData){};
  GF_TRY(gf_graphdef_read(context, arena, graph, (gf_bytes){ops.data, ops.len}, &module->graph));
  if (chosen) {
    GF_TRY(add_aliases(module, chosen->inputs, chosen->n_inputs, false));
    GF_TRY(add_aliases(module, chosen->outputs, chosen->n_outputs, true));
  }
  return keep_what_serves(context, meta, files, module);
}
