// A verb's command line, and the call that it stands for. Options come from the verb's fields.
#pragma once

#include "server/cli/commands.h"
#include "server/cli/settings.h"

// Where a field's option collects its values.
typedef struct GF_NAMED_FIELDS gf_field_argument {
  const gf_field *field;
  gf_names values;
  bool is_true;
} gf_field_argument;

typedef struct GF_NAMED_FIELDS gf_arguments {
  const gf_command *command;
  gf_service_options service;
  gf_options options;
  size_t own_option_count;  // The service's follow.
  gf_names graphs, input_files, input_shapes, input_types, border_inputs, border_outputs;
  const char *spec;    // JSON, or a path; may be null.
  const char *output;  // A path; may be null.
  bool as_text, json, quiet, help;
  gf_field_argument *fields;
  size_t field_count;
} gf_arguments;

// Set `command` first.
gf_status gf_arguments_parse(gf_arena *arena, int argc, char **argv, gf_arguments *arguments);

// Reads the files that the arguments name, and fills in the call's spec and parts.
gf_status gf_arguments_to_call(const gf_arguments *arguments, gf_call *call);
