// Fewer bytes across borders, for the same clusters. A tensor that crosses any border costs its
// size once for each cluster that makes or reads it.
//
// One move lets any set of vertices join one cluster, all from below or all from above, and a
// minimum cut finds the best such set. That is exact for two clusters. For more, moves repeat until
// none helps. All of it works within an allowance that is linear in the size of the graph.
#include "core/fusion/dependencies.h"
#include "core/fusion/min_cut.h"
#include "core/fusion/ports.h"

#define MAX_TENSOR_COST ((int64_t)1 << 34)
#define COST_OF_PARTING ((int64_t)1 << 38)  // A node from the consumers that it belongs with.
enum { BASE_ALLOWANCE = 1 << 21, ALLOWANCE_FOR_EACH_LINK = 16 };

typedef struct GF_NAMED_FIELDS tensor {
  int64_t cost;
  bool leaves;      // It is made or read outside every cluster.
  int32_t seen_in;  // The last move that looked at it.
} tensor;

// What one tensor has to do with one cluster.
typedef struct GF_NAMED_FIELDS presence {
  int64_t stamp;
  bool stays;       // A vertex that cannot move keeps it there.
  int32_t emptied;  // The network's vertex for "all of them move away".
} presence;

typedef GF_LIST(int32_t) vertex_list;

typedef struct GF_NAMED_FIELDS minimizer {
  const gf_context *context;
  const gf_dependencies *d;
  gf_placement *placement;
  gf_arena *arena;
  gf_adjacency predecessors;
  int32_t *earliest, *latest;  // By vertex: the levels that it can have.
  int32_t *cluster_levels;
  gf_adjacency by_earliest;  // The vertices that can have more than one.
  tensor *tensors;
  gf_adjacency pins, tensors_of;  // The vertices in clusters that make or read each tensor.
  presence *presences;            // By cluster.
  int64_t stamp, allowance;
  // The move in hand.
  int32_t move, cluster, level;
  bool upwards;
  int32_t *variable_of;  // By vertex: its vertex in the network, or zero if it cannot move.
  gf_network network;
} minimizer;

static gf_status find_ranges(minimizer *m, bool *any_choice) {
  const gf_dependencies *d = m->d;
  GF_NEW(m->earliest, m->arena, d->vertex_count);
  GF_NEW(m->latest, m->arena, d->vertex_count);
  GF_NEW(m->cluster_levels, m->arena, m->placement->cluster_count);
  for (int32_t cluster = 0; cluster < m->placement->cluster_count; cluster++) {
    m->cluster_levels[cluster] = m->placement->level_of[m->placement->leaders[cluster]];
  }
  int32_t top = m->cluster_levels[m->placement->cluster_count - 1];
  gf_assign_earliest_levels(d, m->earliest);
  gf_links links = {0};
  *any_choice = false;
  for (int32_t i = d->vertex_count - 1; i >= 0; i--) {
    int32_t vertex = d->order[i];
    bool inside = gf_vertex_is_inside(d, vertex);
    m->latest[vertex] = inside ? top : top + 1;
    GF_FOR_EACH_ADJACENT(next, d->successors, vertex) {
      int32_t latest = m->latest[*next] - gf_link_climb(d, vertex, *next);
      m->latest[vertex] = GF_MIN(m->latest[vertex], latest);
    }
    // What comes before every cluster, as constants and inputs do, need never move.
    if (m->earliest[vertex] < m->latest[vertex] && (inside || m->earliest[vertex] > 0)) {
      GF_PUSH(m->arena, links, (gf_link){m->earliest[vertex], vertex});
      *any_choice |= inside;
    }
  }
  return gf_adjacency_build(m->arena, &links, top + 1, false, &m->by_earliest);
}

static gf_status add_pin(minimizer *m, gf_links *pins, int32_t index, gf_node_id node) {
  int32_t vertex = m->d->vertex_of[node];
  if (gf_vertex_is_inside(m->d, vertex)) {
    GF_PUSH(m->arena, *pins, (gf_link){index, vertex});
  } else {
    m->tensors[index].leaves = true;
  }
  return GF_OK;
}

