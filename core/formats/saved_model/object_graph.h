// TensorFlow 2's record of the Python objects that a model was made of. A Keras 3 variable wraps
// one of TensorFlow's, and tf.saved_model.save restores a copy of it that no signature reads; only
// this record links the original to the checkpoint.
#pragma once

#include "core/formats/saved_model/checkpoint.h"
#include "core/formats/saved_model/restore.h"

// Whether a call in the graph takes a variable that the restore op does not know.
bool gf_calls_take_unsaved_variables(const gf_graph *graph, const gf_saved_resource *saved);

// Gives those variables their keys, as far as `objects`, a serialized SavedObjectGraph, has them.
gf_status gf_find_variables_by_object(const gf_context *context, gf_arena *arena,
                                      const gf_graph *graph, gf_bytes objects,
                                      gf_checkpoint *checkpoint, gf_saved_resource *saved);
