#include "server/service/verbs/models.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "core/base/suggest.h"
#include "core/ops/inference.h"
#include "core/tensor/json.h"
#include "server/service/verbs/verbs.h"

static gf_status find_versions(gf_call *call, const char *name, gf_model_listing *listing) {
  *listing = (gf_model_listing){.name = name};
  if (!gf_is_model_name(name)) {
    return GF_OK;
  }
  GF_TRY(gf_store_list_versions(&call->service->store, &call->arena, name, &listing->versions));
  listing->is_stored = listing->versions.count > 0;
  const char *root = call->service->options.models;
  if (listing->is_stored || !root) {
    return GF_OK;
  }
  const char *folder = gf_arena_printf(&call->arena, "%s/%s", root, name);
  GF_TRY_ALLOC(folder);
  gf_names entries;
  GF_TRY(gf_list_folder(&call->arena, folder, &entries));
  return gf_parse_versions(&call->arena, &entries, "", &listing->versions);
}

static gf_status require_versions(gf_call *call, const char *name, int64_t version,
                                  gf_model_listing *listing) {
  GF_TRY(find_versions(call, name, listing));
  if (listing->versions.count == 0) {
    return gf_error(GF_NOT_FOUND, "there is no model '%.200s'; GET /v1/models lists them", name);
  }
  bool found = version == GF_LATEST_VERSION;
  for (size_t i = 0; i < listing->versions.count; i++) {
    found |= listing->versions.items[i] == version;
  }
  return found ? GF_OK
               : gf_error(GF_NOT_FOUND, "model '%s' has no version %" PRId64, name, version);
}

static gf_status locate_stored(gf_call *call, gf_model *model) {
  GF_AUTO_BLOB(text);
  GF_TRY(gf_store_read_model(&call->service->store, &call->context, model->name, model->version,
                             &text));
  GF_TRY(
      gf_json_parse(&call->context, &call->arena, gf_blob_bytes(text), NULL, &model->definition));
  const char *id = gf_json_text(model->definition, "graph", "");
  model->source = (gf_source){
      .id = id, .cache_name = id, .signature = gf_json_text(model->definition, "signature", NULL)};
  return GF_OK;
}

// The version's folder, which may be written with leading zeros.
static gf_status find_version_folder(gf_call *call, const gf_model *model, const char **path) {
  const char *folder =
      gf_arena_printf(&call->arena, "%s/%s", call->service->options.models, model->name);
  GF_TRY_ALLOC(folder);
  gf_names entries;
  GF_TRY(gf_list_folder(&call->arena, folder, &entries));
  for (size_t i = 0; i < entries.count; i++) {
    if (gf_parse_version(entries.items[i], "") == model->version) {
      GF_TRY_ALLOC(*path = gf_arena_printf(&call->arena, "%s/%s", folder, entries.items[i]));
      return GF_OK;
    }
  }
  return gf_error(GF_NOT_FOUND, "it has been removed");
}

