#include "core/ops/reinference.h"

#include "core/graph/same_attrs.h"
#include "core/graph/signature.h"
#include "core/ops/scope.h"

// Facts are numbered, and equal ones mostly get the same number. A node's kind and the numbers of
// its inputs then say all that its inference depends on.
typedef struct GF_NAMED_FIELDS numbering {
  gf_strmap numbers;  // By a fact's contents.
  int32_t count;
} numbering;

// A node that is inferred for each set of shapes. Its inputs follow the last one's in `inputs`.
typedef struct GF_NAMED_FIELDS varying_node {
  gf_node_id id;
  gf_node_id kind;  // The first node with the same op and attributes.
  int32_t input_count;
} varying_node;

// The lists are compact, since a run between two calls leaves none of this in the caches.
struct GF_NAMED_FIELDS gf_reinference {
  const gf_graph *graph;
  gf_facts facts;
  bool *shape_values;
  int32_t *first_port;  // By node: where its outputs start among all ports.
  int32_t *numbers;     // By port.
  int32_t constant_numbers;
  GF_LIST(varying_node) varying;
  GF_LIST(int32_t) inputs;  // Ports.
  int most_inputs;
  size_t distinct;  // How many nodes were inferred last time.
};

// A large value is not compared, so its fact equals no other.
static gf_status number_fact(numbering *all, const gf_fact *fact, int32_t *number) {
  enum { HEAD = 3 };
  if (fact->value && (gf_tensor_elements(fact->value) > GF_SMALL_VALUE ||
                      !gf_dtype_in(fact->value->dtype, GF_PLAIN_TYPES))) {
    *number = all->count++;
    return GF_OK;
  }
  const size_t shape_bytes = (size_t)GF_MAX(fact->shape.rank, 0) * sizeof(int64_t);
  const size_t value_bytes = fact->value ? gf_tensor_bytes(fact->value) : 0;
  const int32_t head[HEAD] = {(int32_t)fact->dtype, fact->shape.rank,
                              fact->value ? 1 + fact->partial : 0};
  const size_t size = sizeof head + shape_bytes + value_bytes;
  uint8_t *key = gf_arena_alloc(all->numbers.arena, size);
  GF_TRY_ALLOC(key);
  gf_copy(key, head, sizeof head);
  gf_copy(key + sizeof head, fact->shape.dims, shape_bytes);
  gf_copy(key + sizeof head + shape_bytes, fact->value ? fact->value->data : NULL, value_bytes);
  int64_t *entry = gf_strmap_entry(&all->numbers, (gf_bytes){key, size});
  GF_TRY_ALLOC(entry);
  *entry = *entry == GF_NOT_MAPPED ? all->count++ : *entry;
  *number = (int32_t)*entry;
  return GF_OK;
}

static gf_status infer_and_number(gf_reinference *r, gf_graph_inference *scope, numbering *all,
                                  const gf_node *node) {
  GF_TRY(gf_blame(gf_infer_in_scope(scope, scope->scratch, node), node));
  const gf_node_facts *facts = &r->facts.nodes[node->id];
  bool known = true;
  for (int port = 0; port < facts->output_count; port++) {
    known &= facts->outputs[port].value && !facts->outputs[port].partial;
  }
  for (int port = 0; port < facts->output_count; port++) {
    gf_fact *fact = &facts->outputs[port];
    fact->value = known ? fact->value : NULL;
    fact->partial = false;
    GF_TRY(number_fact(all, fact, &r->numbers[r->first_port[node->id] + port]));
  }
  return GF_OK;
}

static gf_graph_inference scope_of(const gf_context *context, gf_arena *arena, gf_arena *scratch,
                                   gf_reinference *r) {
  return (gf_graph_inference){.context = context,
                              .arena = arena,
                              .scratch = scratch,
                              .graph = r->graph,
                              .mode = GF_INFER_EXACT,
                              .facts = &r->facts,
                              .shape_values = r->shape_values};
}

// ---- Once ----

static gf_status find_kind(const gf_reinference *r, gf_strmap *kinds, const gf_node *node,
                           gf_node_id *kind) {
  const uint64_t parts[] = {(uintptr_t)node->def, r->shape_values[node->id],
                            gf_node_hash_attrs(node, false)};
  const uint8_t *key = gf_arena_copy(kinds->arena, parts, sizeof parts);
  int64_t *first = key ? gf_strmap_entry(kinds, (gf_bytes){key, sizeof parts}) : NULL;
  GF_TRY_ALLOC(first);
  *first = *first == GF_NOT_MAPPED ? node->id : *first;
  *kind = gf_nodes_have_same_attrs(node, r->graph->nodes[*first]) ? (gf_node_id)*first : node->id;
  return GF_OK;
}

static gf_status list_varying(gf_arena *arena, gf_reinference *r, gf_strmap *kinds,
                              const gf_node *node) {
  varying_node listed = {.id = node->id, .input_count = node->input_count};
  GF_TRY(find_kind(r, kinds, node, &listed.kind));
  GF_PUSH(arena, r->varying, listed);
  r->most_inputs = GF_MAX(r->most_inputs, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    const gf_edge edge = node->inputs[i];
    GF_REQUIRE(edge.port < r->first_port[edge.node + 1] - r->first_port[edge.node],
               "input %d is port %d of '%s', which it does not have", i, edge.port,
               r->graph->nodes[edge.node]->name);
    GF_PUSH(arena, r->inputs, r->first_port[edge.node] + edge.port);
  }
  return GF_OK;
}

