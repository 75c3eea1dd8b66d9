// Reference-counted bytes: an upload, a mapped file or a tensor's storage. Slices of a blob stay
// valid while someone holds a reference. Counting is thread-safe; null blobs are ignored.
#pragma once

#include <stdatomic.h>

#include "core/base/bytes.h"
#include "core/base/memory.h"

typedef struct GF_NAMED_FIELDS gf_blob {
  uint8_t *data;
  size_t size;
  atomic_size_t references;
  void (*release_data)(void *data, size_t size);
} gf_blob;

// Uninitialised and aligned. Null on refusal, as for gf_alloc.
gf_blob *gf_blob_create(gf_budget *budget, size_t size);
gf_blob *gf_blob_copy_of(gf_budget *budget, gf_bytes bytes);

// Takes over a block from gf_alloc, and frees it even on refusal.
gf_blob *gf_blob_adopt(gf_budget *budget, void *block, size_t size);

// Maps a regular file read-only.
gf_status gf_blob_map_file(gf_budget *budget, const char *path, gf_blob **blob);

gf_blob *gf_blob_retain(gf_blob *blob);
void gf_blob_release(gf_blob *blob);

static inline gf_bytes gf_blob_bytes(const gf_blob *blob) {
  return (gf_bytes){blob->data, blob->size};
}

static inline void gf_blob_cleanup(gf_blob **blob) {
  gf_blob_release(*blob);
}
#define GF_AUTO_BLOB(name) GF_CLEANUP(gf_blob_cleanup) gf_blob *name = NULL
