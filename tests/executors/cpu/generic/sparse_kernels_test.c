// The ops on sparse and ragged tensors, against answers worked out by hand or given by TensorFlow.
#include "tests/support/graph_builder.h"
#include "tests/support/op_check.h"

// [[0, 1, 2], [0, 0, 0], [-3, 0, 0]]
#define A_INDICES "int64[3,2] 0 1 0 2 2 0"
#define A A_INDICES "; float[3] 1 2 -3; int64[2] 3 3"
// [[0, -1, 0], [5, 0, 0], [0, 0, 0]]
#define B "int64[2,2] 0 1 1 0; float[2] -1 5; int64[2] 3 3"
// [[1, 2], [], [3]]
#define SPLITS "int64[4] 0 2 2 3"
#define VALUES "int32[3] 1 2 3"

TEST(entries_are_rearranged) {
  assert_op("SparseFillEmptyRows(int64[2,2] 2 1 0 1; string[2] a b; int64[2] 3 2; string z)",
            "int64[3,2] 0 1 1 0 2 1; string[3] b z a; bool[3] 0 1 0; int64[2] 2 0");
  assert_op("RaggedFillEmptyRows(int64[1] 1; int32[1] 5; int64 2; int32 9)",
            "int64[2] 0 1; int32[2] 9 5; bool[2] 1 0; int64[1] 1");
  assert_op("SparseReshape(" A_INDICES "; int64[2] 3 3; int64[2] -1 1)",
            "int64[3,2] 1 0 2 0 6 0; int64[2] 9 1");
  assert_op("SparseReorder(int64[3,2] 2 0 0 2 0 1; float[3] -3 2 1; int64[2] 3 3)",
            A_INDICES "; float[3] 1 2 -3");
  assert_op(
      "SparseConcat(int64[1,2] 1 0; int64[1,2] 0 1; int8[1] 1; int8[1] 2; int64[2] 2 1; "
      "int64[2] 2 2) N=2 concat_dim=-1",
      "int64[2,2] 0 2 1 0; int8[2] 2 1; int64[2] 2 3");
  assert_op("SparseSlice(" A "; int64[2] 0 2; int64[2] 2 5)",
            "int64[1,2] 0 0; float[1] 2; int64[2] 2 1");
  assert_op("SparseSplit(int64 1; " A ") num_split=2",
            "int64[2,2] 0 1 2 0; int64[1,2] 0 0; float[2] 1 -3; float[1] 2; int64[2] 3 2; "
            "int64[2] 3 1");
}

TEST(entries_are_combined) {
  assert_op("SparseDenseCwiseAdd(" A "; float[3] 10 20 30)", "float[3] 21 32 7");
  assert_op("SparseDenseCwiseMul(" A "; float[3,1] 10 20 30)", "float[3] 10 20 -90");
  assert_op("SparseDenseCwiseDiv(" A "; float 2)", "float[3] 0.5 1 -1.5");
  assert_op("SparseAdd(" A "; " B "; float 0.5)", "int64[3,2] 0 2 1 0 2 0; float[3] 2 5 -3");
  assert_op("SparseSparseMaximum(" A "; " B ")", "int64[4,2] 0 1 0 2 1 0 2 0; float[4] 1 2 5 0");
  assert_op("SparseSparseMinimum(" A "; " B ")", "int64[4,2] 0 1 0 2 1 0 2 0; float[4] -1 0 0 -3");
  assert_op("SparseReduceSum(" A "; int32[1] -1)", "float[3] 3 0 -3");
  assert_op("SparseReduceMax(" A "; int32 1) keep_dims=true", "float[3,1] 2 0 -3");
  assert_op("SparseReduceSumSparse(" A "; int32[2] 0 1)", "int64[1,0]; float[1] 0; int64[0]");
  assert_op("SparseReduceMaxSparse(" A "; int32 0)", "int64[3,1] 0 1 2; float[3] -3 1 2");
  assert_op("SparseSoftmax(" A ")", "float[3] 0.2689414 0.7310586 1");
}

#define PARTITIONS(count, kinds) \
  " num_row_partition_tensors=" #count " row_partition_types:strings=" kinds

