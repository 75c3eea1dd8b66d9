// Ops for which the last axis of a tensor holds a set, or a sequence.
#include <strings.h>

#include "core/ops/op_table.h"
#include "core/ops/sparse/set.h"

static gf_status infer_sparse_sets(const gf_inference *inference, int input, int64_t *rank) {
  GF_TRY(gf_infer_sparse_input(inference, input, 1, rank));
  GF_REQUIRE(*rank == GF_UNKNOWN || *rank >= 2, "the sparse tensor must have two axes or more");
  return GF_OK;
}

static gf_status infer_set_operation(gf_inference *inference) {
  static const struct GF_TABLE_ROW {
    const char *name;
    unsigned kept;
  } operations[] = {{"a-b", 1 << GF_IN_FIRST},
                    {"b-a", 1 << GF_IN_SECOND},
                    {"intersection", 1 << GF_IN_BOTH},
                    {"union", 1 << GF_IN_FIRST | 1 << GF_IN_SECOND | 1 << GF_IN_BOTH}};
  GF_PARAMS(gf_set_params, params, inference);
  const char *name = gf_attr_string(inference->node, "set_operation");
  for (size_t i = 0; i < GF_COUNT_OF(operations); i++) {
    params->kept |= strcasecmp(name, operations[i].name) == 0 ? operations[i].kept : 0;
  }
  GF_REQUIRE(params->kept, "set_operation is '%.40s', but must be a-b, b-a, intersection or union",
             name);
  params->dense_count = inference->variant;
  int64_t rank = GF_UNKNOWN;
  for (int i = 0; i < params->dense_count; i++) {
    GF_TRY(gf_infer_rank_between(inference, i, 2, GF_MAX_RANK));
    GF_TRY(gf_infer_same_dim(&rank, inference->inputs[i].shape.rank, "the ranks"));
  }
  for (int i = params->dense_count; i < inference->input_count; i += 3) {
    GF_TRY(infer_sparse_sets(inference, i, &rank));
  }
  return gf_infer_sparse_output(inference, GF_UNKNOWN, rank);
}

// A number for each set or sequence.
static gf_status infer_each_group(gf_inference *inference) {
  int64_t rank = GF_UNKNOWN;
  for (int i = 0; i < inference->input_count; i += 3) {
    GF_TRY(infer_sparse_sets(inference, i, &rank));
  }
  return gf_shape_of_rank(rank == GF_UNKNOWN ? rank : rank - 1, &inference->outputs[0].shape);
}

#define MEMBERS (GF_SIGNED_TYPES | GF_TYPE(UINT8) | GF_TYPE(UINT16) | GF_TYPE(STRING))
#define SPARSE(name) name "_indices:int64 " name "_values:T " name "_shape:int64 "
#define OPERATION(name, inputs, dense_count)                                      \
  {                                                                               \
    name, inputs, SPARSE("result"), "set_operation:string validate_indices=true", \
        infer_set_operation, GF_OP_DATA_DEPENDENT, 0, MEMBERS, dense_count        \
  }

static gf_op ops[] = {
    OPERATION("DenseToDenseSetOperation", "set1:T set2:T", 2),
    OPERATION("DenseToSparseSetOperation", "set1:T " SPARSE("set2"), 1),
    OPERATION("SparseToSparseSetOperation", SPARSE("set1") SPARSE("set2"), 0),
    {"SetSize", SPARSE("set"), "size:int32", "validate_indices=true", infer_each_group,
     GF_OP_DATA_DEPENDENT, .types = MEMBERS},
    {"EditDistance", SPARSE("hypothesis") SPARSE("truth"), "output:float", "normalize=true",
     infer_each_group, GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(set, ops);
