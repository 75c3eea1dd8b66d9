// Vocabulary files, read exactly as TensorFlow's InitializeTableFromTextFile reads them.
#pragma once

#include "core/graph/graph.h"

// Gives a table's keys and values from a file's contents, as `filler`'s attributes describe it.
// Lines that repeat an entry are left out. They live in the arena, and borrow from `text`.
gf_status gf_read_vocabulary(const gf_context *context, gf_arena *arena, const gf_node *filler,
                             gf_bytes text, gf_dtype key_type, gf_dtype value_type,
                             gf_constant entries[2]);
