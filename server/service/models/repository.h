// Finds models and their versions. A model is defined in the store, or else found under --models as
// NAME/VERSION/, a folder with a SavedModel or one graph file. Nothing is remembered, so every
// server on the same folders sees a new version at once. Results live in the caller's arena.
#pragma once

#include <cjson/cJSON.h>

#include "server/service/models/store.h"

enum { GF_LATEST_VERSION = -1 };

typedef struct GF_NAMED_FIELDS gf_repository {
  const gf_store *store;
  const char *folder;  // That of --models; may be null.
} gf_repository;

typedef struct GF_NAMED_FIELDS gf_model_listing {
  const char *name;
  gf_versions versions;  // In rising order.
  bool is_stored;
} gf_model_listing;
typedef GF_LIST(gf_model_listing) gf_model_listings;

// Takes any text as a name. An unknown model has no versions.
gf_status gf_repository_find(const gf_repository *repository, gf_arena *arena, const char *name,
                             gf_model_listing *listing);

// The same, but GF_NOT_FOUND unless the model has that version.
gf_status gf_repository_require(const gf_repository *repository, gf_arena *arena, const char *name,
                                int64_t version, gf_model_listing *listing);

gf_status gf_repository_list(const gf_repository *repository, gf_arena *arena,
                             gf_model_listings *listings);

// Where one version's graph is.
typedef struct GF_NAMED_FIELDS gf_model_location {
  cJSON *definition;  // What was PUT; null for a model in a folder.
  const char *id;     // Of a stored graph, or else null.
  const char *path;   // Of a graph file or a SavedModel's folder, or else null.
  const char *stamp;  // Changes whenever the graph does.
} gf_model_location;

gf_status gf_repository_locate(const gf_repository *repository, const gf_context *context,
                               gf_arena *arena, const gf_model_listing *listing, int64_t version,
                               gf_model_location *location);
