// The SavedModels come from tests/oracle/make_*saved_models.py, which also shows what they compute.
#include "core/formats/load.h"

#include <archive.h>
#include <archive_entry.h>
#include <glob.h>

#include "core/formats/saved_model/checkpoint.h"
#include "tests/support/graph_builder.h"

#define MODELS GF_SOURCE_DIR "/tests/core/formats/saved_models/"
#define LITERAL(text) ((gf_bytes){(const uint8_t *)(text), sizeof(text) - 1})

static gf_status load(gf_bytes bytes, const char *signature, gf_module **module) {
  return gf_load_graph(test_context(), NULL, bytes, signature, module);
}

static gf_bytes read_file(gf_arena *arena, const char *path) {
  GF_AUTO_BLOB(file);
  assert_ok(gf_blob_map_file(arena->budget, path, &file));
  return (gf_bytes){gf_arena_copy(arena, file->data, file->size), file->size};
}

// The tf2 model, in the format that an extension names, with each path after a prefix.
static gf_bytes pack(gf_arena *arena, const char *extension, const char *prefix) {
  enum { CAPACITY = 1 << 18 };
  gf_bytes packed = {gf_arena_alloc(arena, CAPACITY)};
  struct archive *writer = archive_write_new();
  assert_int_equal(archive_write_set_format_filter_by_ext(writer, extension), ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, (void *)packed.data, CAPACITY, &packed.size);
  glob_t paths;
  assert_int_equal(glob(MODELS "tf2/{saved_model.pb,variables/*}", GLOB_BRACE, NULL, &paths), 0);
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    gf_bytes contents = read_file(arena, paths.gl_pathv[i]);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(
        entry, gf_arena_printf(arena, "%s%s", prefix, paths.gl_pathv[i] + strlen(MODELS "tf2/")));
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)contents.size);
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data, contents.size);
    archive_entry_free(entry);
  }
  globfree(&paths);
  archive_write_free(writer);
  return packed;
}

static gf_module *exported(gf_module *module, const gf_interface *interface,
                           gf_graph_encoding encoding) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_BLOB(file);
  gf_rope rope = {.arena = &arena};
  gf_module *result;
  assert_ok(gf_save_graph(test_context(), module, interface, encoding, &rope));
  assert_ok(gf_rope_flatten(&rope, &file));
  assert_ok(gf_load_graph(test_context(), file, gf_blob_bytes(file), NULL, &result));
  return result;
}

static void check_power(gf_module *module) {
  GF_SCRATCH(arena, test_context());
  gf_tensor inputs[] = {TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2), 1, 10),
                        TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, 3)};
  gf_tensor expected = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2), 6, 93);
  assert_tensors_close(test_run(&arena, module, NULL, "x n", inputs, "y"), &expected, 0);
}

TEST(variables_reach_loops_conditionals_and_calls_from_any_archive) {
  GF_SCRATCH(arena, test_context());
  const char *forms[][2] = {{".zip", ""}, {".zip", "a/1/"}, {".tar", "./"}, {".tar.gz", "a/"}};
  for (size_t i = 0; i < GF_COUNT_OF(forms); i++) {
    GF_AUTO_MODULE(module);
    GF_AUTO_MODULE(frozen);
    assert_ok(load(pack(&arena, forms[i][0], forms[i][1]), NULL, &module));
    check_power(module);
    frozen = exported(module, NULL, i % 2 ? GF_GRAPH_TEXT : GF_GRAPH_BINARY);
    check_power(frozen);
  }
}

