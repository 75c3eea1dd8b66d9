// The folders, files and links that an archive lists, as a tree in which paths resolve as they
// would once it was unpacked. Nothing here touches the file system, and no link leads out of the
// tree.
#pragma once

#include "core/base/context.h"
#include "core/base/strmap.h"

typedef enum gf_member_kind { GF_MEMBER_FOLDER, GF_MEMBER_FILE, GF_MEMBER_LINK } gf_member_kind;

typedef struct GF_NAMED_FIELDS gf_member {
  struct gf_member *parent;  // Null for the top.
  const char *name;
  gf_member_kind kind;
  size_t file;         // Which of the archive's entries has a file's contents.
  const char *target;  // Of a link.
  bool is_hard;        // A hard link to what the archive lacks.
} gf_member;

// Initialise as {.arena = arena, .children = {.arena = arena}}, and do not move it.
typedef struct GF_NAMED_FIELDS gf_archive_tree {
  gf_arena *arena;
  gf_member top;
  gf_strmap children;  // From a folder's address and a name to an index in `members`.
  GF_LIST(gf_member *) members;
} gf_archive_tree;

// Each adds an entry and the folders above it. A later entry replaces an earlier one, as in tar.
gf_status gf_archive_add_file(gf_archive_tree *tree, const char *path, size_t file);
gf_status gf_archive_add_symbolic_link(gf_archive_tree *tree, const char *path, const char *target);
gf_status gf_archive_add_hard_link(gf_archive_tree *tree, const char *path, const char *target);

// The file or folder at a path from `folder`, or null. Fails for a link that leaves the archive,
// leads to nothing or goes round in a circle.
gf_status gf_archive_resolve(const gf_context *context, const gf_archive_tree *tree,
                             const gf_member *folder, const char *path, const gf_member **found);

// A member's path, for a message; it may be cut. It lasts to the end of the calling block.
enum { GF_MEMBER_PATH_SIZE = 512 };
#define GF_MEMBER_PATH(member) gf_member_path((member), (char[GF_MEMBER_PATH_SIZE]){0})
const char *gf_member_path(const gf_member *member, char text[GF_MEMBER_PATH_SIZE]);
