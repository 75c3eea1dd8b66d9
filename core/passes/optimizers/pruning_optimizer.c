#include "core/passes/rewriting/bypass.h"

static gf_status prune(gf_pass_call *call) {
  GF_TRY(gf_prune_with_library(call));
  return gf_bypass_trivial_ops(call, "Identity|StopGradient|PreventGradient");
}

GF_OPTIMIZERS(pruning, {"pruning", "Removes unneeded nodes, and those that only pass a tensor on.",
                        .run = prune, .enters_functions = true});
