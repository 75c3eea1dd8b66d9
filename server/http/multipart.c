#include "server/http/multipart.h"

#include <strings.h>

enum { MAX_HEADERS_SIZE = 16 << 10 };

// The value of `; key=value` in a header, quoted or not, which is unquoted in place.
static char *find_parameter(char *header, const char *key) {
  for (char *at = strchr(header, ';'); at;) {
    at += strspn(at, "; \t");
    size_t key_length = strcspn(at, "=;");
    bool wanted = key_length == strlen(key) && strncasecmp(at, key, key_length) == 0;
    at += key_length + (at[key_length] == '=');
    char *value = at;
    char *end = at;
    if (*at == '"') {
      for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        *end++ = *at;
      }
    } else {
      end = at += strcspn(at, "; \t");
    }
    if (wanted) {
      *end = '\0';
      return value;
    }
    at = strchr(at, ';');
  }
  return NULL;
}

static gf_status read_name(gf_arena *arena, gf_bytes headers, const char **name) {
  char *text = gf_arena_text(arena, headers);
  GF_TRY_ALLOC(text);
  char *line = strcasestr(text, "\r\nContent-Disposition:");
  *name = NULL;
  if (line) {
    line += 2;
    line[strcspn(line, "\r\n")] = '\0';
    *name = find_parameter(line, "name");
  }
  GF_REQUIRE(*name && **name, "a part of the form has no name in its Content-Disposition");
  return GF_OK;
}

// `bytes` run from the end of one delimiter to the start of the next.
static gf_status add_part(gf_call *call, gf_blob *body, gf_bytes bytes) {
  // The next delimiter's line break may be the blank line of a part without content.
  const uint8_t *blank =
      memmem(bytes.data, GF_MIN(bytes.size + 2, MAX_HEADERS_SIZE), "\r\n\r\n", 4);
  GF_REQUIRE(blank, "a part of the form has no blank line after its headers");
  size_t start = GF_MIN((size_t)(blank - bytes.data) + 4, bytes.size);
  gf_part part = {.bytes = {bytes.data + start, bytes.size - start}, .owner = body};
  GF_TRY(read_name(&call->arena, (gf_bytes){bytes.data, start}, &part.name));
  GF_PUSH(&call->arena, call->parts, part);
  return GF_OK;
}

gf_status gf_form_scan_start(gf_arena *arena, const char *content_type, gf_form_scan *scan) {
  *scan = (gf_form_scan){};
  char *header = gf_arena_text(arena, gf_bytes_of(content_type));
  GF_TRY_ALLOC(header);
  const char *boundary = find_parameter(header, "boundary");
  GF_REQUIRE(boundary && *boundary, "the form's Content-Type has no boundary");
  GF_TRY_ALLOC(scan->delimiter = gf_arena_printf(arena, "\r\n--%s", boundary));
  return GF_OK;
}

void gf_form_scan_continue(gf_form_scan *scan, gf_bytes body) {
  const size_t length = strlen(scan->delimiter);
  // Each search reads the last one's end again, so it waits for several times that much.
  while (scan->count < GF_COUNT_OF(scan->found) && body.size - scan->searched > 4 * length) {
    const uint8_t *next =
        memmem(body.data + scan->searched, body.size - scan->searched, scan->delimiter, length);
    if (next) {
      scan->found[scan->count++] = (size_t)(next - body.data);
    }
    scan->searched = (next ? (size_t)(next - body.data) : body.size - length) + 1;
  }
}

static const uint8_t *find_delimiter(const gf_form_scan *scan, const gf_blob *body, size_t from) {
  for (size_t i = 0; i < scan->count; i++) {
    if (scan->found[i] >= from) {
      return body->data + scan->found[i];
    }
  }
  from = GF_MAX(from, scan->searched);
  return memmem(body->data + from, body->size - from, scan->delimiter, strlen(scan->delimiter));
}

gf_status gf_multipart_split(gf_call *call, const gf_form_scan *scan, gf_blob *body) {
  const char *delimiter = scan->delimiter;
  size_t length = strlen(delimiter);
  const uint8_t *end = body->data + body->size;
  const uint8_t *at = memmem(body->data, body->size, delimiter + 2, length - 2);
  GF_REQUIRE(at, "the form does not hold the boundary that its Content-Type gives");
  for (at += length - 2; end - at < 2 || memcmp(at, "--", 2) != 0;) {
    GF_TRY(gf_context_poll(&call->context));
    const uint8_t *next = find_delimiter(scan, body, (size_t)(at - body->data));
    GF_REQUIRE(next, "the form is cut short: its closing boundary is missing");
    GF_TRY(add_part(call, body, (gf_bytes){at, (size_t)(next - at)}));
    at = next + length;
  }
  return GF_OK;
}
