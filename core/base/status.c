#include "core/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/accounting.h"

enum { MESSAGE_CAPACITY = 4096 };

struct GF_NAMED_FIELDS gf_failure {
  gf_code code;
  char *node;
  gf_shortage shortage;
  char message[MESSAGE_CAPACITY];
};

// Stands in when there is no memory even for the error; never changed or freed.
static struct gf_failure unreportable = {
    .code = GF_RESOURCE_EXHAUSTED, .node = NULL, .message = "out of memory"};

gf_status gf_error(gf_code code, const char *format, ...) {
  gf_status status = malloc(sizeof *status);
  if (!status) {
    return &unreportable;
  }
  status->code = code;
  status->node = NULL;
  status->shortage = (gf_shortage){};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(status->message, sizeof status->message, format, arguments);
  va_end(arguments);
  return status;
}

gf_status gf_status_prefix(gf_status status, const char *format, ...) {
  if (!status || status == &unreportable) {
    return status;
  }
  char prefix[MESSAGE_CAPACITY / 8];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(prefix, sizeof prefix, format, arguments);
  va_end(arguments);
  size_t shift = strlen(prefix) + 2;
  size_t kept = GF_MIN(strlen(status->message), MESSAGE_CAPACITY - 1 - shift);
  memmove(status->message + shift, status->message, kept);
  status->message[shift + kept] = '\0';
  memcpy(status->message, prefix, shift - 2);
  status->message[shift - 2] = ':';
  status->message[shift - 1] = ' ';
  return status;
}

gf_status gf_status_at_node(gf_status status, const char *name, const char *op) {
  if (!status || status == &unreportable || status->node) {
    return status;
  }
  status->node = strndup(name, MESSAGE_CAPACITY);
  return gf_status_prefix(status, "node '%.400s' (%.80s)", name, op);
}

gf_status gf_status_with_shortage(gf_status status, gf_shortage shortage) {
  if (status != &unreportable) {
    status->shortage = shortage;
  }
  return status;
}

gf_shortage gf_status_shortage(gf_status status) {
  return status ? status->shortage : (gf_shortage){};
}

gf_code gf_status_code(gf_status status) {
  return status ? status->code : GF_CODE_OK;
}

const char *gf_status_message(gf_status status) {
  return status ? status->message : "";
}

const char *gf_status_node(gf_status status) {
  return status ? status->node : NULL;
}

const char *gf_code_name(gf_code code) {
  static const char *const names[] = {
      [GF_CODE_OK] = "OK",
      [GF_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
      [GF_UNAUTHENTICATED] = "UNAUTHENTICATED",
      [GF_PERMISSION_DENIED] = "PERMISSION_DENIED",
      [GF_NOT_FOUND] = "NOT_FOUND",
      [GF_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
      [GF_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
      [GF_UNIMPLEMENTED] = "UNIMPLEMENTED",
      [GF_UNAVAILABLE] = "UNAVAILABLE",
      [GF_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
      [GF_CANCELLED] = "CANCELLED",
      [GF_STORAGE_FULL] = "STORAGE_FULL",
      [GF_INTERNAL] = "INTERNAL",
  };
  return (size_t)code < GF_COUNT_OF(names) ? names[code] : names[GF_INTERNAL];
}

void gf_status_free(gf_status status) {
  if (status && status != &unreportable) {
    free(status->node);
    free(status);
  }
}

gf_status gf_status_forgive(gf_status status) {
  gf_code code = gf_status_code(status);
  if (code != GF_INVALID_ARGUMENT && code != GF_UNIMPLEMENTED) {
    return status;
  }
  gf_status_free(status);
  return GF_OK;
}
