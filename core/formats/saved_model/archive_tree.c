#include "core/formats/saved_model/archive_tree.h"

#include <limits.h>

enum { MAX_LINKS = 40 };  // On the way to one file, as in Linux.

#define ADVICE \
  "archive a folder that holds the target too, or store files for links (tar -h, zip without -y)"

// Takes the next name off a path, passing over empty ones and "."; false at its end.
static bool take_name(const char **path, gf_bytes *name) {
  do {
    *path += strspn(*path, "/");
    *name = (gf_bytes){(const uint8_t *)*path, strcspn(*path, "/")};
    *path += name->size;
  } while (gf_bytes_equal(*name, gf_bytes_of(".")));
  return name->size > 0;
}

// Longer names than this cannot have come from a file system.
enum { MAX_NAME_SIZE = 4 * NAME_MAX };

typedef struct child_key {
  uintptr_t folder;
  char name[MAX_NAME_SIZE];
} child_key;

static gf_bytes make_key(const gf_member *folder, gf_bytes name, child_key *key) {
  const size_t size = GF_MIN(name.size, sizeof key->name);
  key->folder = (uintptr_t)folder;
  memcpy(key->name, name.data, size);
  return (gf_bytes){(const uint8_t *)key, offsetof(child_key, name) + size};
}

static gf_member *find_child(const gf_archive_tree *tree, const gf_member *folder, gf_bytes name) {
  child_key key;
  const int64_t index = gf_strmap_get(&tree->children, make_key(folder, name, &key));
  return index == GF_NOT_MAPPED ? NULL : tree->members.items[index];
}

static gf_status add_child(gf_archive_tree *tree, gf_member *folder, gf_bytes name,
                           gf_member **child) {
  GF_REQUIRE(name.size < MAX_NAME_SIZE, "the archive is damaged: a name has %zu bytes", name.size);
  child_key room;
  gf_bytes key = make_key(folder, name, &room);
  const char *kept = gf_arena_text(tree->arena, key);
  GF_TRY_ALLOC(kept);
  GF_NEW(*child, tree->arena, 1);
  **child = (gf_member){.parent = folder, .name = kept + offsetof(child_key, name)};
  GF_TRY(gf_strmap_set(&tree->children, (gf_bytes){(const uint8_t *)kept, key.size},
                       (int64_t)tree->members.count));
  GF_PUSH(tree->arena, tree->members, *child);
  return GF_OK;
}

// Gives the member at the path the kind and the contents of `entry`.
static gf_status add(gf_archive_tree *tree, const char *path, gf_member entry) {
  gf_member *member = &tree->top;
  for (gf_bytes name; take_name(&path, &name);) {
    gf_member *folder = member;
    folder->kind = GF_MEMBER_FOLDER;
    member = find_child(tree, folder, name);
    GF_TRY(member ? GF_OK : add_child(tree, folder, name, &member));
  }
  if (member != &tree->top) {
    entry.parent = member->parent;
    entry.name = member->name;
    *member = entry;
  }
  return GF_OK;
}

static gf_status add_link(gf_archive_tree *tree, const char *path, const char *target,
                          bool is_hard) {
  GF_REQUIRE(strlen(target) < PATH_MAX, "the archive is damaged: the link '%.200s' is too long",
             path);
  const char *kept = gf_arena_text(tree->arena, gf_bytes_of(target));
  GF_TRY_ALLOC(kept);
  return add(tree, path, (gf_member){.kind = GF_MEMBER_LINK, .target = kept, .is_hard = is_hard});
}

gf_status gf_archive_add_file(gf_archive_tree *tree, const char *path, size_t file) {
  return add(tree, path, (gf_member){.kind = GF_MEMBER_FILE, .file = file});
}

gf_status gf_archive_add_symbolic_link(gf_archive_tree *tree, const char *path,
                                       const char *target) {
  return add_link(tree, path, target, false);
}

// A hard link is another name for an earlier entry, whose path it gives from the top.
gf_status gf_archive_add_hard_link(gf_archive_tree *tree, const char *path, const char *target) {
  const gf_member *original = &tree->top;
  const char *rest = target;
  for (gf_bytes name; original && take_name(&rest, &name);) {
    original = find_child(tree, original, name);
  }
  return original && original->kind != GF_MEMBER_FOLDER ? add(tree, path, *original)
                                                        : add_link(tree, path, target, true);
}

const char *gf_member_path(const gf_member *member, char text[GF_MEMBER_PATH_SIZE]) {
  char *start = text + GF_MEMBER_PATH_SIZE - 1;
  for (; member->parent && strlen(member->name) < (size_t)(start - text); member = member->parent) {
    start -= strlen(member->name);
    memcpy(start, member->name, strlen(member->name));
    *--start = '/';
  }
  return *start ? start + 1 : ".";
}

typedef struct GF_NAMED_FIELDS walk {
  const gf_context *context;
  const gf_archive_tree *tree;
  int links;  // Followed so far.
} walk;

static gf_status refuse_link(const gf_member *link, const char *fault) {
  return gf_invalid("'%s' is a link to '%.400s', which %s", GF_MEMBER_PATH(link), link->target,
                    fault);
}

static gf_status follow(walk *self, const gf_member *link, const gf_member **found);

// `link` is the one whose target the path is, or null.
static gf_status descend(walk *self, const gf_member *link, const char *path,
                         const gf_member **at) {
  for (gf_bytes name; *at && take_name(&path, &name);) {
    if ((*at)->kind != GF_MEMBER_FOLDER) {
      *at = NULL;
    } else if (!gf_bytes_equal(name, gf_bytes_of(".."))) {
      *at = find_child(self->tree, *at, name);
    } else if (link && !(*at)->parent) {
      return refuse_link(link, "is outside the archive; " ADVICE);
    } else {
      *at = (*at)->parent;
    }
    if (*at && (*at)->kind == GF_MEMBER_LINK) {
      GF_TRY(follow(self, *at, at));
    }
  }
  return GF_OK;
}

static gf_status follow(walk *self, const gf_member *link, const gf_member **found) {
  GF_TRY(gf_context_poll(self->context));
  if (++self->links > MAX_LINKS) {
    return refuse_link(link, "leads round in a circle, or through too many links");
  }
  if (link->target[0] == '/' && !link->is_hard) {
    return refuse_link(link, "is outside the archive; " ADVICE);
  }
  *found = link->is_hard ? NULL : link->parent;
  GF_TRY(descend(self, link, link->target, found));
  return *found ? GF_OK : refuse_link(link, "the archive lacks; " ADVICE);
}

gf_status gf_archive_resolve(const gf_context *context, const gf_archive_tree *tree,
                             const gf_member *folder, const char *path, const gf_member **found) {
  *found = folder;
  return descend(&(walk){.context = context, .tree = tree}, NULL, path, found);
}