static gf_status find_tensors(minimizer *m, const gf_partition_options *options) {
  const gf_dependencies *d = m->d;
  gf_ports ports;
  gf_links pins = {0};
  GF_TRY(gf_number_ports(m->context, m->arena, d->graph, d->interface, NULL, 0, &ports));
  GF_NEW(m->tensors, m->arena, ports.count);
  GF_FOR_EACH_NODE(node, d->graph) {
    for (int i = 0; i < node->input_count; i++) {
      if (!gf_is_carried(d->carried, node->inputs[i].node)) {
        GF_TRY(add_pin(m, &pins, gf_port_index(&ports, node->inputs[i]), node->id));
      }
    }
    bool bound = options->with_consumers && options->with_consumers[node->id] &&
                 gf_vertex_is_inside(d, d->vertex_of[node->id]);
    for (gf_edge edge = {node->id, 0}; edge.port < gf_port_count(&ports, node->id); edge.port++) {
      int64_t bytes = options->tensor_bytes(edge, options->argument);
      int32_t index = gf_port_index(&ports, edge);
      m->tensors[index].cost = bound ? COST_OF_PARTING : GF_MIN(bytes, MAX_TENSOR_COST);
      GF_TRY(add_pin(m, &pins, index, node->id));
    }
  }
  for (size_t i = 0; d->interface && i < d->interface->outputs.count; i++) {
    gf_edge edge = d->interface->outputs.items[i].edge;
    if (edge.port != GF_NO_PORT) {
      m->tensors[gf_port_index(&ports, edge)].leaves = true;
    }
  }
  GF_TRY(gf_adjacency_build(m->arena, &pins, ports.count, false, &m->pins));
  return gf_adjacency_build(m->arena, &pins, d->vertex_count, true, &m->tensors_of);
}

// A vertex outside the clusters makes way: it goes just before the cluster, or just after.
static int32_t level_after_move(const minimizer *m, int32_t vertex) {
  return m->level + (m->upwards && !gf_vertex_is_inside(m->d, vertex));
}

static bool can_move(const minimizer *m, int32_t vertex) {
  const gf_dependencies *d = m->d;
  int32_t now = m->placement->level_of[vertex];
  int32_t then = level_after_move(m, vertex);
  gf_region region = d->region_of[m->placement->leaders[m->cluster]];
  return (m->upwards ? now < then : now > then) && then <= m->latest[vertex] &&
         (!gf_vertex_is_inside(d, vertex) || gf_region_equal(d->region_of[vertex], region));
}

// A vertex takes along the neighbours that it would otherwise pass, and stays if it cannot.
static gf_status keep_order(minimizer *m, int32_t vertex) {
  gf_adjacency ahead = m->upwards ? m->d->successors : m->predecessors;
  int32_t then = level_after_move(m, vertex);
  int32_t sign = m->upwards ? 1 : -1;
  GF_FOR_EACH_ADJACENT(other, ahead, vertex) {
    int32_t climb =
        m->upwards ? gf_link_climb(m->d, vertex, *other) : gf_link_climb(m->d, *other, vertex);
    m->allowance--;
    if (sign * (m->placement->level_of[*other] - then) < climb) {
      bool follows = m->variable_of[*other] && sign * (level_after_move(m, *other) - then) >= climb;
      GF_TRY(gf_network_add(&m->network, m->variable_of[vertex],
                            follows ? m->variable_of[*other] : GF_SINK, GF_UNCUTTABLE));
    }
  }
  return GF_OK;
}

// The source side moves. These add a network vertex through which a cost is paid if any of the
// vertices that are then tied to it moves, or if any of them stays.
static gf_status cost_if_any_moves(minimizer *m, int64_t cost, int32_t *gate) {
  *gate = m->network.vertex_count++;
  return gf_network_add(&m->network, *gate, GF_SINK, cost);
}

static gf_status cost_if_any_stays(minimizer *m, int64_t cost, int32_t *gate) {
  *gate = m->network.vertex_count++;
  return gf_network_add(&m->network, GF_SOURCE, *gate, cost);
}

typedef struct GF_NAMED_FIELDS spread {
  int cluster_count;
  bool in_target, stays_elsewhere;
} spread;

static spread survey_tensor(minimizer *m, int32_t index) {
  spread found = {};
  m->stamp++;
  GF_FOR_EACH_ADJACENT(pin, m->pins, index) {
    int32_t cluster = m->placement->cluster_of[*pin];
    presence *there = &m->presences[cluster];
    if (there->stamp != m->stamp) {
      *there = (presence){.stamp = m->stamp};
      found.cluster_count++;
    }
    there->stays |= !m->variable_of[*pin];
    found.in_target |= cluster == m->cluster;
    found.stays_elsewhere |= cluster != m->cluster && !m->variable_of[*pin];
    m->allowance--;
  }
  return found;
}

static gf_status price_tensor(minimizer *m, int32_t index) {
  const tensor *t = &m->tensors[index];
  spread found = survey_tensor(m, index);
  // The target pays once the tensor gets there, and so does a cluster that had it all to itself.
  int payers = !found.in_target + (!t->leaves && found.cluster_count == 1);
  int32_t arrives = 0;
  int32_t gathered = 0;  // The target stops paying once it has the tensor all to itself.
  if (payers > 0) {
    GF_TRY(cost_if_any_moves(m, payers * t->cost, &arrives));
  }
  if (!t->leaves && !found.stays_elsewhere) {
    GF_TRY(cost_if_any_stays(m, t->cost, &gathered));
  }
  GF_FOR_EACH_ADJACENT(pin, m->pins, index) {
    int32_t variable = m->variable_of[*pin];
    presence *there = &m->presences[m->placement->cluster_of[*pin]];
    if (!there->stays && !there->emptied) {
      GF_TRY(cost_if_any_stays(m, t->cost, &there->emptied));
    }
    if (variable && arrives) {
      GF_TRY(gf_network_add(&m->network, variable, arrives, GF_UNCUTTABLE));
    }
    if (variable && gathered) {
      GF_TRY(gf_network_add(&m->network, gathered, variable, GF_UNCUTTABLE));
    }
    if (there->emptied) {
      GF_TRY(gf_network_add(&m->network, there->emptied, variable, GF_UNCUTTABLE));
    }
  }
  return GF_OK;
}

