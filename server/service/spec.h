// The fields of a spec. Each verb lists its own in a table, which checks requests and gives the
// command line its flags and its help.
#pragma once

#include "server/service/call.h"

typedef enum gf_field_kind {
  GF_FIELD_TEXT,
  GF_FIELD_BOOL,
  GF_FIELD_COUNT,     // A whole number from one up.
  GF_FIELD_FRACTION,  // From zero to one.
  GF_FIELD_NAMES,     // An array of strings.
  GF_FIELD_TENSORS,   // An array of names or of objects; see inputs.h.
  GF_FIELD_OBJECT,
  GF_FIELD_GRAPH,  // See source.h.
  GF_FIELD_ANY,    // Checked by whoever reads it.
} gf_field_kind;

// A table ends with an empty row.
typedef struct GF_TABLE_ROW gf_field {
  const char *name;
  gf_field_kind kind;
  const char *help;     // Null if the command line has no flag for it.
  const char *choices;  // For text: the values allowed, split by '|'. Null for any.
} gf_field;

// Those that every verb takes.
extern const gf_field gf_common_fields[];

// Refuses a member that is repeated, of the wrong kind, or in neither table; `more` may be null.
// `what` names the object in messages.
gf_status gf_check_fields(const cJSON *object, const char *what, const gf_field *fields,
                          const gf_field *more);

// Checks the call's spec against the common fields and `fields`, and applies its `timeout_ms`.
gf_status gf_spec_check(gf_call *call, const gf_field *fields);

// Whether `text` is one of the '|'-separated choices.
bool gf_is_choice(const char *choices, const char *text);

// The strings of a checked GF_FIELD_NAMES member; none if it is missing.
gf_status gf_spec_names(gf_call *call, const cJSON *object, const char *field, gf_names *names);

// Where a spec holds tensor data, for gf_call_parse_spec.
extern const char *const gf_spec_bulk_paths[];
