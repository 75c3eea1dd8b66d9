#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>

#include "core/base/buffer.h"
#include "core/base/strmap.h"
#include "core/formats/recognize.h"
#include "core/formats/saved_model/files.h"

typedef struct GF_NAMED_FIELDS members {
  gf_strmap paths;
  GF_LIST(gf_bytes) contents;
  const char *root;  // The folder of saved_model.pb: empty, or ending in a slash.
  gf_bytes model;
} members;

typedef struct GF_NAMED_FIELDS unpacking {
  const gf_context *context;
  gf_arena *arena;
  gf_bytes bytes;
  struct archive *reader;
  members *kept;
  int64_t inflated;
  const char *description;  // Of an archive that is something else.
} unpacking;

static gf_status damaged(const unpacking *work) {
  const char *reason = archive_error_string(work->reader);
  if (archive_errno(work->reader) == ENOMEM) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "no memory is left to read the archive");
  }
  return gf_invalid("the archive is damaged, encrypted or cut short: %s",
                    reason ? reason : "a member is malformed");
}

// Headers, and members that are passed over, count too: they cost time.
static gf_status check_progress(const unpacking *work, int64_t upcoming) {
  size_t limit = work->context->limits->max_inflated_size;
  int64_t size =
      GF_MAX(gf_saturating_add(work->inflated, upcoming), archive_filter_bytes(work->reader, 0));
  if ((uint64_t)size > limit) {
    return gf_error(GF_RESOURCE_EXHAUSTED,
                    "the archive inflates past the limit of %zu bytes (--max-inflated-size)",
                    limit);
  }
  return gf_context_poll(work->context);
}

static bool lies_within(gf_bytes part, gf_bytes whole) {
  uintptr_t offset = (uintptr_t)part.data - (uintptr_t)whole.data;
  return offset <= whole.size && part.size <= whole.size - offset;
}

// Gives an empty block at the end of the member.
static gf_status next_block(unpacking *work, gf_bytes *block, int64_t *offset) {
  int result;
  do {
    const void *data = NULL;
    la_int64_t at = 0;
    result = archive_read_data_block(work->reader, &data, &block->size, &at);
    *block = result == ARCHIVE_OK ? (gf_bytes){data, block->size} : (gf_bytes){0};
    *offset = at;
    work->inflated += (int64_t)block->size;
    GF_TRY(check_progress(work, 0));
  } while (result == ARCHIVE_OK && block->size == 0);
  return result == ARCHIVE_OK || result == ARCHIVE_EOF ? GF_OK : damaged(work);
}

static gf_status skip_member(unpacking *work) {
  gf_bytes block;
  do {
    GF_TRY(next_block(work, &block, &(int64_t){0}));
  } while (block.size > 0);
  return GF_OK;
}

static gf_status read_member(unpacking *work, size_t size, gf_bytes *contents) {
  gf_bytes block;
  int64_t offset;
  GF_TRY(next_block(work, &block, &offset));
  if (block.size == size && size > 0 && lies_within(block, work->bytes)) {
    *contents = block;
    return skip_member(work);  // Checksums are compared at the end.
  }
  uint8_t *data = gf_arena_alloc(work->arena, size);
  GF_TRY_ALLOC(data);
  size_t filled = 0;
  while (block.size > 0) {
    if (offset < (int64_t)filled || (size_t)offset > size || block.size > size - (size_t)offset) {
      return damaged(work);
    }
    memset(data + filled, 0, (size_t)offset - filled);  // A hole in a sparse file.
    work->inflated += offset - (int64_t)filled;
    memcpy(data + offset, block.data, block.size);
    filled = (size_t)offset + block.size;
    GF_TRY(next_block(work, &block, &offset));
  }
  memset(data + filled, 0, size - filled);
  work->inflated += (int64_t)(size - filled);
  *contents = (gf_bytes){data, size};
  return GF_OK;
}

static gf_status keep_model(unpacking *work, const char *path, const char *name, gf_bytes model) {
  members *kept = work->kept;
  const char *root =
      gf_arena_text(work->arena, (gf_bytes){(const uint8_t *)path, (size_t)(name - path)});
  GF_TRY_ALLOC(root);
  GF_REQUIRE(!kept->root || gf_streq(kept->root, root),
             "the archive holds several SavedModels, in '%s' and '%s'; send one", kept->root, root);
  if (!kept->root || gf_streq(name, "saved_model.pb")) {
    kept->model = model;
  }
  kept->root = root;
  return GF_OK;
}

