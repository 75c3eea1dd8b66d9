// Graph files, and graphs drawn from the op table, through import, rewriting, fusion and execution.
#include <archive.h>
#include <archive_entry.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/formats/graphdef.h"
#include "core/formats/load.h"
#include "core/tensor/json.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/random_graph.h"
#include "tests/support/programs.h"

#define SAVED_MODELS GF_SOURCE_DIR "/tests/core/formats/saved_models/"
#define INTERFACE "\"inputs\": [\"x\"], \"outputs\": [\"y\"]"

static gf_status load(const gf_context *context, gf_bytes file, gf_module **module) {
  GF_AUTO_BLOB(upload);
  GF_TRY_ALLOC(upload = gf_blob_copy_of(context->budget, file));
  return gf_load_graph(context, upload, gf_blob_bytes(upload), NULL, module);
}

static gf_status save(const gf_context *context, gf_module *module, gf_graph_encoding encoding,
                      gf_blob **file) {
  GF_SCRATCH(arena, context);
  gf_rope rope = {.arena = &arena};
  GF_TRY(gf_save_graph(context, module, NULL, encoding, &rope));
  return gf_rope_flatten(&rope, file);
}

static void use_graph_file(gf_bytes input) {
  gf_context context = fuzz_context();
  GF_AUTO_MODULE(module);
  if (!fuzz_succeeded(load(&context, input, &module))) {
    return;
  }
  for (gf_graph_encoding encoding = GF_GRAPH_BINARY; encoding <= GF_GRAPH_TEXT; encoding++) {
    GF_AUTO_BLOB(file);
    GF_AUTO_MODULE(again);
    if (fuzz_succeeded(save(&context, module, encoding, &file)) && module->graph->node_count > 0) {
      fuzz_must_succeed(load(&context, gf_blob_bytes(file), &again), "reading what was written");
    }
  }
  fuzz_all_verbs(input);
}

static gf_bytes keep(gf_bytes bytes) {
  return (gf_bytes){gf_arena_copy(test_arena(), bytes.data, bytes.size), bytes.size};
}

static void add_modules(fuzz_seeds *seeds, gf_graph_encoding encoding) {
  gf_module *modules[] = {
      test_module("x = Const() float[1,4,4,2] random; w = Const() float[3,3,2,2] random\n"
                  "b = Const() float[2] 1 2; c = Conv2D(x, w) strides=[1,1,1,1] padding='SAME'\n"
                  "n = FusedBatchNorm(c, b, b, b, b) is_training=false; y = Relu(n)"),
      test_module("zero = Const() int32[] 0; start = Enter(zero) frame_name='f'\n"
                  "i = Merge(start, next); three = Const(^i) int32[] 3; less = Less(i, three)\n"
                  "go = LoopCond(less); s = Switch(i, go); body = Identity(s:1)\n"
                  "one = Const(^body) int32[] 1; sum = AddV2(body, one)\n"
                  "next = NextIteration(sum) T=int32; y = Exit(s)"),
      test_module("p = Const() bool[] 1; x = Const() float[2] 1 2\n"
                  "y = If(p, x) then_branch:func=twice else_branch:func=twice Tout=[float]"),
  };
  test_add_function(modules[2], "twice", "x:float", "y", "y = AddV2(x, x)");
  for (size_t i = 0; i < GF_COUNT_OF(modules); i++) {
    GF_AUTO_BLOB(file);
    assert_ok(save(test_context(), modules[i], encoding, &file));
    fuzz_add_seed(seeds, keep(gf_blob_bytes(file)));
    gf_module_release(modules[i]);
  }
}

static void add_binary_seeds(fuzz_seeds *seeds) {
  add_modules(seeds, GF_GRAPH_BINARY);
  GF_CLEANUP(gf_call_free) gf_call call = {};
  GF_AUTO_BLOB(fused);
  assert_ok(fuzz_call(&gf_fuse_verb, gf_bytes_of("{}"), seeds->items[0], &call));
  assert_ok(gf_rope_flatten(&call.reply.body, &fused));
  fuzz_add_seed(seeds, keep(gf_blob_bytes(fused)));
}

static void add_text_seeds(fuzz_seeds *seeds) {
  add_modules(seeds, GF_GRAPH_TEXT);
}

