// Errors as values. A status is one pointer, null on success, and gains context as it unwinds.
// Whoever receives a failure owns it: return it, or free it.
#pragma once

#include <stddef.h>

#include "core/base/fields.h"

typedef enum gf_code {
  GF_CODE_OK,
  GF_INVALID_ARGUMENT,     // A malformed request or graph.
  GF_UNAUTHENTICATED,      // A missing or wrong token.
  GF_PERMISSION_DENIED,    // A foreign Host or Origin.
  GF_NOT_FOUND,            // An unknown id, model or path.
  GF_FAILED_PRECONDITION,  // Still in use.
  GF_RESOURCE_EXHAUSTED,   // Past a limit of size, nesting or memory.
  GF_UNIMPLEMENTED,        // Valid, but this server cannot run it.
  GF_UNAVAILABLE,          // Worth trying again.
  GF_DEADLINE_EXCEEDED,
  GF_CANCELLED,
  GF_STORAGE_FULL,
  GF_INTERNAL,
} gf_code;

typedef struct gf_failure *gf_status;
#define GF_OK ((gf_status)0)

#define GF_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define GF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define GF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GF_MAX(a, b) ((a) > (b) ? (a) : (b))

// Runs `release(&variable)` when the variable leaves its scope, so that GF_TRY may return early.
#define GF_CLEANUP(release) __attribute__((cleanup(release)))

#define GF_TRY(expression)                             \
  do {                                                 \
    gf_status gf_try_status = (expression);            \
    if (__builtin_expect(gf_try_status != GF_OK, 0)) { \
      return gf_try_status;                            \
    }                                                  \
  } while (0)

// Returns an invalid-argument error unless the condition holds.
#define GF_REQUIRE(condition, ...)    \
  do {                                \
    if (!(condition)) {               \
      return gf_invalid(__VA_ARGS__); \
    }                                 \
  } while (0)

// Messages are cut at 4 KiB.
gf_status gf_error(gf_code code, const char *format, ...) GF_PRINTF(2)
    __attribute__((returns_nonnull));
#define gf_invalid(...) gf_error(GF_INVALID_ARGUMENT, __VA_ARGS__)
#define gf_unimplemented(...) gf_error(GF_UNIMPLEMENTED, __VA_ARGS__)

// Puts "context: " before a failure's message. Passes success through.
gf_status gf_status_prefix(gf_status status, const char *format, ...) GF_PRINTF(2);

// Blames a node, unless one is blamed already. Passes success through.
gf_status gf_status_at_node(gf_status status, const char *name, const char *op);

gf_code gf_status_code(gf_status status);
const char *gf_status_message(gf_status status);
const char *gf_status_node(gf_status status);  // Null when no node is at fault.
const char *gf_code_name(gf_code code);
void gf_status_free(gf_status status);

// For optional work: forgives a failure that lies in the input (invalid or unimplemented) and
// returns any other, such as a passed deadline or exhausted memory.
gf_status gf_status_forgive(gf_status status);
