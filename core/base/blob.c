#include "core/base/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/accounting.h"

gf_blob *gf_blob_create(gf_budget *budget, size_t size) {
  gf_blob *blob = gf_alloc(budget, GF_MIN(size, SIZE_MAX - GF_ALIGNMENT) + GF_ALIGNMENT);
  if (blob) {
    *blob = (gf_blob){.data = (uint8_t *)blob + GF_ALIGNMENT,
                      .size = size,
                      .references = 1,
                      .release_data = NULL};
  }
  return blob;
}

gf_blob *gf_blob_copy_of(gf_budget *budget, gf_bytes bytes) {
  gf_blob *blob = gf_blob_create(budget, bytes.size);
  if (blob) {
    gf_copy(blob->data, bytes.data, bytes.size);
  }
  return blob;
}

static gf_blob *wrap(gf_budget *budget, void *data, size_t size, void (*release)(void *, size_t)) {
  gf_blob *blob = gf_alloc(budget, sizeof *blob);
  if (!blob) {
    release(data, size);
    return NULL;
  }
  *blob = (gf_blob){.data = data, .size = size, .references = 1, .release_data = release};
  return blob;
}

static void free_block(void *data, size_t size) {
  (void)size;
  gf_free(data);
}

static void unmap(void *data, size_t size) {
  munmap(data, size);
}

gf_blob *gf_blob_adopt(gf_budget *budget, void *block, size_t size) {
  return wrap(budget, block, size, free_block);
}

void *gf_blob_block(gf_blob *blob) {
  if (!blob->release_data) {
    return blob;
  }
  return blob->release_data == free_block ? blob->data : NULL;
}

static gf_status map_descriptor(gf_budget *budget, int file, gf_blob **blob) {
  struct stat info;
  GF_REQUIRE(fstat(file, &info) == 0 && S_ISREG(info.st_mode), "it is not a regular file");
  size_t size = (size_t)info.st_size;
  if (size == 0) {
    GF_TRY_ALLOC(*blob = gf_blob_create(budget, 0));
    return GF_OK;
  }
  void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "%s", strerror(errno));
  }
  GF_TRY_ALLOC(*blob = wrap(budget, data, size, unmap));
  return GF_OK;
}

gf_status gf_blob_map_file(gf_budget *budget, const char *path, gf_blob **blob) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    return gf_error(errno == ENOENT ? GF_NOT_FOUND : GF_INVALID_ARGUMENT, "cannot open '%s': %s",
                    path, strerror(errno));
  }
  gf_status status = map_descriptor(budget, file, blob);
  close(file);
  return gf_status_prefix(status, "cannot read '%s'", path);
}

gf_blob *gf_blob_retain(gf_blob *blob) {
  if (blob) {
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
  }
  return blob;
}

void gf_blob_release(gf_blob *blob) {
  if (blob && atomic_fetch_sub(&blob->references, 1) == 1) {
    if (blob->release_data) {
      blob->release_data(blob->data, blob->size);
    }
    gf_free(blob);
  }
}
