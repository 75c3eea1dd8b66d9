// A verb is one thing to do with a graph: it reads a call's spec and parts, and fills in its reply.
// To add one, define it in a file of its own, declare it here, and give it a row in
// server/http/routes.c and in server/cli/commands.c.
#pragma once

#include "server/service/spec.h"

typedef struct gf_verb {
  const gf_field *fields;  // Beside the common ones; may be null.
  gf_status (*run)(gf_call *call);
} gf_verb;

static inline gf_status gf_verb_run(const gf_verb *verb, gf_call *call) {
  GF_TRY(gf_spec_check(call, verb->fields));
  return verb->run(call);
}

// How to run a graph: fields of /v1/execute and of a model.
// clang-format off
#define GF_RUN_OPTION_FIELDS                                                     \
  {"executor", GF_FIELD_TEXT, "fuse for this executor first"},                   \
  {"fallback", GF_FIELD_TEXT, "runs clusters whose executor is missing", "cpu"}, \
  {"precision", GF_FIELD_TEXT, "of the arithmetic", "fp32|bf16"}
// clang-format on

extern const gf_verb gf_execute_verb;
extern const gf_verb gf_fuse_verb;
extern const gf_verb gf_transform_verb;
extern const gf_verb gf_optimize_verb;
extern const gf_verb gf_quantize_verb;
extern const gf_verb gf_inspect_verb;
extern const gf_verb gf_compare_verb;
extern const gf_verb gf_store_verb;
