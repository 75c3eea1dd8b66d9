// The pass interface. Transforms, optimizers and plug-ins all fill this one table, and any pass
// can be named in a transform string or in the optimizer's list.
#pragma once

#include <cjson/cJSON.h>

#include "core/executor/registry.h"
#include "core/passes/parameters.h"

// What the program around the passes lends them.
typedef struct GF_NAMED_FIELDS gf_pass_environment {
  const struct gf_passes *plugins;  // May be null.
  const gf_executors *executors;    // May be null.
  // Gives the file that a parameter names, for as long as the arena lives: a path on the command
  // line, a request part over HTTP. Null if there are no files.
  gf_status (*read_file)(void *argument, gf_arena *arena, const char *name, gf_bytes *contents);
  void *argument;
} gf_pass_environment;

// One use of a pass in a pipeline.
typedef struct GF_NAMED_FIELDS gf_pass_call {
  const struct gf_pass *pass;
  const gf_context *context;
  const gf_pass_environment *environment;
  gf_parameters parameters;
  const gf_interface *interface;  // Its nodes keep their ids, names and ports.
  gf_module *module;
  gf_arena *arena;  // Lasts as long as the pipeline. Defer the release of `state` to it.
  void *state;      // The pass's own.
  cJSON *warnings;  // See gf_pass_warn. Null drops them.
  // Only while it runs:
  gf_graph *graph;    // The module's or a function's, to be changed in place.
  bool in_function;   // Then the library is not the graph's own.
  gf_arena *scratch;  // Freed after each run.
  cJSON *report;      // This run's entry in the report, to which the pass may add.
} gf_pass_call;

typedef struct GF_TABLE_ROW gf_pass {
  const char *name, *summary;
  // The names of its parameters, split by spaces; any other draws a warning. A name that ends in
  // `*` is a prefix, so "*" takes all. Null for none.
  const char *parameters;
  // Optional. Called for every pass of a pipeline before the first one runs.
  gf_status (*init)(gf_pass_call *call);
  // May be called several times. After a failure the pipeline restores or drops the graph.
  gf_status (*run)(gf_pass_call *call);
  // Optional. Called once the whole pipeline has succeeded, with its final graph in `call->graph`
  // and its node count over the one it began with.
  void (*feedback)(gf_pass_call *call, double result);
  // The optimizer also runs it on the bodies of functions. It must keep no state, and no report.
  bool enters_functions;
  void *data;  // For passes that share functions, such as plug-ins.
} gf_pass;

typedef GF_LIST(const char *) gf_parameter_names;
gf_status gf_pass_parameter_names(gf_arena *arena, const gf_pass *pass, gf_parameter_names *names);

// Adds a line to the report's warnings, after the pass's name.
gf_status gf_pass_warn(gf_pass_call *call, const char *format, ...) GF_PRINTF(2);

// Reads a file through the environment.
gf_status gf_pass_read_file(gf_pass_call *call, const char *name, gf_bytes *contents);

// Each file transforms/NAME_transform.c ends with GF_TRANSFORMS(NAME, rows), and each file
// optimizers/NAME_optimizer.c with GF_OPTIMIZERS(NAME, rows). The build lists them.
typedef struct gf_pass_family {
  const gf_pass *passes;
  size_t count;
} gf_pass_family;

#define GF_PASS_FAMILY(symbol, ...)                     \
  static const gf_pass symbol##_rows[] = {__VA_ARGS__}; \
  const gf_pass_family symbol = {symbol##_rows, GF_COUNT_OF(symbol##_rows)}
#define GF_TRANSFORMS(name, ...) GF_PASS_FAMILY(gf_##name##_transforms, __VA_ARGS__)
#define GF_OPTIMIZERS(name, ...) GF_PASS_FAMILY(gf_##name##_optimizers, __VA_ARGS__)