// A tar file has no checksum over its members, so mutations reach what is in them.
static gf_bytes saved_model_tar(const char *folder, const char *model) {
  enum { ROOM = 1 << 18 };
  uint8_t *bytes = gf_arena_alloc(test_arena(), ROOM);
  size_t size = 0;
  struct archive *tar = archive_write_new();
  archive_write_set_format_ustar(tar);
  archive_write_set_bytes_in_last_block(tar, 1);
  archive_write_open_memory(tar, bytes, ROOM, &size);
  for (const char *const *name =
           TEST_LIST(model, "variables/variables.index", "variables/variables.data-00000-of-00001");
       *name; name++) {
    gf_bytes contents = test_read_file(test_format(SAVED_MODELS "%s/%s", folder, *name));
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, *name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (int64_t)contents.size);
    assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
    assert_int_equal(archive_write_data(tar, contents.data, contents.size), contents.size);
    archive_entry_free(entry);
  }
  archive_write_free(tar);
  return (gf_bytes){bytes, size};
}

static void load_saved_model(gf_bytes input) {
  gf_context context = fuzz_context();
  GF_AUTO_MODULE(module);
  GF_AUTO_BLOB(file);
  if (fuzz_succeeded(load(&context, input, &module))) {
    fuzz_succeeded(save(&context, module, GF_GRAPH_BINARY, &file));
  }
}

static void add_saved_model_seeds(fuzz_seeds *seeds) {
  fuzz_add_seed(seeds, saved_model_tar("tf1_text", "saved_model.pbtxt"));
  fuzz_add_seed(seeds, saved_model_tar("tf2", "saved_model.pb"));
}

typedef struct GF_NAMED_FIELDS trial {
  fuzz_graph made;
  gf_bytes file, spec;  // The spec feeds x and fetches y.
  bool compares;
} trial;

static gf_status prepare_trial(gf_arena *arena, gf_bytes choices, const char *const *ops,
                               trial *drawn) {
  gf_context context = fuzz_context();
  GF_TRY(fuzz_random_graph(&context, arena, choices, ops, &drawn->made));
  gf_rope rope = {.arena = arena};
  GF_AUTO_BLOB(file);
  GF_AUTO_BLOB(spec);
  GF_TRY(gf_graphdef_export(&context, drawn->made.graph, &rope));
  GF_TRY(gf_rope_flatten(&rope, &file));
  GF_TRY(gf_arena_hold(arena, file));
  GF_AUTO_BUFFER text = gf_buffer_make(context.budget, SIZE_MAX, "the spec");
  gf_buffer_printf(
      &text, "{\"outputs\": [\"y\"], \"inputs\": [{\"name\": \"x\", \"shape\": %s, \"data\": ",
      GF_SHAPE_TEXT(&drawn->made.input.shape));
  GF_TRY(gf_json_write_tensor(&context, &drawn->made.input, &text));
  gf_buffer_append_text(&text, "}]}");
  GF_TRY(gf_buffer_finish(&text, &spec));
  drawn->file = gf_blob_bytes(file);
  drawn->spec = gf_blob_bytes(spec);
  drawn->compares = ops && drawn->made.largest < 1e4;
  return gf_arena_hold(arena, spec);
}

static bool has_worked(const trial *drawn, gf_status status, const char *what) {
  return drawn->made.is_erratic ? fuzz_succeeded(status) : fuzz_must_succeed(status, what);
}

static void check_run(const trial *drawn, gf_bytes file, const char *after) {
  GF_CLEANUP(gf_call_free) gf_call call = {};
  gf_status status = fuzz_call(&gf_execute_verb, drawn->spec, file, &call);
  if (!has_worked(drawn, status, after) || drawn->made.is_erratic) {
    return;
  }
  const gf_tensor *got = call.reply.tensors, *expected = &drawn->made.output;
  if (!gf_shape_equal(&got->shape, &expected->shape)) {
    fuzz_fail("%s: shape %s, expected %s", after, GF_SHAPE_TEXT(&got->shape),
              GF_SHAPE_TEXT(&expected->shape));
  }
  for (int64_t i = 0; drawn->compares && i < gf_tensor_elements(got); i++) {
    double value = gf_tensor_real(got, i), wanted = gf_tensor_real(expected, i);
    if (!(fabs(value - wanted) <= 1e-3 * (1 + drawn->made.largest))) {
      fuzz_fail("%s: element %d is %g, expected %g", after, (int)i, value, wanted);
    }
  }
}