TEST(ragged_tensors_are_made_and_converted) {
  assert_op("RaggedRange(int32[3] 0 5 4; int32[3] 3 1 1; int32[3] 2 1 -2)",
            "int64[4] 0 2 2 4; int32[4] 0 2 4 2");
  assert_op("RaggedRange(float 1; float 2; float 0.5) T=float", "int64[2] 0 2; float[2] 1 1.5");
  assert_op("RaggedGather(" SPLITS "; " VALUES
            "; int32[1,2] 2 0) PARAMS_RAGGED_RANK=1 "
            "OUTPUT_RAGGED_RANK=2",
            "int64[2] 0 2; int64[3] 0 1 3; int32[3] 3 1 2");
  assert_op("RaggedTensorToSparse(" SPLITS "; " VALUES ") RAGGED_RANK=1",
            "int64[3,2] 0 0 0 1 2 0; " VALUES "; int64[2] 3 2");
  assert_op("RaggedTensorToTensor(int64 -1; " VALUES "; int32 9; " SPLITS
            ")" PARTITIONS(1, "['ROW_SPLITS']"),
            "int32[3,2] 1 2 9 9 3 9");
  assert_op(
      "RaggedTensorToTensor(int64[2] 4 1; " VALUES
      "; int32 9; int64 3; int64[3] 0 0 2)" PARTITIONS(2, "['FIRST_DIM_SIZE','VALUE_ROWIDS']"),
      "int32[4,1] 1 9 3 9");
}

TEST(values_are_counted) {
  assert_op("SparseBincount(" A_INDICES "; int32[3] 1 1 2; int64[2] 3 3; int32 2; float[3] 2 3 4)",
            "float[3,2] 0 5 0 0 0 0");
  assert_op("RaggedBincount(" SPLITS "; int32[3] 1 1 0; int32 2; int64[0]) binary_output=true",
            "int64[3,2] 0 1 0 0 1 0");
  assert_op("DenseCountSparseOutput(int32[3] 4 1 4; int32[0]) binary_output=false minlength=7",
            "int64[2,1] 1 4; int32[2] 1 2; int64[1] 7");
  assert_op("SparseCountSparseOutput(" A_INDICES "; " VALUES
            "; int64[2] 3 3; float[3] 5 6 7) "
            "binary_output=false maxlength=3",
            "int64[2,2] 0 1 0 2; float[2] 5 6; int64[2] 3 3");
  assert_op("RaggedCountSparseOutput(" SPLITS "; int32[3] 1 1 0; int32[0]) binary_output=true",
            "int64[2,2] 0 1 2 0; int32[2] 1 1; int64[2] 3 2");
}

#define COLUMNS "int64[3,2] 0 0 0 1 1 0; string[3] a b c; int64[2] 2 2; string[2,1] x y"
#define COLUMN_TYPES ") N=1 sparse_types=[string] dense_types=[string]"
#define PAIRS "int64[3,2] 0 0 0 1 1 0; "

TEST(columns_are_crossed) {
  assert_op("SparseCrossV2(" COLUMNS "; string +" COLUMN_TYPES,
            PAIRS "string[3] a+x b+x c+y; int64[2] 2 2");
  assert_op("SparseCross(" COLUMNS COLUMN_TYPES
            " hashed_output=true num_buckets=1000 hash_key=7 "
            "out_type=int64 internal_type=string",
            PAIRS "int64[3] 108 715 791");
  assert_op("SparseCrossHashed(" COLUMNS "; int64 1000; bool 1; int64[2] 1 2" COLUMN_TYPES,
            PAIRS "int64[3] 934 816 293");
  assert_op("RaggedCross(int64[3] 1 2 -3; " SPLITS
            "; string[3,1] x y z) input_order='DR' "
            "ragged_values_types=[int64] ragged_splits_types=[int64] sparse_values_types:types=[] "
            "dense_types=[string] hashed_output=false num_buckets=0 hash_key=0 "
            "out_values_type=string out_row_splits_type=int32",
            "string[3] x_X_1 x_X_2 z_X_-3; int32[4] 0 2 2 3");
}

#define SETS "int64[3,2] 0 0 0 1 1 0; int32[3] 2 2 7; int64[2] 2 2"

TEST(sets_and_sequences_are_compared) {
  assert_op("DenseToDenseSetOperation(string[1,2] b a; string[1,2] ab b) set_operation='union'",
            "int64[3,2] 0 0 0 1 0 2; string[3] a ab b; int64[2] 1 3");
  assert_op("DenseToSparseSetOperation(int32[2,2] 1 2 3 4; " SETS ") set_operation='b-a'",
            "int64[1,2] 1 0; int32[1] 7; int64[2] 2 1");
  assert_op("SparseToSparseSetOperation(" SETS "; " SETS ") set_operation='intersection'",
            "int64[2,2] 0 0 1 0; int32[2] 2 7");
  assert_op("SetSize(" SETS ")", "int32[2] 1 1");
  assert_op("EditDistance(int64[1,2] 0 0; int32[1] 2; int64[2] 1 1; " SETS ")", "float[2] 0.5 1");
}

