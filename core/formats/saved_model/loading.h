// What the steps that load one signature of a SavedModel share.
#pragma once

#include "core/formats/saved_model/checkpoint.h"
#include "core/formats/saved_model/restore.h"
#include "core/graph/interface.h"

typedef struct GF_NAMED_FIELDS gf_loading {
  const gf_context *context;
  gf_arena *scratch;
  gf_module *module;
  gf_files files;
  gf_checkpoint *checkpoint;  // Opened when it is first needed.
  gf_interface serving;       // What is kept.
  gf_interface start;         // The targets that TensorFlow runs once the checkpoint is restored.
  // These cover the nodes that the graph had before the signature's calls were inlined.
  gf_node_id saved_count;
  gf_saved_resource *saved;
  unsigned *other_access;  // What the other signatures do with it; see core/resources/uses.h.
  // These cover those that it had afterwards.
  const gf_constant **values;  // A variable's, once it has been read or assigned.
  bool *is_incalculable;       // It was assigned something that cannot be worked out here.
  bool *is_found_by_name;      // A loop or a branch reaches this table by its shared_name.
} gf_loading;

gf_status gf_loading_checkpoint(gf_loading *loading, gf_checkpoint **checkpoint);

// Null for a node that is not restored.
const gf_saved_resource *gf_loading_saved(const gf_loading *loading, gf_node_id node);

// A variable's value at this point of loading; null if it has none.
gf_status gf_loading_value(gf_loading *loading, const gf_node *variable, const gf_constant **value);

// Does the work of the restore op and the init op ahead of any run. Variables get their values, and
// each table that serving needs gets initializers. See initialization.c.
gf_status gf_initialize_resources(gf_loading *loading);

// Makes each variable a constant, or else state with an initializer. See state.c.
gf_status gf_settle_state(gf_loading *loading);