static gf_status count_ports(const gf_context *context, gf_arena *arena, gf_reinference *r) {
  GF_NEW(r->first_port, arena, r->graph->node_count + 1);
  for (gf_node_id id = 0; id < r->graph->node_count; id++) {
    const gf_node *node = r->graph->nodes[id];
    GF_REQUIRE(node->removed || node->def, "there is no op '%s'", node->op);
    const int64_t end =
        (int64_t)r->first_port[id] + (node->removed ? 0 : gf_node_output_count(node));
    GF_TRY(gf_blame(gf_check_port_count(context, end), node));
    r->first_port[id + 1] = (int32_t)end;
  }
  GF_NEW(r->numbers, arena, r->first_port[r->graph->node_count]);
  return GF_OK;
}

gf_status gf_reinference_create(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                gf_reinference **reinference) {
  GF_SCRATCH(scratch, context);
  gf_reinference *r;
  GF_NEW(r, arena, 1);
  *r = (gf_reinference){.graph = graph, .facts.node_count = graph->node_count};
  GF_NEW(r->facts.nodes, arena, graph->node_count);
  GF_TRY(gf_graph_order(context, arena, graph, &r->facts.order));
  GF_TRY(gf_graph_mark_shape_values(arena, graph, &r->shape_values));
  GF_TRY(count_ports(context, arena, r));
  gf_graph_inference scope = scope_of(context, arena, &scratch, r);
  numbering constants = {.numbers.arena = &scratch};
  gf_strmap kinds = {.arena = &scratch};
  for (gf_node_id i = 0; i < r->facts.order.count; i++) {
    GF_TRY(gf_context_poll_every(context, i));
    const gf_node *node = graph->nodes[r->facts.order.ids[i]];
    if (gf_node_constant(node) || gf_node_is_placeholder(node)) {
      GF_TRY(infer_and_number(r, &scope, &constants, node));
    } else {
      GF_TRY(gf_blame(list_varying(arena, r, &kinds, node), node));
    }
  }
  r->constant_numbers = constants.count;
  *reinference = r;
  return GF_OK;
}

// ---- For each set of shapes ----

static gf_status feed(gf_arena *arena, gf_reinference *r, numbering *all, const gf_feed *given) {
  gf_fact *fact;
  GF_NEW(fact, arena, 1);
  *fact = given->data ? gf_fact_of(given->data)
                      : (gf_fact){.dtype = given->dtype, .shape = given->shape};
  r->facts.nodes[given->edge.node].outputs = fact;
  return number_fact(all, fact, &r->numbers[r->first_port[given->edge.node]]);
}

static void copy_facts(gf_reinference *r, gf_node_id from, gf_node_id to) {
  r->facts.nodes[to] = r->facts.nodes[from];
  for (int port = 0; port < r->facts.nodes[from].output_count; port++) {
    r->numbers[r->first_port[to] + port] = r->numbers[r->first_port[from] + port];
  }
}

gf_status gf_reinfer(const gf_context *context, gf_arena *arena, gf_reinference *r,
                     const gf_interface *interface, const gf_facts **facts) {
  GF_SCRATCH(scratch, context);
  GF_SCRATCH(node_scratch, context);
  gf_graph_inference scope = scope_of(context, arena, &node_scratch, r);
  numbering all = {.numbers.arena = &scratch, .count = r->constant_numbers};
  gf_strmap inferred = {.arena = &scratch};  // The first node with each key.
  GF_TRY(gf_strmap_reserve(&inferred, r->distinct));
  for (size_t i = 0; i < interface->inputs.count; i++) {
    GF_TRY(feed(arena, r, &all, &interface->inputs.items[i]));
  }
  int32_t *key;
  GF_NEW(key, &scratch, 1 + r->most_inputs);
  const int32_t *ports = r->inputs.items;
  for (size_t i = 0; i < r->varying.count; i++) {
    GF_TRY(gf_context_poll_every(context, (int64_t)i));
    const varying_node *node = &r->varying.items[i];
    key[0] = node->kind;
    for (int k = 0; k < node->input_count; k++) {
      key[1 + k] = r->numbers[*ports++];
    }
    gf_bytes bytes = {(const uint8_t *)key, (size_t)(1 + node->input_count) * sizeof *key};
    const int64_t first = gf_strmap_get(&inferred, bytes);
    if (first != GF_NOT_MAPPED) {
      copy_facts(r, (gf_node_id)first, node->id);
      continue;
    }
    GF_TRY(infer_and_number(r, &scope, &all, r->graph->nodes[node->id]));
    GF_TRY_ALLOC(bytes.data = gf_arena_copy(&scratch, key, bytes.size));
    GF_TRY(gf_strmap_set(&inferred, bytes, node->id));
    gf_arena_reset(&node_scratch);
  }
  r->distinct = inferred.count;
  *facts = &r->facts;
  return GF_OK;
}
