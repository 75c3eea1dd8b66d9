#include "server/service/models/repository.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/formats/saved_model/files.h"
#include "core/tensor/json.h"

static gf_status list_model_folder(const gf_repository *repository, gf_arena *arena,
                                   const char *name, gf_names *entries) {
  const char *folder = gf_arena_printf(arena, "%s/%s", repository->folder, name);
  GF_TRY_ALLOC(folder);
  return gf_list_folder(arena, folder, entries);
}

gf_status gf_repository_find(const gf_repository *repository, gf_arena *arena, const char *name,
                             gf_model_listing *listing) {
  *listing = (gf_model_listing){.name = name};
  if (!gf_is_model_name(name)) {
    return GF_OK;
  }
  GF_TRY(gf_store_list_versions(repository->store, arena, name, &listing->versions));
  listing->is_stored = listing->versions.count > 0;
  if (listing->is_stored || !repository->folder) {
    return GF_OK;
  }
  gf_names entries;
  GF_TRY(list_model_folder(repository, arena, name, &entries));
  return gf_parse_versions(arena, &entries, "", &listing->versions);
}

gf_status gf_repository_require(const gf_repository *repository, gf_arena *arena, const char *name,
                                int64_t version, gf_model_listing *listing) {
  GF_TRY(gf_repository_find(repository, arena, name, listing));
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

static gf_status add_listings(const gf_repository *repository, gf_arena *arena,
                              const gf_names *names, bool stored, gf_model_listings *listings) {
  for (size_t i = 0; i < names->count; i++) {
    gf_model_listing listing;
    GF_TRY(gf_repository_find(repository, arena, names->items[i], &listing));
    if (listing.versions.count > 0 && listing.is_stored == stored) {
      GF_PUSH(arena, *listings, listing);
    }
  }
  return GF_OK;
}

gf_status gf_repository_list(const gf_repository *repository, gf_arena *arena,
                             gf_model_listings *listings) {
  *listings = (gf_model_listings){0};
  gf_names names;
  GF_TRY(gf_store_list_models(repository->store, arena, &names));
  GF_TRY(add_listings(repository, arena, &names, true, listings));
  if (repository->folder) {
    GF_TRY(gf_list_folder(arena, repository->folder, &names));
    GF_TRY(add_listings(repository, arena, &names, false, listings));
  }
  return GF_OK;
}

static gf_status locate_stored(const gf_store *store, const gf_context *context, gf_arena *arena,
                               const char *name, int64_t version, gf_model_location *location) {
  GF_AUTO_BLOB(text);
  GF_TRY(gf_store_read_model(store, context, name, version, &text));
  GF_TRY(gf_status_forgive(
      gf_json_parse(context, arena, gf_blob_bytes(text), NULL, &location->definition)));
  location->id = location->stamp =
      cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(location->definition, "graph"));
  if (!location->id) {
    return gf_error(GF_INTERNAL,
                    "the store's file models/%s/%" PRId64
                    ".json is damaged; delete this version, and PUT the model again",
                    name, version);
  }
  return GF_OK;
}

// The version's folder may be written with leading zeros.
static gf_status find_version_folder(const gf_repository *repository, gf_arena *arena,
                                     const char *name, int64_t version, const char **path) {
  gf_names entries;
  GF_TRY(list_model_folder(repository, arena, name, &entries));
  for (size_t i = 0; i < entries.count; i++) {
    if (gf_parse_version(entries.items[i], "") == version) {
      *path = gf_arena_printf(arena, "%s/%s/%s", repository->folder, name, entries.items[i]);
      GF_TRY_ALLOC(*path);
      return GF_OK;
    }
  }
  return gf_error(GF_NOT_FOUND, "it has been removed");
}

static gf_status locate_in_folder(gf_arena *arena, const char *folder,
                                  gf_model_location *location) {
  gf_names entries;
  GF_TRY(gf_list_folder(arena, folder, &entries));
  const char *graph = entries.count == 1 ? entries.items[0] : NULL;
  bool is_saved_model = false;
  for (size_t i = 0; i < entries.count; i++) {
    if (gf_is_saved_model_file(entries.items[i])) {
      // In byte order a .cpb comes before the .pb that is read instead, and a .pbtxt after it.
      graph = is_saved_model && gf_streq(graph, "saved_model.pb") ? graph : entries.items[i];
      is_saved_model = true;
    }
  }
  if (!graph && access(folder, F_OK) != 0) {
    return gf_unreadable_file(folder);
  }
  if (!graph) {
    return gf_error(GF_NOT_FOUND, "its folder holds neither a SavedModel nor one graph file");
  }
  const char *file = gf_arena_printf(arena, "%s/%s", folder, graph);
  const char *index = gf_arena_printf(arena, "%s/variables/variables.index", folder);
  GF_TRY_ALLOC(file && index);
  struct stat info, weights = {0};
  if (stat(file, &info) != 0) {
    return gf_unreadable_file(file);
  }
  // In a cache of links, versions with other weights share one graph file. A model may have none.
  if (is_saved_model) {
    stat(index, &weights);
  }
  location->path = is_saved_model ? folder : file;
  location->stamp = gf_arena_printf(arena, "%s@%ju:%jd.%ld@%ju:%jd.%ld", file,
                                    (uintmax_t)info.st_ino, (intmax_t)info.st_ctim.tv_sec,
                                    info.st_ctim.tv_nsec, (uintmax_t)weights.st_ino,
                                    (intmax_t)weights.st_ctim.tv_sec, weights.st_ctim.tv_nsec);
  GF_TRY_ALLOC(location->stamp);
  return GF_OK;
}

gf_status gf_repository_locate(const gf_repository *repository, const gf_context *context,
                               gf_arena *arena, const gf_model_listing *listing, int64_t version,
                               gf_model_location *location) {
  *location = (gf_model_location){};
  if (listing->is_stored) {
    return locate_stored(repository->store, context, arena, listing->name, version, location);
  }
  const char *folder = NULL;
  GF_TRY(find_version_folder(repository, arena, listing->name, version, &folder));
  return locate_in_folder(arena, folder, location);
}
