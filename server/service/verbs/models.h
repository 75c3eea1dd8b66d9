// Named models, which the serving protocols run. A model is defined in the store, or else found
// under --models as NAME/VERSION/, a folder with a SavedModel or one graph file. Both are looked
// up for each request, so every server on the same folders sees a new version at once.
#pragma once

#include "server/service/run.h"

enum { GF_LATEST_VERSION = -1 };

// The inputs or the outputs of a model.
typedef struct GF_NAMED_FIELDS gf_model_ports {
  size_t count;
  bool are_inputs;
  const char **names;
  gf_strmap indices;     // By name.
  const char **tensors;  // What each name stands for, as "node:port".
  gf_dtype *dtypes;
  gf_shape *shapes;
} gf_model_ports;

// It lasts as long as the call.
typedef struct GF_NAMED_FIELDS gf_model {
  const char *name;
  int64_t version;
  gf_versions versions;  // All that it has, in rising order.
  cJSON *definition;
  gf_source source;
  bool is_saved_model;
  gf_model_ports inputs, outputs;
} gf_model;

// `signature`, unless null or empty, replaces the model's own.
gf_status gf_model_open(gf_call *call, const char *name, int64_t version, const char *signature,
                        gf_model *model);

// Runs the model on `run->names`, which must be its own inputs and outputs; without outputs, all.
gf_status gf_model_run(gf_call *call, const gf_model *model, gf_run *run);

typedef struct GF_NAMED_FIELDS gf_model_listing {
  const char *name;
  gf_versions versions;
  bool is_stored;
} gf_model_listing;
typedef GF_LIST(gf_model_listing) gf_model_listings;

gf_status gf_models_find_all(gf_call *call, gf_model_listings *listings);

// These reply. Defining reads the call's spec, and makes the next version only if it compiles.
gf_status gf_models_list(gf_call *call);
gf_status gf_models_define(gf_call *call, const char *name);
gf_status gf_models_delete(gf_call *call, const char *name, int64_t version);  // Latest: all.