TEST(signatures_are_chosen_by_key) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(look_up);
  GF_AUTO_MODULE(count);
  assert_fails(gf_load_graph_path(test_context(), MODELS "tf2", "lookup", &look_up),
               GF_INVALID_ARGUMENT, "'look_up'");
  assert_ok(gf_load_graph_path(test_context(), MODELS "tf2", "look_up", &look_up));
  gf_tensor ids = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(2, 1), 1, 0);
  gf_tensor expected[] = {TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(2, 1, 2), 3, 4, 1, 2),
                          TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(2, 1), 2, 3)};
  gf_tensor *got = test_run(&arena, look_up, NULL, "ids", &ids, "rows own");
  assert_tensors_close(&got[0], &expected[0], 0);
  assert_tensors_close(&got[1], &expected[1], 0);

  assert_ok(gf_load_graph_path(test_context(), MODELS "tf2", "count", &count));
  gf_tensor one = TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, 1);
  assert_tensors_close(test_run(&arena, count, NULL, "x", &one, "total"), &one, 0);
}

static void check_sum(gf_module *module, const char *input, const char *output, double sign) {
  GF_SCRATCH(arena, test_context());
  gf_tensor ids = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(2), 1, 150);
  gf_tensor expected = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2, 2), sign * 2.5, sign * 3.25,
                                   sign * 300.5, sign * 301.25);
  assert_tensors_close(test_run(&arena, module, NULL, input, &ids, output), &expected, 0);
}

TEST(reference_variables_freeze_and_keys_become_names) {
  GF_AUTO_MODULE(module);
  GF_AUTO_MODULE(by_keys);
  GF_AUTO_MODULE(by_names);
  assert_ok(gf_load_graph_path(test_context(), MODELS "tf1", NULL, &module));
  assert_int_equal(test_count_ops(module->graph, "VariableV2"), 0);
  check_sum(module, "ids", "sum", 1);
  check_sum(module, "ids_in", "negated", -1);
  by_keys = exported(module, NULL, GF_GRAPH_BINARY);
  check_sum(by_keys, "ids", "sum", 1);
  check_sum(by_keys, "same_ids", "sum", 1);
  gf_interface interface = test_interface(module, "ids_in", "negated");
  by_names = exported(module, &interface, GF_GRAPH_BINARY);
  check_sum(by_names, "ids_in", "negated", -1);
  check_sum(by_names, "ids", "sum", 1);
}

TEST(a_text_saved_model_loads) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  assert_ok(gf_load_graph_path(test_context(), MODELS "tf1_text", NULL, &module));
  gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1), 2);
  assert_true(gf_tensor_real(test_run(&arena, module, NULL, "x:0", &x, "y"), 0) == 6);
}

TEST(checkpoints_give_strings_and_any_part_of_a_partitioned_variable) {
  GF_SCRATCH(arena, test_context());
  gf_files files;
  gf_checkpoint *checkpoint;
  gf_constant value;
  assert_ok(gf_files_of_folder(&arena, MODELS "tf1", &files, &(gf_bytes){0}));
  assert_ok(gf_checkpoint_open(test_context(), &arena, files, "variables/variables", &checkpoint));
  assert_ok(gf_checkpoint_read(checkpoint, "words", "", &value));
  assert_true(gf_bytes_equal(((const gf_bytes *)value.data)[2], LITERAL("no")));
  assert_ok(gf_checkpoint_read(checkpoint, "table", "", &value));
  for (int i = 0; i < 400; i++) {
    assert_int_equal(gf_constant_int(&value, i), i);
  }
  assert_ok(gf_checkpoint_read(checkpoint, "table", "200 2 99,2:1,1", &value));
  assert_int_equal(value.stored, 2);
  assert_int_equal(gf_constant_int(&value, 1), 201);
  assert_fails(gf_checkpoint_read(checkpoint, "table", "200 2 199,2:-", &value),
               GF_INVALID_ARGUMENT, "outside");
}

