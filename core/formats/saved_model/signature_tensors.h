// The inputs and outputs of a signature, as aliases. A sparse or ragged tensor gives one for each
// of its parts, with keys such as "KEY/values".
#pragma once

#include "core/graph/interface.h"
#include "proto/saved_model.pb-c.h"

// The key must last as long as the module. `info` may be null, as in a damaged file.
gf_status gf_add_signature_tensor(gf_module *module, const char *key, const Tf__TensorInfo *info,
                                  bool is_output);
