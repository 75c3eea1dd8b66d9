#include "core/passes/rewriting/folding.h"

#include "core/graph/prune.h"
#include "core/passes/rewriting/branches.h"

enum {
  ALLOWED_GROWTH = 16 << 10,
  // A round is only needed for a predicate that is computed from an earlier conditional's result.
  MAX_ROUNDS = 8,
};

static gf_status fold_open_reshape(gf_rewriter *rewriter, gf_node *node) {
  const gf_fact *target = gf_facts_at(&rewriter->facts, node->inputs[1]);
  if (!target->value || !target->partial || target->shape.rank != 1 ||
      target->shape.dims[0] > GF_MAX_RANK) {
    return GF_OK;
  }
  int64_t sizes[GF_MAX_RANK];
  int open = 0;
  for (int i = 0; i < target->shape.dims[0]; i++) {
    sizes[i] = gf_tensor_int(target->value, i);
    if (sizes[i] <= 0 && (sizes[i] != GF_UNKNOWN_VALUE || open++ > 0)) {
      return GF_OK;
    }
    sizes[i] = GF_MAX(sizes[i], -1);
  }
  GF_TRY(gf_rely_on_value(&rewriter->baking, node->inputs[1]));
  gf_node_form form = {.op = "Reshape",
                       .input_count = 2,
                       .attr_count = node->attr_count,
                       .inputs = {node->inputs[0]},
                       .attrs = node->attrs};
  GF_TRY(gf_rewriter_add_ints(rewriter, node, "shape", target->dtype, target->shape, sizes,
                              node->inputs[0], &form.inputs[1]));
  return gf_rewriter_become(rewriter, node, form);
}

static bool is_excluded(const gf_folding_options *options, const gf_node *node) {
  return options->excludes && options->excludes(node, options->argument);
}

gf_status gf_fold_known_values(gf_pass_call *call, gf_folding_options options) {
  gf_rewriter rewriter;
  int folded;
  GF_TRY(gf_rewriter_open(call, &rewriter));
  for (gf_node_id i = rewriter.facts.order.count; i-- > 0;) {
    GF_TRY(gf_context_poll_every(call->context, i));
    gf_node *node = call->graph->nodes[rewriter.facts.order.ids[i]];
    if (!node->removed && gf_view_is(rewriter.view, node, "Reshape") &&
        !is_excluded(&options, node) &&
        !is_excluded(&options, gf_node_producer(call->graph, node, 1))) {
      GF_TRY(fold_open_reshape(&rewriter, node));
    }
  }
  options.baking = &rewriter.baking;
  options.allowed_growth = ALLOWED_GROWTH;
  GF_TRY(gf_fold_constants(call->context, &rewriter.editor, &options, &folded));
  return gf_rewriter_close(&rewriter);
}

gf_status gf_fold_graph(gf_pass_call *call, gf_folding_options options) {
  bool changed = true;
  for (int round = 0; changed && round < MAX_ROUNDS; round++) {
    GF_TRY(gf_graph_prune(call->context, call->graph, call->interface));
    GF_TRY(gf_fold_known_values(call, options));
    GF_TRY(gf_resolve_branches(call, &changed));
  }
  return gf_prune_with_library(call);
}
