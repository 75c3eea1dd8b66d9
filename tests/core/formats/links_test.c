// SavedModels whose files are links, in archives and in folders.
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include "core/formats/load.h"
#include "tests/support/programs.h"

#define MODEL GF_SOURCE_DIR "/tests/core/formats/saved_models/tf2/"
#define GRAPH "saved_model.pb"
#define INDEX "variables/variables.index"
#define DATA "variables/variables.data-00000-of-00001"

// An entry is "PATH<FILE" with a file of the model, "PATH>TARGET" for a symbolic link, or
// "PATH=TARGET" for a hard one.
static void write_entry(struct archive *writer, const char *line) {
  const char *mark = strpbrk(line, "<>=");
  gf_bytes contents =
      *mark == '<' ? test_read_file(test_format(MODEL "%s", mark + 1)) : (gf_bytes){0};
  struct archive_entry *entry = archive_entry_new();
  archive_entry_set_pathname(entry, test_format("%.*s", (int)(mark - line), line));
  archive_entry_set_mode(entry, (*mark == '>' ? AE_IFLNK : AE_IFREG) | 0644);
  archive_entry_set_size(entry, (la_int64_t)contents.size);
  if (*mark != '<') {
    (*mark == '>' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry, mark + 1);
  }
  assert_int_equal(archive_write_header(writer, entry), ARCHIVE_OK);
  if (contents.size > 0) {
    archive_write_data(writer, contents.data, contents.size);
  }
  archive_entry_free(entry);
}

static gf_bytes pack(const char *extension, const char *const *lines) {
  enum { CAPACITY = 1 << 18 };
  gf_bytes packed = {gf_arena_alloc(test_arena(), CAPACITY)};
  struct archive *writer = archive_write_new();
  assert_int_equal(archive_write_set_format_filter_by_ext(writer, extension), ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, (void *)packed.data, CAPACITY, &packed.size);
  for (; *lines; lines++) {
    write_entry(writer, *lines);
  }
  archive_write_free(writer);
  return packed;
}

// Takes the module; its weights show in what it computes.
static void check_model(gf_module *module) {
  GF_SCRATCH(arena, test_context());
  gf_tensor inputs[] = {TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2), 1, 10),
                        TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, 3)};
  gf_tensor expected = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2), 6, 93);
  assert_tensors_close(test_run(&arena, module, NULL, "x n", inputs, "y"), &expected, 0);
  gf_module_release(module);
}

static void assert_loads(const char *extension, const char *const *lines) {
  gf_module *module;
  assert_ok(gf_load_graph(test_context(), NULL, pack(extension, lines), NULL, &module));
  check_model(module);
}

static void assert_refused(const char *message, const char *const *lines) {
  assert_fails(gf_load_graph(test_context(), NULL, pack(".tar", lines), NULL, &(gf_module *){NULL}),
               GF_INVALID_ARGUMENT, message);
}

#define BLOBS "c/blobs/1<" GRAPH, "c/blobs/2<" INDEX, "c/blobs/3<" DATA
#define SNAPSHOT(name)                                   \
  "c/snapshots/" name "/" GRAPH ">../../blobs/1",        \
      "c/snapshots/" name "/" INDEX ">../../../blobs/2", \
      "c/snapshots/" name "/" DATA ">../../../blobs/3"

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
TEST(follows_symbolic_links_in_any_order_and_format) {
  const char *const extensions[] = {".tar", ".tar.gz", ".zip"};
  for (size_t i = 0; i < GF_COUNT_OF(extensions); i++) {
    assert_loads(extensions[i], TEST_LIST(BLOBS, SNAPSHOT("a")));
    assert_loads(extensions[i], TEST_LIST(SNAPSHOT("a"), SNAPSHOT("b"), BLOBS));
    // A chain, a link to a folder, ".." after that link, and links that nothing needs.
    assert_loads(extensions[i],
                 TEST_LIST("./m/" GRAPH ">next", "m/next>./variables/../graph",
                           "m/variables>../x/y/", "x/graph<" GRAPH, "x/y/variables.index<" INDEX,
                           "x/y/variables.data-00000-of-00001>../../data", "data<" DATA, "latest>m",
                           "m/notes>/nowhere", "x/y/loop>loop", "old/" GRAPH ">gone"));
  }
}