// Its cache name holds the graph file's identity, so that a file put in its place is read anew.
static gf_status locate_in_folder(gf_call *call, gf_model *model) {
  const char *folder = NULL;
  GF_TRY(find_version_folder(call, model, &folder));
  gf_names entries;
  GF_TRY(gf_list_folder(&call->arena, folder, &entries));
  const char *graph = entries.count == 1 ? entries.items[0] : NULL;
  bool is_saved_model = false;
  for (size_t i = 0; i < entries.count && !is_saved_model; i++) {
    is_saved_model = gf_is_choice("saved_model.pb|saved_model.pbtxt", entries.items[i]);
    graph = is_saved_model ? entries.items[i] : graph;
  }
  if (!graph) {
    return gf_error(GF_NOT_FOUND, "its folder holds neither a SavedModel nor one graph file");
  }
  const char *file = gf_arena_printf(&call->arena, "%s/%s", folder, graph);
  GF_TRY_ALLOC(file);
  struct stat info;
  if (stat(file, &info) != 0) {
    return gf_system_error("read its graph");
  }
  model->source = (gf_source){
      .path = is_saved_model ? folder : file,
      .cache_name = gf_arena_printf(&call->arena, "%s@%ju:%jd.%ld", file, (uintmax_t)info.st_ino,
                                    (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec)};
  GF_TRY_ALLOC(model->source.cache_name);
  GF_TRY_ALLOC(model->definition = cJSON_CreateObject());
  return GF_OK;
}

static gf_status create_ports(gf_arena *arena, size_t count, gf_model_ports *ports) {
  ports->count = count;
  ports->indices = (gf_strmap){.arena = arena};
  GF_NEW(ports->names, arena, count);
  GF_NEW(ports->tensors, arena, count);
  GF_NEW(ports->dtypes, arena, count);
  GF_NEW(ports->shapes, arena, count);
  return GF_OK;
}

static gf_status set_port(gf_arena *arena, const gf_graph *graph, const gf_facts *facts,
                          const char *name, gf_edge edge, gf_model_ports *ports, size_t index) {
  const gf_fact *fact = gf_facts_at(facts, edge);
  GF_TRY_ALLOC(ports->tensors[index] =
                   gf_arena_printf(arena, "%s:%d", graph->nodes[edge.node]->name, edge.port));
  GF_TRY_ALLOC(ports->names[index] = gf_arena_text(arena, gf_bytes_of(name)));
  ports->dtypes[index] = fact->dtype;
  ports->shapes[index] = fact->shape;
  return gf_strmap_set(&ports->indices, gf_bytes_of(ports->names[index]), (int64_t)index);
}

// The names in a definition, apart from whatever tensors the call itself carries.
static gf_status read_definition(gf_call *call, const gf_model *model, gf_tensor_names *names) {
  gf_part raw_tensors = call->raw_tensors;
  size_t part_count = call->parts.count;
  call->raw_tensors = (gf_part){};
  call->parts.count = 0;
  gf_status status = gf_names_read(call, model->definition, GF_STRICT, names);
  call->raw_tensors = raw_tensors;
  call->parts.count = part_count;
  return status;
}

typedef struct description_job {
  gf_call *call;
  const gf_model *model;
} description_job;

// The value is a gf_model with only its ports and its kind.
static gf_status describe(const gf_context *context, gf_arena *arena, void *argument,
                          void **value) {
  gf_call *call = ((description_job *)argument)->call;
  const gf_model *model = ((description_job *)argument)->model;
  gf_module *module = NULL;
  GF_TRY(gf_source_open(call, &model->source, &module));
  gf_tensor_names names;
  GF_TRY(read_definition(call, model, &names));
  gf_interface interface;
  GF_TRY(gf_names_resolve(call, &names, module, &interface));
  GF_SCRATCH(scratch, context);
  gf_facts facts;
  GF_TRY(gf_graph_infer(context, &scratch, module->graph, &interface, GF_INFER_LENIENT, &facts));
  gf_model *result = NULL;
  GF_NEW(result, arena, 1);
  result->is_saved_model = module->aliases.count > 0;
  result->inputs.are_inputs = true;
  GF_TRY(create_ports(arena, interface.inputs.count, &result->inputs));
  GF_TRY(create_ports(arena, interface.outputs.count, &result->outputs));
  for (size_t i = 0; i < interface.inputs.count; i++) {
    const gf_feed *feed = &interface.inputs.items[i];
    GF_TRY(set_port(arena, module->graph, &facts, feed->name, feed->edge, &result->inputs, i));
  }
  for (size_t i = 0; i < interface.outputs.count; i++) {
    const gf_fetch *fetch = &interface.outputs.items[i];
    GF_TRY(set_port(arena, module->graph, &facts, fetch->name, fetch->edge, &result->outputs, i));
  }
  *value = result;
  return GF_OK;
}

static gf_status find_ports(gf_call *call, gf_model *model) {
  description_job job = {call, model};
  void *value = NULL;
  if (model->source.cache_name) {
    GF_AUTO_BUFFER key = gf_source_key(call, &model->source, "ports");
    gf_key_add(&key, cJSON_PrintUnformatted(model->definition));
    GF_TRY(gf_json_status());
    GF_TRY(gf_call_borrow(call, &key, describe, &job, &value));
  } else {
    GF_TRY(describe(&call->context, &call->arena, &job, &value));
  }
  const gf_model *described = value;
  model->is_saved_model = described->is_saved_model;
  model->inputs = described->inputs;
  model->outputs = described->outputs;
  return GF_OK;
}

static gf_status open_version(gf_call *call, bool is_stored, const char *signature,
                              gf_model *model) {
  GF_TRY(is_stored ? locate_stored(call, model) : locate_in_folder(call, model));
  const char *own = model->source.signature ? model->source.signature : "serving_default";
  if (signature && *signature && !gf_streq(signature, own)) {
    model->source.signature = signature;
    cJSON_DeleteItemFromObjectCaseSensitive(model->definition, "inputs");
    cJSON_DeleteItemFromObjectCaseSensitive(model->definition, "outputs");
  }
  return find_ports(call, model);
}

gf_status gf_model_open(gf_call *call, const char *name, int64_t version, const char *signature,
                        gf_model *model) {
  gf_model_listing listing;
  GF_TRY(require_versions(call, name, version ?: GF_LATEST_VERSION, &listing));
  // OpenVINO's clients ask for the latest as version 0.
  version = version == 0 && listing.versions.items[0] != 0 ? GF_LATEST_VERSION : version;
  // A folder that is still being copied does not open, and the version before it goes on serving.
  bool tries_older = version == GF_LATEST_VERSION && !listing.is_stored;
  for (size_t left = listing.versions.count;; left--) {
    int64_t candidate = version == GF_LATEST_VERSION ? listing.versions.items[left - 1] : version;
    *model = (gf_model){.name = name, .version = candidate, .versions = listing.versions};
    gf_status status = open_version(call, listing.is_stored, signature, model);
    gf_code code = gf_status_code(status);
    if (!tries_older || left == 1 || (code != GF_INVALID_ARGUMENT && code != GF_NOT_FOUND)) {
      return gf_status_prefix(status, "version %" PRId64 " of model '%s'", candidate, name);
    }
    gf_status_free(status);
  }
}

static gf_status find_port(const gf_model *model, const gf_model_ports *ports, const char *name,
                           size_t *index) {
  const int64_t found = gf_strmap_get(&ports->indices, gf_bytes_of(name));
  if (found != GF_NOT_MAPPED) {
    *index = (size_t)found;
    return GF_OK;
  }
  gf_suggestions suggestions = {.wanted = name};
  for (size_t i = 0; i < ports->count; i++) {
    gf_suggestions_offer(&suggestions, ports->names[i]);
  }
  return gf_invalid("model '%s' has no %s '%.200s'%s", model->name,
                    ports->are_inputs ? "input" : "output", name,
                    gf_suggestions_text(&suggestions));
}

// Puts the inputs in the model's order, so that every request finds the same session.
static gf_status arrange_inputs(gf_call *call, const gf_model *model, gf_tensor_names *names) {
  gf_input *arranged = NULL;
  GF_NEW(arranged, &call->arena, model->inputs.count);
  for (size_t i = 0; i < names->inputs.count; i++) {
    gf_input *input = &names->inputs.items[i];
    size_t index = 0;
    GF_TRY(find_port(model, &model->inputs, input->name, &index));
    GF_REQUIRE(!arranged[index].name, "input '%.200s' is given twice", input->name);
    GF_TRY(gf_input_read(call, input, model->inputs.dtypes[index]));
    arranged[index] = *input;
  }
  for (size_t i = 0; i < model->inputs.count; i++) {
    GF_REQUIRE(arranged[i].name, "model '%s' needs the input '%.200s'", model->name,
               model->inputs.names[i]);
  }
  names->inputs.items = arranged;
  names->inputs.count = names->inputs.capacity = model->inputs.count;
  return GF_OK;
}

static gf_status complete_run(gf_call *call, const gf_model *model, gf_run *run) {
  run->source = model->source;
  run->options = model->definition;
  gf_names *outputs = &run->names.outputs;
  for (size_t i = 0; i < outputs->count; i++) {
    GF_TRY(find_port(model, &model->outputs, outputs->items[i], &(size_t){0}));
  }
  if (outputs->count == 0) {
    *outputs = (gf_names){model->outputs.names, model->outputs.count, model->outputs.count};
  }
  return arrange_inputs(call, model, &run->names);
}

gf_status gf_model_run(gf_call *call, const gf_model *model, gf_run *run) {
  GF_TRY(complete_run(call, model, run));
  return gf_run_graph(call, run);
}

static gf_status add_listings(gf_call *call, const gf_names *names, bool stored,
                              gf_model_listings *listings) {
  for (size_t i = 0; i < names->count; i++) {
    gf_model_listing listing;
    GF_TRY(find_versions(call, names->items[i], &listing));
    if (listing.versions.count > 0 && listing.is_stored == stored) {
      GF_PUSH(&call->arena, *listings, listing);
    }
  }
  return GF_OK;
}

gf_status gf_models_find_all(gf_call *call, gf_model_listings *listings) {
  *listings = (gf_model_listings){0};
  gf_names names;
  GF_TRY(gf_store_list_models(&call->service->store, &call->arena, &names));
  GF_TRY(add_listings(call, &names, true, listings));
  if (call->service->options.models) {
    GF_TRY(gf_list_folder(&call->arena, call->service->options.models, &names));
    GF_TRY(add_listings(call, &names, false, listings));
  }
  return GF_OK;
}

gf_status gf_models_list(gf_call *call) {
  gf_model_listings listings;
  GF_TRY(gf_models_find_all(call, &listings));
  cJSON *reply = cJSON_CreateObject();
  cJSON *models = cJSON_AddArrayToObject(reply, "models");
  for (size_t i = 0; i < listings.count; i++) {
    const gf_model_listing *listing = &listings.items[i];
    gf_model latest = {.name = listing->name,
                       .version = listing->versions.items[listing->versions.count - 1]};
    cJSON *entry = gf_json_append_object(models);
    cJSON_AddStringToObject(entry, "name", listing->name);
    cJSON_AddNumberToObject(entry, "version", (double)latest.version);
    cJSON *versions = cJSON_AddArrayToObject(entry, "versions");
    for (size_t v = 0; v < listing->versions.count; v++) {
      cJSON_AddItemToArray(versions, cJSON_CreateNumber((double)listing->versions.items[v]));
    }
    if (listing->is_stored) {
      gf_status_free(locate_stored(call, &latest));  // It may have been deleted just now.
    }
    if (latest.source.id) {
      cJSON_AddStringToObject(entry, "graph", latest.source.id);
    }
  }
  return gf_reply_json(call, reply);
}

static const gf_field definition_fields[] = {
    {"graph", GF_FIELD_GRAPH},     {"signature", GF_FIELD_TEXT}, {"inputs", GF_FIELD_TENSORS},
    {"outputs", GF_FIELD_TENSORS}, GF_RUN_OPTION_FIELDS,         {0}};

static gf_status check_definition(gf_call *call, const char *name) {
  GF_REQUIRE(gf_is_model_name(name),
             "a model's name has 1 to 128 letters, digits, '_', '-' or '.', and no '.' first");
  GF_TRY(gf_check_fields(call->spec, "the model", definition_fields, NULL));
  const cJSON *inputs = gf_json_member(call->spec, "inputs");
  for (const cJSON *input = inputs ? inputs->child : NULL; input; input = input->next) {
    GF_REQUIRE(!gf_json_member(input, "data"), "a model's inputs take no 'data'");
  }
  gf_model_listing listing;
  GF_TRY(find_versions(call, name, &listing));
  if (listing.versions.count > 0 && !listing.is_stored) {
    return gf_error(GF_FAILED_PRECONDITION, "model '%s' comes from the folder of --models", name);
  }
  return GF_OK;
}

static gf_status check_compiles(gf_call *call, gf_model *model) {
  GF_TRY(find_ports(call, model));
  gf_run run = {};
  for (size_t i = 0; i < model->inputs.count; i++) {
    GF_PUSH(&call->arena, run.names.inputs,
            (gf_input){.name = model->inputs.names[i],
                       .dtype = model->inputs.dtypes[i],
                       .shape = model->inputs.shapes[i]});
  }
  GF_TRY(complete_run(call, model, &run));
  return gf_run_compile(call, &run);
}

gf_status gf_models_define(gf_call *call, const char *name) {
  GF_TRY(check_definition(call, name));
  gf_model model = {.name = name, .definition = call->spec};
  GF_TRY(gf_source_find(call, "graph", &model.source));
  GF_TRY(check_compiles(call, &model));
  GF_TRY(gf_source_store(call, &model.source));
  cJSON *definition = cJSON_Duplicate(call->spec, true);
  cJSON_DeleteItemFromObjectCaseSensitive(definition, "graph");
  cJSON_AddStringToObject(definition, "graph", model.source.id);
  const char *text = cJSON_Print(definition);
  GF_TRY(gf_json_status());
  GF_TRY(gf_store_add_model(&call->service->store, &call->context, name, model.source.id,
                            gf_bytes_of(text), &model.version));
  cJSON_AddStringToObject(definition, "name", name);
  cJSON_AddNumberToObject(definition, "version", (double)model.version);
  call->reply.created = model.version == 1;
  return gf_reply_json(call, definition);
}

gf_status gf_models_delete(gf_call *call, const char *name, int64_t version) {
  gf_model_listing listing;
  GF_TRY(require_versions(call, name, version, &listing));
  if (!listing.is_stored) {
    return gf_error(GF_FAILED_PRECONDITION, "model '%s' comes from the folder of --models", name);
  }
  return gf_store_remove_model(&call->service->store, &call->context, name, version);
}
