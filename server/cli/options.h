// Command-line options as a table, from which come parsing, environment variables and help.
// In an option's name, '-' and '_' are the same.
#pragma once

#include <stdio.h>

#include "server/service/models/files.h"

typedef struct gf_option gf_option;
typedef gf_status gf_option_reader(gf_arena *arena, const gf_option *option, const char *text);

struct GF_TABLE_ROW gf_option {
  const char *name;
  const char *argument;  // Its name in the help, or the choices split by '|'; null for a switch.
  gf_option_reader *read;
  void *target;
  const char *help;
  const char *initial;  // Read before anything else; may be null.
  char letter;          // For a short form, or zero.
  bool has_variable;    // GRAPHFUSE_NAME stands in when the option is not given.
};

typedef GF_LIST(gf_option) gf_options;

gf_status gf_options_add(gf_arena *arena, gf_options *options, const gf_option *rows, size_t count);

// Reads argv from index 1, and collects what is not an option.
gf_status gf_options_parse(gf_arena *arena, const gf_options *options, int argc, char **argv,
                           gf_names *operands);

void gf_options_print(const gf_option *options, size_t count, FILE *stream);

// Readers, by their target's type.
gf_option_reader gf_read_switch;    // bool
gf_option_reader gf_read_text;      // const char *, which must be one of the choices if any
gf_option_reader gf_read_repeated;  // gf_names: one more each time
gf_option_reader gf_read_list;      // gf_names: split at commas
gf_option_reader gf_read_int;       // int, from zero
gf_option_reader gf_read_positive;  // int, from one
gf_option_reader gf_read_count;     // int64_t, from one
gf_option_reader gf_read_size;      // size_t: "512", "64K", "1.5G"
gf_option_reader gf_read_duration;  // int64_t nanoseconds: "30" seconds, "250ms", "5m"
