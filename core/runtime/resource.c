#include "core/runtime/resource.h"

#include "core/graph/signature.h"
#include "core/ops/control/resource.h"

static gf_status resource_of(const gf_tensor *handle, bool is_table, gf_resource **resource) {
  *resource = handle->data;
  GF_REQUIRE(handle->dtype == GF_RESOURCE && gf_node_makes_table((*resource)->maker) == is_table,
             "its input is not the handle of a %s", is_table ? "table" : "variable");
  return GF_OK;
}

gf_status gf_table_of_handle(const gf_tensor *handle, const gf_table **table) {
  gf_resource *resource;
  GF_TRY(resource_of(handle, true, &resource));
  GF_REQUIRE(resource->is_filled || gf_resource_op_of(resource->maker) != GF_STATIC_TABLE,
             "nothing fills the table '%s': the graph lacks its initializer, so send the whole "
             "SavedModel, or keep the initializer when freezing",
             resource->maker->name);
  *table = &resource->table;
  return GF_OK;
}

gf_status gf_run_resource_op(const gf_context *context, const gf_node *node,
                             const gf_tensor *inputs, gf_tensor *outputs) {
  const gf_resource_op op = gf_resource_op_of(node);
  const bool is_table = (op >= GF_TABLE_FIND && op <= GF_TABLE_EXPORT) || op >= GF_TABLE_IMPORT;
  gf_resource *resource;
  GF_TRY(resource_of(&inputs[0], is_table, &resource));
  for (int i = 1; i < node->input_count; i++) {
    gf_dtype declared = gf_node_input_type(node, i);
    GF_REQUIRE(gf_dtype_size(inputs[i].dtype) > 0 && (!declared || inputs[i].dtype == declared),
               "input %d is %s, but must be %s", i, gf_dtype_name(inputs[i].dtype),
               gf_dtype_name(declared));
  }
  GF_TRY(
      (is_table ? gf_run_table_op : gf_run_variable_op)(context, node, resource, inputs, outputs));
  for (int port = 0; port < gf_node_output_count(node); port++) {
    gf_dtype declared = gf_node_output_type(node, port);
    GF_REQUIRE(!declared || outputs[port].dtype == declared, "'%s' holds %s, not %s",
               resource->maker->name, gf_dtype_name(outputs[port].dtype), gf_dtype_name(declared));
  }
  return GF_OK;
}
