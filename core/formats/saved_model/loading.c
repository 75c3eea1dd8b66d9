#include "core/formats/saved_model/loading.h"

gf_status gf_loading_checkpoint(gf_loading *loading, gf_checkpoint **checkpoint) {
  if (!loading->checkpoint) {
    GF_TRY(gf_checkpoint_open(loading->context, &loading->module->arena, loading->files,
                              "variables/variables", &loading->checkpoint));
  }
  *checkpoint = loading->checkpoint;
  return GF_OK;
}

const gf_saved_resource *gf_loading_saved(const gf_loading *loading, gf_node_id node) {
  const gf_saved_resource *saved = node < loading->saved_count ? &loading->saved[node] : NULL;
  return saved && (saved->keys[0] || saved->is_obscure) ? saved : NULL;
}

static gf_status read_variable(gf_loading *loading, const gf_node *node,
                               const gf_saved_resource *saved) {
  gf_checkpoint *checkpoint;
  gf_constant *value;
  GF_NEW(value, loading->scratch, 1);
  GF_TRY(gf_loading_checkpoint(loading, &checkpoint));
  gf_status status = gf_checkpoint_read(checkpoint, saved->keys[0], saved->slices[0], value);
  gf_dtype declared = gf_attr_type(node, "dtype");
  if (!status && value->dtype != declared) {
    status = gf_invalid("the variable is %s, but the checkpoint holds %s", gf_dtype_name(declared),
                        gf_dtype_name(value->dtype));
  }
  loading->values[node->id] = status ? NULL : value;
  return gf_blame(status, node);
}

gf_status gf_loading_value(gf_loading *loading, const gf_node *variable,
                           const gf_constant **value) {
  const gf_saved_resource *saved = gf_loading_saved(loading, variable->id);
  if (!loading->values[variable->id] && !loading->is_incalculable[variable->id] && saved &&
      !saved->is_obscure) {
    GF_TRY(read_variable(loading, variable, saved));
  }
  *value = loading->values[variable->id];
  return GF_OK;
}