TEST(follows_hard_links) {
  assert_loads(".tar", TEST_LIST(BLOBS, "m/" GRAPH "=c/blobs/1", "m/" INDEX "=./c/blobs/2",
                                 "m/" DATA "=c/blobs/3"));
  assert_loads(".tar.gz", TEST_LIST("m/" GRAPH "<" GRAPH, "m/" INDEX "<" INDEX, "m/" DATA "<" DATA,
                                    "z/" GRAPH "=m/" GRAPH));
}

TEST(names_a_link_that_it_cannot_follow) {
  assert_refused("'m/saved_model.pb' is a link to '../../blobs/1', which is outside the archive",
                 TEST_LIST("m/" GRAPH ">../../blobs/1"));
  assert_refused("outside the archive", TEST_LIST(GRAPH ">" MODEL GRAPH));
  assert_refused("'variables' is a link to '" MODEL "variables', which is outside the archive",
                 TEST_LIST(GRAPH "<" GRAPH, "variables>" MODEL "variables"));
  assert_refused("'../blobs/1', which the archive lacks", TEST_LIST("m/" GRAPH ">../blobs/1"));
  assert_refused("'gone', which the archive lacks", TEST_LIST("m/" GRAPH "=gone"));
  assert_refused("in a circle", TEST_LIST(GRAPH ">a", "a>b/c", "b>" GRAPH));
}

TEST(does_not_choose_between_weights) {
  assert_refused("several SavedModels, in 'c/snapshots/a' and 'b'",
                 TEST_LIST(BLOBS, SNAPSHOT("a"), "b/" GRAPH "=c/blobs/1", "b/" INDEX "<" INDEX));
}

TEST(follows_links_out_of_a_folder_and_names_a_broken_one) {
  gf_module *module;
  const char *folder = test_path("linked/");
  assert_int_equal(symlink("../graph", test_path("linked/" GRAPH)), 0);
  assert_int_equal(symlink("../weights", test_path("linked/variables")), 0);
  assert_fails(gf_load_graph_path(test_context(), folder, NULL, &module), GF_INVALID_ARGUMENT,
               "is a link to '../graph'");
  assert_int_equal(symlink(MODEL GRAPH, test_path("graph")), 0);
  assert_fails(gf_load_graph_path(test_context(), folder, NULL, &module), GF_INVALID_ARGUMENT,
               "is a link to '../weights'");
  assert_int_equal(symlink(MODEL "variables", test_path("weights")), 0);
  assert_ok(gf_load_graph_path(test_context(), folder, NULL, &module));
  check_model(module);
}

TEST(says_what_a_chunked_model_is) {
  const char *message = "a chunked SavedModel";
  assert_refused(message, TEST_LIST("m/fingerprint.pb<" INDEX, "m/saved_model.cpb<" GRAPH));
  const char *file =
      test_write_file("chunked/saved_model.cpb", gf_bytes_of("\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"));
  gf_module *module;
  assert_fails(gf_load_graph_path(test_context(), file, NULL, &module), GF_INVALID_ARGUMENT,
               message);
  assert_fails(gf_load_graph_path(test_context(), test_path("chunked"), NULL, &module),
               GF_INVALID_ARGUMENT, message);
}
// NOLINTEND(bugprone-suspicious-missing-comma)

RUN_TESTS(cmocka_unit_test(follows_symbolic_links_in_any_order_and_format),
          cmocka_unit_test(follows_hard_links),
          cmocka_unit_test(names_a_link_that_it_cannot_follow),
          cmocka_unit_test(does_not_choose_between_weights),
          cmocka_unit_test(follows_links_out_of_a_folder_and_names_a_broken_one),
          cmocka_unit_test(says_what_a_chunked_model_is))