static gf_status unpack_member(unpacking *work, struct archive_entry *entry) {
  const char *listed = archive_entry_pathname(entry);
  int64_t size = GF_MAX(archive_entry_size(entry), 0);
  GF_TRY(check_progress(work, size));
  if (!listed || archive_entry_filetype(entry) != AE_IFREG) {
    return skip_member(work);
  }
  const char *name = basename(listed);
  bool is_model = gf_streq(name, "saved_model.pb") || gf_streq(name, "saved_model.pbtxt");
  if (!is_model && strncmp(name, "variables.", strlen("variables.")) != 0) {
    work->description = work->description ? work->description : gf_describe_archive_member(listed);
    return skip_member(work);
  }
  const char *path = gf_arena_text(work->arena, gf_bytes_of(listed));
  GF_TRY_ALLOC(path);
  gf_bytes contents;
  GF_TRY(read_member(work, (size_t)size, &contents));
  if (is_model) {
    return keep_model(work, path, basename(path), contents);
  }
  GF_TRY(gf_strmap_set(&work->kept->paths, gf_bytes_of(path), (int64_t)work->kept->contents.count));
  GF_PUSH(work->arena, work->kept->contents, contents);
  return GF_OK;
}

static gf_status unpack(unpacking *work) {
  // Anything but success would mean that libarchive runs an outside program.
  int (*const supports[])(struct archive *) = {
      archive_read_support_format_zip_seekable, archive_read_support_format_tar,
      archive_read_support_filter_gzip,         archive_read_support_filter_bzip2,
      archive_read_support_filter_xz,           archive_read_support_filter_zstd};
  for (size_t i = 0; i < GF_COUNT_OF(supports); i++) {
    if (supports[i](work->reader) != ARCHIVE_OK) {
      return gf_error(GF_INTERNAL, "libarchive lacks one of gzip, bzip2, xz and zstd");
    }
  }
  if (archive_read_open_memory(work->reader, work->bytes.data, work->bytes.size) != ARCHIVE_OK) {
    GF_REQUIRE(work->bytes.data[0] != 'P', "the zip archive is damaged or cut short");
    return gf_invalid(
        "this is a compressed file (such as .gz) but no tar archive, or it is cut short; send a "
        "GraphDef uncompressed, or a SavedModel folder as a zip or tar archive");
  }
  struct archive_entry *entry;
  for (int result; (result = archive_read_next_header(work->reader, &entry)) != ARCHIVE_EOF;) {
    GF_TRY(result == ARCHIVE_OK || result == ARCHIVE_WARN ? unpack_member(work, entry)
                                                          : damaged(work));
  }
  GF_REQUIRE(work->kept->root, "this is %s",
             work->description ? work->description
                               : "an archive with no saved_model.pb; send a SavedModel's folder");
  return GF_OK;
}

static gf_status find_member(void *argument, gf_arena *arena, const char *name,
                             gf_bytes *contents) {
  const members *kept = argument;
  const char *path = gf_arena_printf(arena, "%s%s", kept->root, name);
  GF_TRY_ALLOC(path);
  int64_t index = gf_strmap_get(&kept->paths, gf_bytes_of(path));
  GF_REQUIRE(index != GF_NOT_MAPPED,
             "the archive lacks the file '%s'; archive the SavedModel's whole folder, and follow "
             "any links (tar -h)",
             path);
  *contents = kept->contents.items[index];
  return GF_OK;
}

gf_status gf_files_of_archive(const gf_context *context, gf_arena *arena, gf_bytes archive,
                              gf_files *files, gf_bytes *model) {
  unpacking work = {.context = context, .arena = arena, .bytes = archive};
  GF_NEW(work.kept, arena, 1);
  work.kept->paths.arena = arena;
  work.reader = archive_read_new();
  if (!work.reader) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "no memory is left to read the archive");
  }
  // libarchive gives only the paths that the thread's locale can spell.
  locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), previous = uselocale(unicode);
  gf_status status = unpack(&work);
  archive_read_free(work.reader);
  uselocale(previous);
  if (unicode) {
    freelocale(unicode);
  }
  *files = (gf_files){.read = find_member, .argument = work.kept};
  *model = work.kept->model;
  return status;
}
