// Lookup tables. Those that are filled once run as GF_LIST_LOOKUP_OP, which has no state; see
// core/passes/static_tables.h.
#include "core/ops/infer.h"
#include "core/ops/op_table.h"
#include "core/ops/table/lookup.h"

static gf_status infer_find(gf_inference *inference) {
  if (inference->inputs[2].shape.rank == 0) {
    inference->outputs[0].shape = inference->inputs[1].shape;
  }
  return GF_OK;
}

static gf_status infer_list_lookup(gf_inference *inference) {
  gf_shape keys, values;
  GF_TRY(gf_infer_rank(inference, 2, 0, NULL));
  GF_TRY(gf_infer_rank(inference, 0, 1, &keys));
  GF_TRY(gf_infer_rank(inference, 3, 1, &values));
  GF_TRY(gf_infer_same_dim(&keys.dims[0], values.dims[0], "the numbers of keys and values"));
  GF_REQUIRE(gf_dtype_in(inference->inputs[0].dtype, GF_INTEGER_TYPES | GF_TYPE(STRING)),
             "a table's keys are integers or strings, not %s",
             gf_dtype_name(inference->inputs[0].dtype));
  return infer_find(inference);
}

#define TABLE_ATTRS \
  "key_dtype:type value_dtype:type container='' shared_name='' use_node_name_sharing=false"

static gf_op rows[] = {
    {"HashTable", "", "table_handle:string", TABLE_ATTRS, NULL, GF_OP_STATEFUL},
    {"HashTableV2", "", "table_handle:resource", TABLE_ATTRS, gf_infer_scalars, GF_OP_STATEFUL},
    {"InitializeTable", "table_handle:string keys:Tkey values:Tval", "", "", NULL, GF_OP_STATEFUL},
    {"InitializeTableV2", "table_handle:resource keys:Tkey values:Tval", "", "", NULL,
     GF_OP_STATEFUL},
    {"LookupTableImportV2", "table_handle:resource keys:Tin values:Tout", "", "", NULL,
     GF_OP_STATEFUL},
    {"LookupTableFind", "table_handle:string keys:Tin default_value:Tout", "values:Tout", "",
     infer_find, GF_OP_STATEFUL},
    {"LookupTableFindV2", "table_handle:resource keys:Tin default_value:Tout", "values:Tout", "",
     infer_find, GF_OP_STATEFUL},
    {GF_LIST_LOOKUP_OP, "table_keys:Tin keys:Tin default_value:Tout table_values:Tout",
     "values:Tout", "", infer_list_lookup},
};

GF_OP_FAMILY(lookup, rows);