static void check_rewrite(const trial *drawn, const gf_verb *verb, const char *spec,
                          const char *name) {
  GF_CLEANUP(gf_call_free) gf_call call = {};
  GF_AUTO_BLOB(file);
  gf_status status = fuzz_call(verb, gf_bytes_of(spec), drawn->file, &call);
  status = status ?: gf_rope_flatten(&call.reply.body, &file);
  if (has_worked(drawn, status, name)) {
    check_run(drawn, gf_blob_bytes(file), name);
  }
}

// With GRAPHFUSE_FUZZ_GRAPH set, the graph and its spec are written to that path, to study a fault.
static void show_trial(const trial *drawn) {
  const char *path = getenv("GRAPHFUSE_FUZZ_GRAPH");
  for (int i = 0; path && i < 2; i++) {
    gf_bytes bytes = i ? drawn->spec : drawn->file;
    FILE *file = fopen(test_format("%s.%s", path, i ? "json" : "pb"), "wb");
    assert_true(file && fwrite(bytes.data, bytes.size, 1, file) == 1 && fclose(file) == 0);
  }
}

static void try_random_graph(gf_bytes choices, const char *const *ops) {
  GF_CLEANUP(gf_arena_free) gf_arena arena = {.budget = fuzz_service()->budget};
  trial drawn;
  if (fuzz_succeeded(prepare_trial(&arena, choices, ops, &drawn))) {
    show_trial(&drawn);
    check_run(&drawn, drawn.file, "running");
    check_rewrite(&drawn, &gf_fuse_verb, "{" INTERFACE "}", "fusing");
    check_rewrite(&drawn, &gf_optimize_verb, "{" INTERFACE "}", "optimizing");
    check_rewrite(&drawn, &gf_transform_verb, "{" INTERFACE "," FUZZ_DEPLOYMENT "}",
                  "transforming");
  }
}

static void try_any_ops(gf_bytes choices) {
  try_random_graph(choices, NULL);
}

// These are continuous, and have fast steps or rewrites, so results can be compared.
static void try_network(gf_bytes choices) {
  try_random_graph(
      choices,
      TEST_LIST("Conv2D", "Conv2D", "Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2",
                "Einsum", "BiasAdd", "AddV2", "AddV2", "Mul", "Mul", "Sub", "Maximum", "Minimum",
                "SquaredDifference", "AddN", "Neg", "Abs", "Square", "Relu", "Relu6", "LeakyRelu",
                "Elu", "Sigmoid", "Tanh", "Erf", "Softplus", "Softmax", "FusedBatchNormV3",
                "MaxPool", "AvgPool", "Mean", "Sum", "Max", "Pad", "MirrorPad", "ConcatV2", "Pack",
                "Split", "Slice", "StridedSlice", "Transpose", "Reshape", "Squeeze", "ExpandDims",
                "Tile", "Identity", "ResizeBilinear", "ResizeNearestNeighbor", "SpaceToBatchND",
                "BatchToSpaceND", "DepthToSpace"));
}

static void add_choice_seeds(fuzz_seeds *seeds) {
  for (uint64_t i = 0, seed = 1; i < 16; i++) {
    gf_tensor choices = test_random_tensor(test_arena(), &seed, GF_UINT8, GF_SHAPE(30), 0, 256);
    fuzz_add_seed(seeds, (gf_bytes){choices.data, gf_tensor_bytes(&choices)});
  }
}

const fuzz_target fuzz_graph_targets[] = {
    {.name = "graphdef", .run = use_graph_file, .add_seeds = add_binary_seeds},
    {.name = "text", .run = use_graph_file, .add_seeds = add_text_seeds},
    {.name = "saved_model", .run = load_saved_model, .add_seeds = add_saved_model_seeds},
    {.name = "ops", .run = try_any_ops, .add_seeds = add_choice_seeds},
    {.name = "network", .run = try_network, .add_seeds = add_choice_seeds},
    {},
};
