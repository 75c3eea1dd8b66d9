// Random graphs with random selections: the fused graph reads back, has the fewest clusters, and
// computes the same bits. The plug-in executor runs each cluster as one node, so a cluster that
// mixed frames or branches would give a dead or wrong result.
#include <stdio.h>

#include "core/base/buffer.h"
#include "core/graph/fused.h"
#include "core/graph/prune.h"
#include "tests/support/fusing.h"

enum { POOL_SIZE = 96 };

// The float scalars that a new node may read, and what a constant there must wait for.
typedef struct GF_NAMED_FIELDS scope {
  const char *tensors[POOL_SIZE];
  int count;
  const char *pivot;
} scope;

typedef struct GF_NAMED_FIELDS generator {
  gf_arena *arena;
  uint64_t *seed;
  gf_buffer lines;
  int node_count;
} generator;

GF_PRINTF(2) static const char *emit(generator *g, const char *format, ...) {
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  const char *name = gf_arena_printf(g->arena, "n%d", g->node_count++);
  gf_buffer_printf(&g->lines, "%s = %s\n", name, line);
  return name;
}

static int64_t below(generator *g, int64_t bound) {
  return test_random_below(g->seed, bound);
}

static const char *port(generator *g, const char *node, int number) {
  return gf_arena_printf(g->arena, "%s:%d", node, number);
}

static const char *pick(generator *g, const scope *s) {
  return s->tensors[s->count - 1 - below(g, below(g, 2) ? s->count : GF_MIN(s->count, 3))];
}

static void offer(scope *s, const char *tensor) {
  s->tensors[s->count < POOL_SIZE ? s->count++ : POOL_SIZE - 1] = tensor;
}

static const char *constant(generator *g, const scope *s, double value) {
  const char *node = emit(g, "Const(%s%s) float[] %g", *s->pivot ? "^" : "", s->pivot, value);
  return below(g, 2) ? node : emit(g, "Identity(%s)", node);
}

static void add_plain_node(generator *g, scope *s) {
  const char *a = pick(g, s);
  const char *b = pick(g, s);
  switch (below(g, 7)) {
    case 0:
      offer(s, emit(g, "Sub(%s, %s)", a, constant(g, s, (double)below(g, 9))));
      break;
    case 1:
      offer(s, emit(g, "Neg(%s, ^%s)", a, emit(g, "NoOp(^%s)", emit(g, "Neg(%s)", b))));
      break;
    case 2:
      a = emit(g, "IdentityN(%s, %s)", a, b);
      offer(s, a);
      offer(s, port(g, a, 1));
      break;
    case 3:
      b = constant(g, s, 0.5);
      offer(s, b);
      offer(s, emit(g, "Neg(%s, ^%s)", a, b));
      break;
    default:
      offer(s, emit(g, "%s(%s, %s)", below(g, 2) ? "Sub" : "Maximum", a, b));
  }
}

static void add_block(generator *g, scope *s, int size, int depth);