static gf_status price_vertex(minimizer *m, int32_t vertex) {
  GF_TRY(keep_order(m, vertex));
  GF_FOR_EACH_ADJACENT(index, m->tensors_of, vertex) {
    if (m->tensors[*index].seen_in != m->move) {
      m->tensors[*index].seen_in = m->move;
      GF_TRY(price_tensor(m, *index));
    }
  }
  return GF_OK;
}

static gf_status try_move(minimizer *m, const vertex_list *candidates, bool *improved) {
  gf_arena_reset(m->network.arena);
  m->network = (gf_network){.arena = m->network.arena, .vertex_count = GF_FIRST_FREE_VERTEX};
  m->move++;
  m->allowance -= (int64_t)candidates->count + 1;
  bool worth_trying = false;
  for (size_t i = 0; i < candidates->count; i++) {
    int32_t vertex = candidates->items[i];
    m->variable_of[vertex] = can_move(m, vertex) ? m->network.vertex_count++ : 0;
    worth_trying |= m->variable_of[vertex] && gf_vertex_is_inside(m->d, vertex);
  }
  for (size_t i = 0; worth_trying && i < candidates->count; i++) {
    if (m->variable_of[candidates->items[i]]) {
      GF_TRY(price_vertex(m, candidates->items[i]));
    }
  }
  bool *moves = NULL;
  if (worth_trying) {
    GF_TRY(gf_network_cut(m->context, &m->network, &m->allowance, &moves));
  }
  for (size_t i = 0; i < candidates->count; i++) {
    int32_t vertex = candidates->items[i];
    if (moves && m->variable_of[vertex] && moves[m->variable_of[vertex]]) {
      bool inside = gf_vertex_is_inside(m->d, vertex);
      m->placement->level_of[vertex] = level_after_move(m, vertex);
      m->placement->cluster_of[vertex] = inside ? m->cluster : GF_NO_CLUSTER;
      *improved = true;
    }
    m->variable_of[vertex] = 0;
  }
  return GF_OK;
}

// Tries both moves into each cluster, with the vertices whose range holds its level.
static gf_status sweep(minimizer *m, vertex_list *candidates, bool *improved) {
  int32_t levels_seen = 0;
  candidates->count = 0;
  for (m->cluster = 0; m->cluster < m->placement->cluster_count && m->allowance > 0; m->cluster++) {
    m->level = m->cluster_levels[m->cluster];
    for (; levels_seen <= m->level; levels_seen++) {
      GF_FOR_EACH_ADJACENT(vertex, m->by_earliest, levels_seen) {
        GF_PUSH(m->arena, *candidates, *vertex);
      }
    }
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
      if (m->latest[candidates->items[i]] >= m->level) {
        candidates->items[kept++] = candidates->items[i];
      }
    }
    candidates->count = kept;
    for (int upwards = 0; kept > 0 && upwards < 2; upwards++) {
      m->upwards = upwards;
      GF_TRY(try_move(m, candidates, improved));
    }
  }
  return GF_OK;
}

gf_status gf_minimize_borders(const gf_context *context, const gf_dependencies *dependencies,
                              const gf_partition_options *options, gf_placement *placement) {
  GF_SCRATCH(scratch, context);
  GF_SCRATCH(move_arena, context);
  minimizer m = {.context = context,
                 .d = dependencies,
                 .placement = placement,
                 .arena = &scratch,
                 .network = {.arena = &move_arena}};
  m.allowance = BASE_ALLOWANCE + ALLOWANCE_FOR_EACH_LINK * (int64_t)dependencies->links.count;
  bool improved;
  GF_TRY(find_ranges(&m, &improved));
  if (!improved) {
    return GF_OK;
  }
  GF_TRY(find_tensors(&m, options));
  GF_TRY(gf_adjacency_build(&scratch, &dependencies->links, dependencies->vertex_count, true,
                            &m.predecessors));
  GF_NEW(m.presences, &scratch, placement->cluster_count);
  GF_NEW(m.variable_of, &scratch, dependencies->vertex_count);
  vertex_list candidates = {0};
  while (improved && m.allowance > 0) {
    improved = false;
    m.allowance -= placement->cluster_count;
    GF_TRY(sweep(&m, &candidates, &improved));
  }
  return GF_OK;
}