TEST(damaged_and_oversized_archives_are_refused) {
  GF_SCRATCH(arena, test_context());
  gf_module *module;
  gf_bytes tar = pack(&arena, ".tar", ""), zip = pack(&arena, ".zip", "");
  gf_limits limits = gf_default_limits;
  gf_context context = *test_context();
  limits.max_inflated_size = 1000;
  context.limits = &limits;
  assert_fails(gf_load_graph(&context, NULL, zip, NULL, &module), GF_RESOURCE_EXHAUSTED,
               "--max-inflated-size");
  assert_fails(load((gf_bytes){zip.data, zip.size / 2}, NULL, &module), GF_INVALID_ARGUMENT,
               "cut short");
  assert_fails(load((gf_bytes){tar.data, 2000}, NULL, &module), GF_INVALID_ARGUMENT, "cut short");
  gf_bytes data = read_file(&arena, MODELS "tf2/variables/variables.data-00000-of-00001");
  uint8_t *in_tar = memmem(tar.data, tar.size, data.data, data.size);
  memset(in_tar, 1, data.size);
  assert_fails(load(tar, NULL, &module), GF_INVALID_ARGUMENT, "checksum");
  assert_fails(load(read_file(&arena, MODELS "tf2/saved_model.pb"), NULL, &module),
               GF_INVALID_ARGUMENT, "saved_model.pb alone");
}

TEST(any_allocation_may_fail) {
  GF_SCRATCH(arena, test_context());
  gf_bytes tar = pack(&arena, ".tar", "");
  gf_context context = *test_context();
  context.budget = gf_budget_create(NULL, SIZE_MAX, "the test's memory");
  gf_module *module = NULL;
  for (int successes = 0; !module; successes++) {
    assert_int_equal(gf_budget_used(context.budget), 0);
    gf_budget_fail_after(context.budget, successes);
    gf_status status = gf_load_graph(&context, NULL, tar, NULL, &module);
    assert_fails(status, module ? GF_CODE_OK : GF_RESOURCE_EXHAUSTED, "");
  }
  gf_module_release(module);
  gf_budget_release(context.budget);
}

TEST(foreign_files_are_named) {
  GF_SCRATCH(arena, test_context());
  const struct {
    gf_bytes bytes;
    const char *message;
  } cases[] = {
      {LITERAL(""), "empty"},
      {LITERAL("\x1c\0\0\0TFL3"), "TensorFlow Lite"},
      {LITERAL("\x08\x07\x12\x07pytorch"), "ONNX"},
      {LITERAL("\x89HDF\r\n\x1a\n"), "model.export"},
      {LITERAL("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
      {LITERAL("\n<!DOCTYPE html>"), "HTML"},
      {LITERAL("\xff\xfen\0o\0"), "UTF-16"},
      {LITERAL("\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0"), ".gz"},
      {LITERAL("\x0a\x00\x12\x08\x0a\x06\x0a\x01x\x12\x01y"), ".meta"},
      {read_file(&arena, MODELS "tf2/variables/variables.index"), "part of a checkpoint"},
  };
  gf_module *module;
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    assert_fails(load(cases[i].bytes, NULL, &module), GF_INVALID_ARGUMENT, cases[i].message);
  }
}

// With a field 2, which TensorFlow no longer writes, a function looks like a node.
TEST(a_library_does_not_make_a_graph_a_meta_graph) {
  GF_AUTO_MODULE(module);
  const gf_bytes file = LITERAL("\n\t\n\1p\22\4NoOp\22\t\n\7\n\3\n\1g\22\0");
  assert_ok(load(file, NULL, &module));
  assert_string_equal(module->graph->nodes[0]->name, "p");
}

RUN_TESTS(cmocka_unit_test(a_library_does_not_make_a_graph_a_meta_graph),
          cmocka_unit_test(variables_reach_loops_conditionals_and_calls_from_any_archive),
          cmocka_unit_test(signatures_are_chosen_by_key),
          cmocka_unit_test(reference_variables_freeze_and_keys_become_names),
          cmocka_unit_test(a_text_saved_model_loads),
          cmocka_unit_test(checkpoints_give_strings_and_any_part_of_a_partitioned_variable),
          cmocka_unit_test(damaged_and_oversized_archives_are_refused),
          cmocka_unit_test(any_allocation_may_fail), cmocka_unit_test(foreign_files_are_named))
