// Checks a document, and hands cJSON what is left once the bulk values are lifted out. A lifted
// value becomes a raw item that refers to the text, with its size in `valuedouble`.
#include <unistr.h>

#include "core/base/strmap.h"
#include "core/tensor/decimal.h"
#include "core/tensor/json.h"
#include "core/tensor/json_scan.h"

enum { MOST_PATHS = 8, MALLOC_OVERHEAD = 32 };

// What remains of each bulk path below a value.
typedef struct paths {
  const char *rest[MOST_PATHS];
  int count;
} paths;

typedef struct lifted_value {
  gf_bytes text;
  size_t ordinal;  // Among all values, in the order that they open.
} lifted_value;

typedef struct GF_NAMED_FIELDS document {
  const gf_context *context;
  gf_arena *scratch;
  gf_cursor cursor;
  GF_LIST(lifted_value) lifted;
  size_t values;
} document;

static paths descend(const paths *outer, gf_bytes step) {
  paths inner = {0};
  for (int i = 0; i < outer->count; i++) {
    const char *rest = outer->rest[i], *slash = strchrnul(rest, '/');
    if (gf_bytes_equal(step, (gf_bytes){(const uint8_t *)rest, (size_t)(slash - rest)})) {
      inner.rest[inner.count++] = slash + (*slash == '/');
    }
  }
  return inner;
}

static bool ends_here(const paths *open) {
  for (int i = 0; i < open->count; i++) {
    if (!*open->rest[i]) {
      return true;
    }
  }
  return false;
}

static gf_status check_text(gf_bytes string) {
  GF_REQUIRE(!memchr(string.data, 0, string.size), "only tensor data may hold a NUL character");
  GF_REQUIRE(!u8_check(string.data, string.size), "a string is not valid UTF-8");
  return GF_OK;
}

static gf_status scan_value(document *self, const paths *open, int depth);

static gf_status scan_items(document *self, const paths *open, int depth, char closer) {
  GF_TRY(gf_check_nesting(self->context, depth, "JSON values"));
  GF_REQUIRE(depth < CJSON_NESTING_LIMIT, "values nest more than %d deep", CJSON_NESTING_LIMIT);
  gf_strmap keys = {.arena = self->scratch};
  for (bool more = !gf_cursor_take(&self->cursor, closer); more;) {
    gf_bytes step = gf_bytes_of("*");
    if (closer == '}') {
      GF_TRY(gf_json_take_key(&self->cursor, self->scratch, &step));
      GF_TRY(check_text(step));
      GF_REQUIRE(gf_strmap_get(&keys, step) == GF_NOT_MAPPED, "'%.*s' is given twice",
                 (int)GF_MIN(step.size, 200), step.data);
      GF_TRY(gf_strmap_set(&keys, step, 1));
    }
    paths inner = descend(open, step);
    GF_TRY(scan_value(self, &inner, depth));
    GF_TRY(gf_json_take_separator(&self->cursor, closer, &more));
  }
  return GF_OK;
}

static gf_status scan_value(document *self, const paths *open, int depth) {
  gf_cursor *cursor = &self->cursor;
  size_t ordinal = self->values++;
  GF_TRY(gf_context_poll_every(self->context, (int64_t)ordinal));
  gf_bytes text;
  if (gf_cursor_take_text(cursor, "null")) {
    return GF_OK;
  }
  if (ends_here(open)) {
    GF_TRY(gf_json_skip(cursor, &text));
    GF_PUSH(self->scratch, self->lifted, (lifted_value){text, ordinal});
    return GF_OK;
  }
  int first = gf_cursor_peek(cursor);
  if (first == '[' || first == '{') {
    cursor->at++;
    return scan_items(self, open, depth + 1, first == '[' ? ']' : '}');
  }
  if (first == '"') {
    GF_TRY(gf_json_view_string(cursor, self->scratch, &text));
    return check_text(text);
  }
  if (gf_cursor_take_text(cursor, "true") || gf_cursor_take_text(cursor, "false")) {
    return GF_OK;
  }
  gf_decimal number;
  const uint8_t *end = first == '.' ? NULL : gf_decimal_scan(cursor->at, cursor->end, &number);
  if (!end) {
    return gf_cursor_expected(cursor, "a value");
  }
  GF_REQUIRE(number.text.size < 64, "a number has too many digits");  // cJSON's limit.
  cursor->at = end;
  return GF_OK;
}