// NOLINTNEXTLINE(misc-no-recursion): the depth is an argument.
static void add_conditional(generator *g, scope *s, int depth) {
  const char *condition = emit(g, "Less(%s, %s)", pick(g, s), pick(g, s));
  const char *first = emit(g, "Switch(%s, %s)", pick(g, s), condition);
  const char *second = emit(g, "Switch(%s, %s)", pick(g, s), emit(g, "Identity(%s)", condition));
  const char *results[2][2];
  for (int side = 0; side < 2; side++) {
    scope branch = {.tensors = {port(g, first, side), port(g, second, side)}, .count = 2};
    branch.pivot = emit(g, "Identity(%s)", branch.tensors[0]);
    offer(&branch, emit(g, "Sub(%s, %s)", branch.tensors[1], pick(g, s)));
    add_block(g, &branch, 4, depth - 1);
    results[side][0] = pick(g, &branch);
    results[side][1] = pick(g, &branch);
  }
  offer(s, emit(g, "Merge(%s, %s)", results[0][0], results[1][0]));
  offer(s, emit(g, "Merge(%s, %s)", results[1][1], results[0][1]));
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is an argument.
static void add_loop(generator *g, scope *s, int depth) {
  int frame = g->node_count;
  const char *starts[] = {constant(g, s, 0), pick(g, s), pick(g, s)};
  const char *merges[3];
  for (int i = 0; i < 3; i++) {
    const char *enter = emit(g, "Enter(%s) frame_name='f%d'", starts[i], frame);
    merges[i] = emit(g, "Merge(%s, next%d_%d) T=float", enter, frame, i);
  }
  const char *invariant = emit(g, "Enter(%s) frame_name='f%d' is_constant=true", pick(g, s), frame);
  scope header = {.pivot = merges[0]};
  const char *limit = constant(g, &header, (double)below(g, 4));
  const char *goes_on = emit(g, "LoopCond(%s)", emit(g, "Less(%s, %s)", merges[0], limit));
  scope body = {};
  for (int i = 0; i < 3; i++) {
    const char *choice = emit(g, "Switch(%s, %s)", merges[i], goes_on);
    offer(&body, emit(g, "Identity(%s:1)", choice));
    offer(s, emit(g, "Exit(%s)", choice));
  }
  body.pivot = body.tensors[0];
  const char *count = emit(g, "AddV2(%s, %s)", body.tensors[0], constant(g, &body, 1));
  offer(&body, emit(g, "Sub(%s, %s)", body.tensors[1], emit(g, "Neg(%s)", invariant)));
  add_block(g, &body, 4, depth - 1);
  for (int i = 0; i < 3; i++) {
    gf_buffer_printf(&g->lines, "next%d_%d = NextIteration(%s) T=float\n", frame, i,
                     i == 0 ? count : pick(g, &body));
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is an argument.
static void add_block(generator *g, scope *s, int size, int depth) {
  for (int i = 0; i < size; i++) {
    int64_t kind = depth > 0 ? below(g, 8) : 2;
    if (kind == 0) {
      add_conditional(g, s, depth);
    } else if (kind == 1) {
      add_loop(g, s, depth);
    } else {
      add_plain_node(g, s);
    }
  }
}

static gf_module *random_module(gf_arena *arena, uint64_t *seed, int depth, const char **outputs) {
  generator g = {.arena = arena, .seed = seed, .lines = gf_buffer_make(NULL, SIZE_MAX, "lines")};
  gf_buffer_append_text(&g.lines, "x = Placeholder() dtype=float\ny = Placeholder() dtype=float\n");
  scope top = {.tensors = {"x", "y"}, .count = 2, .pivot = ""};
  add_block(&g, &top, depth > 0 ? 10 : 30, depth);
  *outputs = gf_arena_printf(arena, "%s %s %s", top.tensors[top.count - 1], pick(&g, &top),
                             pick(&g, &top));
  gf_module *module = test_module("%.*s", (int)g.lines.size, (const char *)g.lines.data);
  gf_buffer_free(&g.lines);
  return module;
}

static bool is_constant(const gf_graph *graph, const gf_node *node) {
  while (gf_node_is(node, "Identity")) {
    node = gf_node_producer(graph, node, 0);
  }
  return gf_node_is(node, "Const");
}

// The most separate selected segments on any path to an output. Ids are in topological order.
static int segments_on_worst_path(gf_arena *arena, gf_module *module, const char *outputs,
                                  const bool *selected) {
  const gf_graph *graph = module->graph;
  gf_interface interface = test_interface(module, "x y", outputs);
  bool *needed;
  assert_ok(gf_graph_mark_needed(test_context(), arena, graph, &interface, &needed));
  int *segments = gf_arena_zeroed(arena, (size_t)graph->node_count, sizeof(int));
  bool *counts = gf_arena_zeroed(arena, (size_t)graph->node_count, sizeof(bool));
  int worst = 0;
  GF_FOR_EACH_NODE(node, graph) {
    counts[node->id] = selected[node->id] && node->id >= 2 && !is_constant(graph, node);
    segments[node->id] = counts[node->id];
    for (int i = 0; i < node->input_count + node->control_count; i++) {
      gf_node_id from =
          i < node->input_count ? node->inputs[i].node : node->controls[i - node->input_count];
      int along = segments[from] + (counts[node->id] && !counts[from]);
      segments[node->id] = GF_MAX(segments[node->id], along);
    }
    worst = needed[node->id] ? GF_MAX(worst, segments[node->id]) : worst;
  }
  return worst;
}

static void assert_same_values(gf_arena *arena, uint64_t *seed, gf_module *original,
                               gf_module *changed, const char *outputs) {
  for (int run = 0; run < 2; run++) {
    gf_tensor inputs[] = {test_random_tensor(arena, seed, GF_FLOAT, GF_SCALAR_SHAPE, -4, 4),
                          test_random_tensor(arena, seed, GF_FLOAT, GF_SCALAR_SHAPE, -4, 4)};
    gf_tensor *expected = test_run(arena, original, NULL, "x y", inputs, outputs);
    gf_tensor *got = test_run(arena, changed, test_fusion_executors(), "x y", inputs, outputs);
    for (int i = 0; i < 3; i++) {
      assert_tensors_close(&got[i], &expected[i], 0);
    }
  }
}

// Returns the cluster count, and what it would have to be without control flow.
static int check_fusion(uint64_t seed, int depth, const char *executor, int percent, int *fewest) {
  GF_SCRATCH(arena, test_context());
  const char *outputs;
  GF_AUTO_MODULE(original);
  GF_AUTO_MODULE(fused);
  GF_AUTO_MODULE(read_back);
  original = random_module(&arena, &seed, depth, &outputs);
  bool *selected = gf_arena_zeroed(&arena, (size_t)original->graph->node_count, sizeof(bool));
  const char **names = gf_arena_zeroed(&arena, (size_t)original->graph->node_count, sizeof *names);
  gf_fuse_options options = {.executor = executor, .selector = GF_SELECT_NODES, .names = {names}};
  GF_FOR_EACH_NODE(node, original->graph) {
    selected[node->id] = test_random_below(&seed, 100) < percent;
    names[options.names.count] = node->name;
    options.names.count += selected[node->id];
  }
  *fewest = segments_on_worst_path(&arena, original, outputs, selected);
  assert_ok(gf_module_copy(test_context(), original, &fused));
  assert_ok(test_fuse(fused, "x y", outputs, options, NULL));
  read_back = test_round_trip(fused);  // Reading refuses a cycle.
  int count = test_count_ops(read_back->graph, GF_FUSED_OP);
  assert_same_values(&arena, &seed, original, read_back, outputs);

  GF_AUTO_MODULE(inlined);
  assert_ok(gf_module_copy(test_context(), read_back, &inlined));
  assert_ok(test_transform_with(NULL, inlined, "x y", outputs, "inline_remote_graph"));
  assert_int_equal(test_count_ops(inlined->graph, GF_FUSED_OP), 0);
  assert_same_values(&arena, &seed, original, inlined, outputs);
  return count;
}

TEST(plain_graphs_get_the_fewest_clusters) {
  for (int seed = 1; seed <= 200; seed++) {
    int fewest;
    int count = check_fusion((uint64_t)seed, 0, "op_list", 50 + seed % 50, &fewest);
    assert_int_equal(count, fewest);
  }
}

TEST(clusters_keep_to_their_frames_and_branches) {
  int total = 0;
  for (int seed = 1; seed <= 120; seed++) {
    int ignored;
    total += check_fusion((uint64_t)seed, 2, "op_list", seed % 2 ? 100 : 75, &ignored);
  }
  assert_true(total > 500);
}

TEST(whole_constructs_go_to_an_executor_that_takes_them) {
  for (int seed = 1; seed <= 120; seed++) {
    int segments;
    int count = check_fusion((uint64_t)seed, 2, "cpu", seed % 2 ? 100 : 96, &segments);
    if (seed % 2) {
      assert_int_equal(count, segments > 0);
    }
  }
}

RUN_TESTS(cmocka_unit_test(plain_graphs_get_the_fewest_clusters),
          cmocka_unit_test(clusters_keep_to_their_frames_and_branches),
          cmocka_unit_test(whole_constructs_go_to_an_executor_that_takes_them))
