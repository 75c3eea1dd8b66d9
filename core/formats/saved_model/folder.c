#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/formats/saved_model/files.h"

static void close_file(FILE **file) {
  if (*file) {
    fclose(*file);
  }
}

// Not mapped: a served model outlives any promise that its files stay as they are.
static gf_status read_file(void *folder, gf_arena *arena, const char *name, gf_bytes *contents) {
  const char *path = gf_arena_printf(arena, "%s/%s", (const char *)folder, name);
  GF_TRY_ALLOC(path);
  GF_CLEANUP(close_file) FILE *file = fopen(path, "rbe");
  struct stat info;
  GF_REQUIRE(file && fstat(fileno(file), &info) == 0, "cannot read '%s': %m", path);
  size_t size = (size_t)info.st_size;
  uint8_t *data = gf_arena_alloc(arena, size);
  GF_TRY_ALLOC(data);
  GF_REQUIRE(fread(data, 1, size, file) == size, "cannot read all of '%s'", path);
  *contents = (gf_bytes){data, size};
  return GF_OK;
}

gf_status gf_files_of_folder(gf_arena *arena, const char *path, gf_files *files, gf_bytes *model) {
  static const char *const names[] = {"saved_model.pb", "saved_model.pbtxt"};
  *files = (gf_files){.read = read_file, .argument = (void *)path};
  for (size_t i = 0; i < GF_COUNT_OF(names); i++) {
    const char *candidate = gf_arena_printf(arena, "%s/%s", path, names[i]);
    GF_TRY_ALLOC(candidate);
    if (access(candidate, F_OK) == 0) {
      return read_file(files->argument, arena, names[i], model);
    }
  }
  return gf_invalid("folder '%s' has no saved_model.pb; name the folder that holds it", path);
}
