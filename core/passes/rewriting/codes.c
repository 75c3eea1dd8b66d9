#include "core/passes/rewriting/codes.h"

#include "core/passes/rewriting/rewriter.h"

gf_codes_writer gf_codes_writer_for(gf_editor *editor) {
  return (gf_codes_writer){.editor = editor,
                           .has_frames = gf_graph_has_op(editor->graph, "Enter|RefEnter")};
}

gf_status gf_codes_add_node(const gf_codes_writer *writer, const gf_node *owner, const char *suffix,
                            const char *op, const gf_edge *inputs, int input_count,
                            gf_node **node) {
  const char *name = gf_arena_printf(writer->editor->arena, "%s%s", owner->name, suffix);
  GF_TRY_ALLOC(name);
  GF_TRY(gf_editor_add(writer->editor, name, op, inputs, input_count, node));
  (*node)->device = owner->device;
  return GF_OK;
}

gf_status gf_codes_add_constant(const gf_codes_writer *writer, const gf_node *owner,
                                const char *suffix, const gf_tensor *value, gf_node_id beside,
                                gf_edge *constant) {
  gf_node *node;
  GF_TRY(gf_codes_add_node(writer, owner, suffix, "Const", NULL, 0, &node));
  GF_TRY(gf_editor_make_constant(writer->editor, node, value));
  *constant = (gf_edge){node->id, 0};
  bool is_tied = writer->has_frames && beside != GF_NO_NODE;
  return is_tied ? gf_editor_add_controls(writer->editor, node, &beside, 1) : GF_OK;
}

gf_status gf_codes_add_range(const gf_codes_writer *writer, const gf_node *owner,
                             const char *suffix, gf_qrange range, gf_node_id beside,
                             gf_codes *codes) {
  for (int is_max = 0; is_max < 2; is_max++) {
    const char *whole =
        gf_arena_printf(writer->editor->arena, "%s%s", suffix, is_max ? "max" : "min");
    GF_TRY_ALLOC(whole);
    gf_tensor bound = {
        .dtype = GF_FLOAT, .shape = GF_SCALAR_SHAPE, .data = is_max ? &range.max : &range.min};
    GF_TRY(gf_codes_add_constant(writer, owner, whole, &bound, beside,
                                 is_max ? &codes->max : &codes->min));
  }
  return GF_OK;
}

gf_status gf_codes_become_dequantize(const gf_codes_writer *writer, gf_node *node, gf_codes codes) {
  GF_TRY(gf_editor_set_inputs(writer->editor, node,
                              (const gf_edge[]){codes.values, codes.min, codes.max}, 3));
  gf_node_set_op(node, "Dequantize");
  node->attr_count = 0;
  const gf_attr attrs[] = {GF_TYPE_ATTR("T", GF_QUINT8), GF_STRING_ATTR("mode", "MIN_FIRST")};
  return gf_node_set_attrs(writer->editor->graph, node, attrs, GF_COUNT_OF(attrs));
}