TEST(bad_indices_and_splits_are_refused) {
  const char *const cases[][2] = {
      {"SparseFillEmptyRows(" A_INDICES "; float[3]; int64[2] 2 3; float)", "row 2 is outside"},
      {"SparseReshape(" A_INDICES "; int64[2] 3 3; int64[2] -1 2)", "cannot become"},
      {"SparseReshape(" A_INDICES "; int64[2] 3 0; int64[2] 0 0)", "no room"},
      {"SparseReorder(" A_INDICES "; float[2]; int64[2] 3)", "shape"},
      {"SparseSplit(int64 0; " A ") num_split=4", "cannot be split"},
      {"SparseReduceSum(int64[1,1] -1; float[1]; int64[1] 2; int32[0])", "index -1 is outside"},
      {"SparseDenseCwiseMul(" A "; float[2,3,3])", "does not broadcast"},
      {"SparseBincount(int64[1,1] 0; int32[1] -1; int64[1] 1; int32 2; float[0])", "negative"},
      {"RaggedBincount(int64[3] 0 2 1; int32[1]; int32 2; float[0])", "fall from 2 to 1"},
      {"RaggedRange(int32 0; int32 1; int32 0)", "delta"},
      {"RaggedRange(int64 0; int64 5000000000; int64 1) T=int64 Tsplits=int32", "too many"},
      {"RaggedGather(" SPLITS "; " VALUES "; int32[1] 3) PARAMS_RAGGED_RANK=1 OUTPUT_RAGGED_RANK=1",
       "index 3 is outside"},
      {"RaggedTensorToSparse(int64[2] 1 3; " VALUES ") RAGGED_RANK=1", "start with 0"},
      {"RaggedTensorToTensor(int64 -1; int32[2]; int32; " SPLITS
       ")" PARTITIONS(1, "['ROW_SPLITS']"),
       "need 3 values"},
      {"SetSize(int64[2,2] 0 1 0 0; int32[2]; int64[2] 1 2)", "out of order"},
      {"SparseCrossV2(int64[2,1]; int64[1,1]; string) dense_types=[int64,int64] "
       "sparse_types:types=[]",
       "2 and 1 rows"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    assert_op_refused(cases[i][0], cases[i][1]);
  }
}

// Runs lines that end in the node "y", whose first outputs must equal the constants a, b and c.
static void check_round_trip(const char *lines) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module("%s", lines);
  const gf_tensor *got = test_run(&arena, module, NULL, "", NULL, "y y:1 y:2 a b c");
  for (int i = 0; i < 3; i++) {
    assert_tensors_close(&got[i], &got[3 + i], 0);
  }
}

#define SPARSE_PARTS \
  "a = Const() " A_INDICES "; b = Const() string[3] x y z; c = Const() int64[2] 3;"
#define RAGGED_PARTS "a = Const() int64[3] 0 1 3; b = Const() " SPLITS "; c = Const() " VALUES ";"

TEST(tensors_pass_through_strings_variants_and_lists) {
  check_round_trip(SPARSE_PARTS
                   "s = SerializeManySparse(a, b, c); y = DeserializeManySparse(s) dtype=string");
  check_round_trip(SPARSE_PARTS
                   "s = SerializeSparse(a, b, c) out_type=variant;"
                   "y = DeserializeSparse(s) dtype=string Tserialized=variant");
  check_round_trip(RAGGED_PARTS
                   "v = RaggedTensorToVariant(a, b, c) RAGGED_RANK=2 batched_input=true;"
                   "any = Const() int32 -1; list = TensorListFromTensor(v, any);"
                   "w = TensorListStack(list, any) element_dtype=variant; size = Shape(w);"
                   "x = Reshape(w, size); y = RaggedTensorFromVariant(x) input_ragged_rank=-1 "
                   "output_ragged_rank=2 Tvalues=int32");
}

TEST(variants_need_a_ragged_axis_for_each_of_their_own) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      RAGGED_PARTS
      "v = RaggedTensorToVariant(b, c) RAGGED_RANK=1 batched_input=true;"
      "size = Const() int32[2] 1 3; x = Reshape(v, size);"
      "y = RaggedTensorFromVariant(x) input_ragged_rank=-1 output_ragged_rank=1 Tvalues=int32");
  assert_fails(test_try_run(&arena, module, NULL, "", NULL, "y", &(gf_tensor *){NULL}),
               GF_INVALID_ARGUMENT, "2 outer axes");
}

RUN_TESTS(cmocka_unit_test(variants_need_a_ragged_axis_for_each_of_their_own),
          cmocka_unit_test(entries_are_rearranged), cmocka_unit_test(entries_are_combined),
          cmocka_unit_test(ragged_tensors_are_made_and_converted),
          cmocka_unit_test(values_are_counted), cmocka_unit_test(columns_are_crossed),
          cmocka_unit_test(sets_and_sequences_are_compared),
          cmocka_unit_test(bad_indices_and_splits_are_refused),
          cmocka_unit_test(tensors_pass_through_strings_variants_and_lists))
