#include "core/passes/rewriting/branches.h"
#include "core/passes/rewriting/usage.h"

static gf_status simplify_control_flow(gf_pass_call *call) {
  bool changed;
  GF_TRY(gf_resolve_branches(call, &changed));
  return gf_prune_with_library(call);
}

GF_OPTIMIZERS(loop, {"loop", "Removes branches that are never taken, and unused loop variables.",
                     .run = simplify_control_flow, .enters_functions = true});
