// What the verbs that rewrite a graph have in common: opening it, and replying with the result in
// the form that the caller accepts.
#pragma once

#include "server/service/inputs.h"

typedef struct GF_NAMED_FIELDS gf_rewrite {
  gf_module *module;  // The call's own.
  gf_interface interface;
  cJSON *report;  // An object.
} gf_rewrite;

gf_status gf_rewrite_open(gf_call *call, gf_rewrite *rewrite);

// Whether anyone will read more of the report than its warnings, which may be costly to make.
bool gf_rewrite_needs_report(const gf_call *call);

// Also stores the graph if the spec says so.
gf_status gf_rewrite_reply(gf_call *call, const gf_rewrite *rewrite);

// To add a form of reply, add a row to the table in graph_reply.c.
typedef struct GF_NAMED_FIELDS gf_graph_form {
  const char *type;
  const char *extension;  // Which asks for it on the command line.
  gf_status (*write)(gf_call *call, const gf_rewrite *rewrite);  // Appends to the reply's body.
} gf_graph_form;

// The form that a file's name asks for; a binary GraphDef if it asks for none.
const gf_graph_form *gf_graph_form_for_path(const char *path);
