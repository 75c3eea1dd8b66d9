// The readers of records in strings: examples, CSV and serialized tensors.
#include "tests/fuzz/fuzzing.h"
#include "tests/support/examples.h"
#include "tests/support/programs.h"

#define STRINGS(...)                                                                 \
  ((gf_tensor){.dtype = GF_STRING,                                                   \
               .shape = GF_SHAPE((int64_t)GF_COUNT_OF(((gf_bytes[]){__VA_ARGS__}))), \
               .data = (gf_bytes[]){__VA_ARGS__}})
#define KEY(text) STRINGS(gf_bytes_of(text))
#define ZERO(type) ((gf_tensor){.dtype = GF_##type, .data = (int64_t[2]){0}})

// A feature must have the same values alone, as a sparse one, and twice in a batch, as a ragged
// one.
static void read_example(gf_bytes input) {
  GF_SCRATCH(arena, test_context());
  const gf_tensor *single = fuzz_run_node(
      &arena,
      "ParseSingleExample(x, x) num_sparse=1 sparse_keys:strings=['i'] sparse_types=[int64] "
      "dense_keys:strings=['f'] Tdense=[float] dense_shapes:shapes=[[-1,2]]",
      (gf_tensor[]){{.dtype = GF_STRING, .data = &input}, ZERO(FLOAT)});
  const gf_tensor *batch = fuzz_run_node(
      &arena,
      "ParseExampleV2(x, x, x, x, x, x) num_sparse=1 sparse_types=[float] Tdense=[string] "
      "dense_shapes:shapes=[[]] ragged_value_types=[int64] ragged_split_types=[int32]",
      (gf_tensor[]){STRINGS(input, input), KEY(""), KEY("f"), KEY("s"), KEY("i"), ZERO(STRING)});
  if (single && batch &&
      (gf_tensor_elements(&batch[4]) != 2 * gf_tensor_elements(&single[1]) ||
       memcmp(batch[4].data, single[1].data, gf_tensor_bytes(&single[1])) != 0)) {
    fuzz_fail("a feature has other values in a batch");
  }
  const gf_tensor optional = {.dtype = GF_BOOL, .shape = GF_SHAPE(1), .data = &(bool){true}};
  for (int turn = 0; turn < 3; turn++) {
    const gf_tensor lists[] = {KEY("l"), KEY("m"), KEY("n"), KEY("l"), KEY("m")};
    fuzz_run_node(
        &arena,
        "ParseSequenceExampleV2(x, x, x, x, x, x, x, x, x, x) Ncontext_sparse=1 "
        "context_sparse_types=[float] Tcontext_dense=[string] "
        "context_dense_shapes:shapes=[[]] context_ragged_value_types=[int64] "
        "context_ragged_split_types=[int64] Nfeature_list_sparse=1 Nfeature_list_dense=1 "
        "feature_list_sparse_types=[int64] feature_list_dense_types=[int64] "
        "feature_list_dense_shapes:shapes=[[2]] feature_list_ragged_value_types=[int64] "
        "feature_list_ragged_split_types=[int32]",
        (gf_tensor[]){STRINGS(input, {0}, input), KEY(""), KEY("f"), KEY("s"), KEY("i"),
                      lists[turn], lists[turn + 1], lists[turn + 2], optional, ZERO(STRING)});
  }
}

static void add_example_seeds(fuzz_seeds *seeds) {
  fuzz_add_seed(seeds, BYTES(EXAMPLE_MESSAGE));
  fuzz_add_seed(seeds, BYTES(SEQUENCE_MESSAGE));
}

// Choosing columns changes none of them.
static void read_csv(gf_bytes input) {
  GF_SCRATCH(arena, test_context());
  const gf_tensor inputs[] = {STRINGS(input), ZERO(STRING), ZERO(FLOAT), ZERO(INT32)};
  const gf_tensor *all =
      fuzz_run_node(&arena, "DecodeCSV(x, x, x, x) OUT_TYPE=[string,float,int32]", inputs);
  const gf_tensor *first =
      fuzz_run_node(&arena, "DecodeCSV(x, x) OUT_TYPE=[string] select_cols=[0]", inputs);
  if (all && first && !gf_tensor_equal(all, first)) {
    fuzz_fail("a chosen column differs");
  }
  fuzz_run_node(&arena,
                "DecodeCSV(x, x, x) OUT_TYPE=[string,float] select_cols=[1,3] na_value='NA' "
                "use_quote_delim=false field_delim='|'",
                inputs);
}

static void add_csv_seeds(fuzz_seeds *seeds) {
  fuzz_add_texts(seeds, TEST_LIST("tea,1.5,-3", "\"a,\"\"b\"\"\",,", "\r\nx|\"|2|NA|y"));
}

// What was read can be written and read again.
static void read_tensor(gf_bytes input) {
  GF_SCRATCH(arena, test_context());
  const char *const lines[] = {"ParseTensor(x) out_type=int32", "ParseTensor(x) out_type=string"};
  for (size_t i = 0; i < GF_COUNT_OF(lines); i++) {
    const gf_tensor *read =
        fuzz_run_node(&arena, lines[i], &(gf_tensor){.dtype = GF_STRING, .data = &input});
    const char *writing = i == 0 ? "SerializeTensor(x) T=int32" : "SerializeTensor(x) T=string";
    const gf_tensor *written = read ? fuzz_run_node(&arena, writing, read) : NULL;
    const gf_tensor *again = written ? fuzz_run_node(&arena, lines[i], written) : NULL;
    if (again && !gf_tensor_equal(read, again)) {
      fuzz_fail("a tensor changed as it was serialized");
    }
  }
}

static void add_tensor_seeds(fuzz_seeds *seeds) {
  fuzz_add_seed(seeds, BYTES(TENSOR_MESSAGE));
  fuzz_add_seed(seeds, BYTES("\x08\x07\x12\x04\x12\x02\x08\x02\x42\x01x\x42\x02yz"));
}

const fuzz_target fuzz_record_targets[] = {
    {.name = "example", .run = read_example, .add_seeds = add_example_seeds},
    {.name = "csv", .run = read_csv, .add_seeds = add_csv_seeds},
    {.name = "serialized_tensor", .run = read_tensor, .add_seeds = add_tensor_seeds},
    {},
};