static gf_status scan_document(document *self, const char *const *bulk_paths) {
  paths open = {0};
  for (; bulk_paths && bulk_paths[open.count] && open.count < MOST_PATHS; open.count++) {
    open.rest[open.count] = bulk_paths[open.count];
  }
  GF_TRY(scan_value(self, &open, 0));
  return gf_cursor_peek(&self->cursor) < 0 ? GF_OK : gf_cursor_expected(&self->cursor, "no more");
}

// The text with a zero in the place of each lifted value.
static gf_status remainder_of(const document *self, gf_bytes *remainder) {
  const uint8_t *from = self->cursor.start;
  *remainder = (gf_bytes){from, (size_t)(self->cursor.end - from)};
  if (self->lifted.count == 0) {
    return GF_OK;
  }
  for (size_t i = 0; i < self->lifted.count; i++) {
    remainder->size -= self->lifted.items[i].text.size - 1;
  }
  uint8_t *to = gf_arena_alloc(self->scratch, remainder->size);
  GF_TRY_ALLOC(remainder->data = to);
  for (size_t i = 0; i < self->lifted.count; i++) {
    gf_bytes text = self->lifted.items[i].text;
    to = mempcpy(to, from, (size_t)(text.data - from));
    *to++ = '0';
    from = text.data + text.size;
  }
  memcpy(to, from, (size_t)(self->cursor.end - from));
  return GF_OK;
}

static void attach_lifted(const document *self, cJSON *item, size_t *ordinal, size_t *attached) {
  for (; item && *attached < self->lifted.count; item = item->next) {
    const lifted_value *value = &self->lifted.items[*attached];
    if ((*ordinal)++ == value->ordinal) {
      item->type = cJSON_Raw | cJSON_IsReference;
      item->valuestring = (char *)value->text.data;
      item->valuedouble = (double)value->text.size;
      ++*attached;
    }
    attach_lifted(self, item->child, ordinal, attached);
  }
}

static void delete_tree(void *root) {
  cJSON_Delete(root);
}

gf_status gf_json_parse(const gf_context *context, gf_arena *arena, gf_bytes text,
                        const char *const *bulk_paths, cJSON **root) {
  GF_SCRATCH(scratch, context);
  document self = {.context = context, .scratch = &scratch, .cursor = gf_cursor_of(text)};
  GF_REQUIRE(!memchr(self.cursor.start, 0, GF_MIN(self.cursor.end - self.cursor.start, 4)),
             "invalid JSON: it is binary data or UTF-16; save it as UTF-8");
  gf_status status = gf_cursor_locate(&self.cursor, scan_document(&self, bulk_paths));
  GF_TRY(gf_status_code(status) == GF_INVALID_ARGUMENT ? gf_status_prefix(status, "invalid JSON")
                                                       : status);
  gf_bytes remainder;
  GF_TRY(remainder_of(&self, &remainder));
  // cJSON takes no allocator, so a block that is never touched charges the budget in its stead.
  GF_TRY_ALLOC(
      gf_arena_alloc(arena, remainder.size + self.values * (sizeof(cJSON) + MALLOC_OVERHEAD)));
  *root = cJSON_ParseWithLength((const char *)remainder.data, remainder.size);
  if (!*root) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "no memory is left for a JSON document");
  }
  GF_TRY(gf_arena_defer(arena, delete_tree, *root));
  attach_lifted(&self, *root, &(size_t){0}, &(size_t){0});
  return GF_OK;
}

gf_bytes gf_json_bulk(const cJSON *item) {
  return cJSON_IsRaw(item)
             ? (gf_bytes){(const uint8_t *)item->valuestring, (size_t)item->valuedouble}
             : (gf_bytes){0};
}
