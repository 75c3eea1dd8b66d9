#include "server/service/verbs/models.h"

#include "server/service/model.h"
#include "server/service/verbs/verbs.h"

gf_status gf_models_list(gf_call *call) {
  const gf_repository *repository = &call->service->repository;
  gf_model_listings listings;
  GF_TRY(gf_repository_list(repository, &call->arena, &listings));
  cJSON *reply = cJSON_CreateObject();
  cJSON *models = cJSON_AddArrayToObject(reply, "models");
  for (size_t i = 0; i < listings.count; i++) {
    const gf_model_listing *listing = &listings.items[i];
    int64_t latest = listing->versions.items[listing->versions.count - 1];
    cJSON *entry = gf_json_append_object(models);
    cJSON_AddStringToObject(entry, "name", listing->name);
    cJSON_AddNumberToObject(entry, "version", (double)latest);
    cJSON *versions = cJSON_AddArrayToObject(entry, "versions");
    for (size_t v = 0; v < listing->versions.count; v++) {
      cJSON_AddItemToArray(versions, cJSON_CreateNumber((double)listing->versions.items[v]));
    }
    gf_model_location location = {};
    if (listing->is_stored) {
      // It may have been deleted just now.
      gf_status_free(gf_repository_locate(repository, &call->context, &call->arena, listing, latest,
                                          &location));
    }
    if (location.id) {
      cJSON_AddStringToObject(entry, "graph", location.id);
    }
  }
  return gf_reply_json(call, reply);
}

const gf_field gf_model_fields[] = {GF_GRAPH_FIELDS,
                                    {"inputs", GF_FIELD_TENSORS},
                                    {"outputs", GF_FIELD_TENSORS},
                                    GF_RUN_OPTION_FIELDS,
                                    {0}};

static gf_status require_stored(const gf_model_listing *listing) {
  if (listing->versions.count > 0 && !listing->is_stored) {
    return gf_error(GF_FAILED_PRECONDITION, "model '%s' comes from the folder of --models",
                    listing->name);
  }
  return GF_OK;
}

static gf_status check_definition(gf_call *call, gf_model *model) {
  GF_REQUIRE(gf_is_model_name(model->name),
             "a model's name has 1 to 128 letters, digits, '_', '-' or '.', and no '.' first");
  GF_TRY(gf_check_fields(call->spec, "the model", gf_model_fields));
  gf_model_listing listing;
  GF_TRY(gf_repository_find(&call->service->repository, &call->arena, model->name, &listing));
  GF_TRY(require_stored(&listing));
  GF_TRY(gf_source_find(call, "graph", &model->source));
  GF_TRY(gf_call_refuse_leftovers(call));
  gf_tensor_names names;
  GF_TRY(gf_names_read(call, call->spec, GF_STRICT, &names));
  GF_REQUIRE(!gf_names_have_data(&names), "a model's inputs take no data");
  return gf_model_compile(call, model);
}

gf_status gf_models_define(gf_call *call, const char *name) {
  gf_model model = {.name = name, .definition = call->spec};
  GF_TRY(check_definition(call, &model));
  GF_TRY(gf_source_store(call, &model.source));
  cJSON *definition = cJSON_Duplicate(call->spec, true);
  cJSON_DeleteItemFromObjectCaseSensitive(definition, "graph");
  cJSON_AddStringToObject(definition, "graph", model.source.id);
  const char *text = cJSON_Print(definition);
  GF_TRY(gf_json_status());
  gf_new_version added = {.name = name,
                          .definition = gf_bytes_of(text),
                          .id = model.source.id,
                          .graph = model.source.bytes};
  GF_TRY(gf_store_add_model(&call->service->store, &call->context, &added));
  cJSON_AddStringToObject(definition, "name", name);
  cJSON_AddNumberToObject(definition, "version", (double)added.version);
  call->reply.created = added.is_only_version;
  return gf_reply_json(call, definition);
}

gf_status gf_models_delete(gf_call *call, const char *name, int64_t version) {
  gf_model_listing listing;
  GF_TRY(gf_repository_require(&call->service->repository, &call->arena, name, version, &listing));
  GF_TRY(require_stored(&listing));
  GF_TRY(gf_store_remove_model(&call->service->store, &call->context, name, version));
  return gf_model_forget_state(call, name, version);
}
