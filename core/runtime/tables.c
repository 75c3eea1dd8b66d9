// Runs the ops on lookup tables.
#include <inttypes.h>

#include "core/ops/control/resource.h"
#include "core/runtime/resource.h"

// As in TensorFlow, filling it again does nothing, and is refused if the sizes differ.
static gf_status fill_once(const gf_context *context, gf_resource *resource, const gf_tensor *keys,
                           const gf_tensor *values) {
  GF_REQUIRE(keys->shape.rank == 1, "the keys have shape %s, but must be a vector",
             GF_SHAPE_TEXT(&keys->shape));
  if (resource->is_filled) {
    GF_REQUIRE(gf_tensor_elements(keys) == gf_table_size(&resource->table),
               "the table is filled already, with %" PRId64 " other entries",
               gf_table_size(&resource->table));
    return GF_OK;
  }
  resource->is_filled = true;
  return gf_table_insert(context, &resource->table, keys, values, GF_REFUSE_CONFLICTS);
}

static gf_status change(const gf_context *context, const gf_node *node, gf_resource *resource,
                        const gf_tensor *inputs) {
  const gf_resource_op op = gf_resource_op_of(node), kind = gf_resource_op_of(resource->maker);
  const gf_table *table = &resource->table;
  if (kind == GF_STATIC_TABLE) {
    GF_REQUIRE(op == GF_TABLE_IMPORT, "a static table cannot be changed");
    return fill_once(context, resource, &inputs[1], &inputs[2]);
  }
  resource->is_changed = true;
  if (op == GF_TABLE_REMOVE) {
    return gf_table_remove(context, table, &inputs[1]);
  }
  if (op == GF_TABLE_IMPORT) {
    gf_table_clear(table);
  }
  const bool by_buckets = op == GF_TABLE_IMPORT && kind == GF_DENSE_TABLE;
  return gf_table_insert(context, table, &inputs[1], &inputs[2],
                         by_buckets ? GF_IMPORT_BUCKETS : GF_REPLACE_VALUES);
}

// A dense table gives matrices, as in TensorFlow, but no rows for empty buckets.
static gf_status export_entries(const gf_context *context, const gf_resource *resource,
                                gf_tensor *outputs) {
  const gf_table *table = &resource->table;
  GF_TRY(gf_table_export(context, table, &outputs[0], &outputs[1]));
  if (gf_resource_op_of(resource->maker) == GF_DENSE_TABLE) {
    outputs[0].shape = GF_SHAPE(gf_table_size(table), gf_shape_elements(&table->key_shape));
    outputs[1].shape = GF_SHAPE(gf_table_size(table), gf_shape_elements(&table->value_shape));
  }
  return GF_OK;
}

gf_status gf_run_table_op(const gf_context *context, const gf_node *node, gf_resource *resource,
                          const gf_tensor *inputs, gf_tensor *outputs) {
  const gf_table *table;
  switch (gf_resource_op_of(node)) {
    case GF_TABLE_FIND:
      GF_TRY(gf_table_of_handle(&inputs[0], &table));
      return gf_table_find(context, table, &inputs[1], &inputs[2], outputs);
    case GF_TABLE_SIZE:
      GF_TRY(gf_table_of_handle(&inputs[0], &table));
      GF_TRY(gf_tensor_create(context->budget, GF_INT64, &GF_SCALAR_SHAPE, outputs));
      *(int64_t *)outputs->data = gf_table_size(table);
      return GF_OK;
    case GF_TABLE_EXPORT:
      GF_TRY(gf_table_of_handle(&inputs[0], &table));
      return export_entries(context, resource, outputs);
    default:
      return change(context, node, resource, inputs);
  }
}
