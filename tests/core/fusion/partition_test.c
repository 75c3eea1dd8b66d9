// The partitioner against a search of every assignment, on small random graphs.
#include "core/fusion/partition.h"

#include "tests/support/graph_builder.h"

enum { NODES = 11, MAX_SELECTED = 8, TRIALS = 1500 };

// Node 0 is the input, and the last is the output. Each other reads two earlier ones.
typedef struct GF_NAMED_FIELDS small_graph {
  int inputs[NODES][2];
  int64_t bytes[NODES];
  bool selected[NODES];
} small_graph;

static small_graph random_graph(uint64_t *seed) {
  small_graph g = {};
  for (int node = 0, selected = 0; node < NODES; node++) {
    g.bytes[node] = 1 + test_random_below(seed, 100);
    for (int slot = 0; node > 0 && slot < 2; slot++) {
      g.inputs[node][slot] = (int)test_random_below(seed, node);
    }
    g.selected[node] = node > 0 && selected < MAX_SELECTED && test_random_below(seed, 3) > 0;
    selected += g.selected[node];
  }
  return g;
}

// With each cluster drawn together into one vertex.
static bool is_acyclic(const small_graph *g, const int32_t *cluster_of) {
  uint32_t reads[2 * NODES] = {0};
  for (int node = 1; node < NODES; node++) {
    int to = cluster_of[node] < 0 ? node : NODES + cluster_of[node];
    for (int slot = 0; slot < 2; slot++) {
      int input = g->inputs[node][slot];
      int from = cluster_of[input] < 0 ? input : NODES + cluster_of[input];
      reads[to] |= from == to ? 0 : 1U << from;
    }
  }
  uint32_t done = 0;
  for (uint32_t before = 1; before != done;) {
    before = done;
    for (int vertex = 0; vertex < 2 * NODES; vertex++) {
      done |= reads[vertex] & ~done ? 0 : 1U << vertex;
    }
  }
  return done == (1U << 2 * NODES) - 1;
}

static int64_t border_bytes(const small_graph *g, const int32_t *cluster_of) {
  uint32_t places[NODES];  // Bit 0 is outside every cluster.
  for (int node = 0; node < NODES; node++) {
    places[node] = 1U << (cluster_of[node] + 1) | (node == NODES - 1);
    for (int slot = 0; node > 0 && slot < 2; slot++) {
      places[g->inputs[node][slot]] |= 1U << (cluster_of[node] + 1);
    }
  }
  int64_t total = 0;
  for (int node = 0; node < NODES; node++) {
    if (__builtin_popcount(places[node]) > 1) {
      total += g->bytes[node] * __builtin_popcount(places[node] >> 1);
    }
  }
  return total;
}

// INT64_MAX if that many clusters cannot do.
static int64_t fewest_bytes(const small_graph *g, int cluster_count) {
  int32_t cluster_of[NODES];
  for (int node = 0; node < NODES; node++) {
    cluster_of[node] = g->selected[node] ? 0 : GF_NO_CLUSTER;
  }
  int64_t best = INT64_MAX;
  for (int carry = 0; carry < NODES;) {
    int64_t bytes = border_bytes(g, cluster_of);
    best = bytes < best && is_acyclic(g, cluster_of) ? bytes : best;
    for (carry = 0; carry < NODES; carry++) {
      if (g->selected[carry] && (cluster_of[carry] = (cluster_of[carry] + 1) % cluster_count)) {
        break;
      }
    }
  }
  return best;
}

static int64_t bytes_of(gf_edge edge, const void *graph) {
  return ((const small_graph *)graph)->bytes[edge.node];
}

static gf_partition partition_of(gf_arena *arena, const small_graph *g, bool minimize) {
  gf_graph *graph;
  assert_ok(gf_graph_create(arena, NULL, &graph));
  for (int id = 0; id < NODES; id++) {
    gf_node *node;
    assert_ok(gf_graph_add_node(graph, gf_arena_printf(arena, "n%d", id),
                                id ? "AddV2" : "Placeholder", &node));
    gf_edge inputs[] = {{g->inputs[id][0], 0}, {g->inputs[id][1], 0}};
    assert_ok(gf_node_set_inputs(graph, node, inputs, id ? 2 : 0));
  }
  gf_fetch output = {"output", {NODES - 1, 0}};
  gf_interface interface = {.outputs = {&output, 1, 1}};
  gf_partition_options options = {
      .selected = g->selected, .tensor_bytes = minimize ? bytes_of : NULL, .argument = g};
  gf_regions regions;
  gf_partition partition;
  assert_ok(gf_graph_regions(test_context(), arena, graph, &interface, &regions));
  assert_ok(
      gf_partition_graph(test_context(), arena, graph, &interface, &regions, &options, &partition));
  for (int node = 0; node < NODES; node++) {
    assert_int_equal(partition.cluster_of[node] != GF_NO_CLUSTER, g->selected[node]);
  }
  assert_true(is_acyclic(g, partition.cluster_of));
  return partition;
}

TEST(no_partition_has_fewer_clusters) {
  uint64_t seed = 1;
  for (int trial = 0; trial < TRIALS; trial++) {
    GF_SCRATCH(arena, test_context());
    small_graph g = random_graph(&seed);
    int count = partition_of(&arena, &g, false).cluster_count;
    assert_int_equal(partition_of(&arena, &g, true).cluster_count, count);
    assert_true(count <= 1 || fewest_bytes(&g, count - 1) == INT64_MAX);
  }
}

TEST(borders_are_the_smallest_for_two_clusters_and_nearly_always_for_three) {
  uint64_t seed = 2;
  int improved = 0;
  int threes = 0;
  int missed = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    GF_SCRATCH(arena, test_context());
    small_graph g = random_graph(&seed);
    gf_partition partition = partition_of(&arena, &g, true);
    int64_t bytes = border_bytes(&g, partition.cluster_of);
    int64_t earliest = border_bytes(&g, partition_of(&arena, &g, false).cluster_of);
    assert_true(bytes <= earliest);
    improved += bytes < earliest;
    if (partition.cluster_count == 2) {
      assert_int_equal(bytes, fewest_bytes(&g, 2));
    } else if (partition.cluster_count == 3) {
      threes++;
      missed += bytes != fewest_bytes(&g, 3);
    }
  }
  print_message("%d improved; %d of %d with three clusters are not the best\n", improved, missed,
                threes);
  assert_true(improved > TRIALS / 10 && threes > TRIALS / 50);
  assert_true(missed * 50 <= threes);
}

RUN_TESTS(cmocka_unit_test(no_partition_has_fewer_clusters),
          cmocka_unit_test(borders_are_the_smallest_for_two_clusters_and_nearly_always_for_three))
