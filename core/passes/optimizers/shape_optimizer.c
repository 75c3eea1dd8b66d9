#include "core/passes/rewriting/folding.h"

#define MEASURING_OPS "Shape|ShapeN|Size|Rank"

static bool is_not_about_shapes(const gf_node *node, const void *argument) {
  (void)argument;
  return !gf_op_is_among(node->op, MEASURING_OPS "|Reshape") &&
         !gf_dtype_in(gf_attr_type(node, "T"), GF_INDEX_TYPES);
}

static gf_status count_elements_directly(gf_rewriter *rewriter, gf_node *node) {
  gf_match m;
  if (gf_rewriter_fact(rewriter, node)->shape.rank != 0 ||
      !gf_match_node(rewriter->view, node, "Prod(s=Shape(x))", &m)) {
    return GF_OK;
  }
  const gf_node *shape = gf_matched_node(&m, 's');
  gf_node_form form = {
      .op = "Size",
      .input_count = 1,
      .attr_count = 2,
      .inputs = {shape->inputs[0]},
      .attrs = (gf_attr[]){*gf_node_attr(shape, "T"), *gf_node_attr(shape, "out_type")}};
  return gf_rewriter_become(rewriter, node, form);
}

static gf_status simplify_shapes(gf_pass_call *call) {
  if (!gf_graph_has_op(call->graph, MEASURING_OPS)) {
    return GF_OK;
  }
  GF_TRY(gf_fold_known_values(call, (gf_folding_options){.excludes = is_not_about_shapes}));
  return gf_apply_rules(call, &(gf_rule){"Prod", count_elements_directly}, 1);
}

GF_OPTIMIZERS(shape, {"shape", "Replaces arithmetic on shapes by what inference knows of it.",
                      .run = simplify_shapes, .enters_functions = true});
