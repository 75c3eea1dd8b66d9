#include "core/passes/rewriting/folding.h"
#include "core/passes/rewriting/identities.h"

// Eight-bit executors read the weights' ranges from these nodes.
static bool marks_a_range(const gf_node *node, const void *argument) {
  (void)argument;
  return strncmp(node->op, "FakeQuant", strlen("FakeQuant")) == 0;
}

static gf_status fold(gf_pass_call *call) {
  static const gf_rule rules[] = {
      {GF_NEUTRAL_OPS, gf_drop_neutral_operand},
      {GF_RESHAPING_OPS, gf_drop_idle_reshaping},
  };
  GF_TRY(gf_fold_graph(call, (gf_folding_options){.excludes = marks_a_range}));
  return gf_apply_rules(call, rules, GF_COUNT_OF(rules));
}

GF_OPTIMIZERS(constfold,
              {"constfold", "Folds constants, and drops operands and ops that change nothing.",
               .run = fold, .enters_functions = true});
