// Cuts the graph at its inputs, which become placeholders, and keeps what the outputs need.
#include <stdlib.h>

#include "core/graph/prune.h"
#include "core/passes/baked_sizes.h"
#include "core/passes/rewriting/usage.h"

typedef struct declaration {
  gf_dtype dtype;
  gf_shape shape;
} declaration;

typedef struct GF_NAMED_FIELDS stripping {
  gf_pass_call *call;
  declaration general;
  declaration *named;  // One an input.
  gf_facts facts;      // Inferred on first use.
} stripping;

static gf_status parse_declaration(const char *type, const char *shape, declaration *declared) {
  GF_TRY(type ? gf_parse_type_parameter(type, &declared->dtype) : GF_OK);
  return shape ? gf_parse_shape_parameter(shape, &declared->shape) : GF_OK;
}

static gf_status declare_by_name(stripping *s, const char *name, const gf_parameter *type,
                                 const gf_parameter *shape) {
  const gf_interface *interface = s->call->interface;
  gf_edge edge = GF_NO_EDGE;
  bool is_tensor = gf_graph_find_edge(s->call->graph, name, &edge), found = false;
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_feed *feed = &interface->inputs.items[i];
    if (gf_streq(feed->name, name) || (is_tensor && gf_edge_equal(feed->edge, edge))) {
      found = true;
      GF_TRY(
          parse_declaration(type ? type->value : NULL, shape ? shape->value : NULL, &s->named[i]));
    }
  }
  return found ? GF_OK : gf_pass_warn(s->call, "name '%s' is not one of the inputs", name);
}

// The i-th type_for_name and shape_for_name belong to the i-th name.
static gf_status read_parameters(stripping *s) {
  const gf_parameters *parameters = &s->call->parameters;
  const char *general_type = NULL, *general_shape = NULL;
  GF_TRY(gf_parameter_text(parameters, "type", &general_type));
  GF_TRY(gf_parameter_text(parameters, "shape", &general_shape));
  GF_TRY(parse_declaration(general_type, general_shape, &s->general));
  int names = gf_parameter_count(parameters, "name");
  int types = gf_parameter_count(parameters, "type_for_name");
  int shapes = gf_parameter_count(parameters, "shape_for_name");
  GF_REQUIRE((types == 0 || types == names) && (shapes == 0 || shapes == names),
             "each 'name' needs its own 'type_for_name' and 'shape_for_name', but there are %d "
             "names, %d types and %d shapes",
             names, types, shapes);
  const gf_parameter *type = NULL, *shape = NULL;
  GF_FOR_EACH_PARAMETER(name, parameters, "name") {
    GF_TRY(gf_context_poll(s->call->context));
    type = types ? gf_parameter_next(parameters, "type_for_name", type) : NULL;
    shape = shapes ? gf_parameter_next(parameters, "shape_for_name", shape) : NULL;
    GF_TRY(declare_by_name(s, name->value, type, shape));
  }
  return GF_OK;
}

static void fall_back(declaration *declared, gf_dtype dtype, const gf_shape *shape) {
  declared->dtype = declared->dtype ? declared->dtype : dtype;
  declared->shape = declared->shape.rank == GF_UNKNOWN ? *shape : declared->shape;
}

// Completes an input's declaration from the general parameters, the spec and the tensor itself.
static gf_status complete(stripping *s, const gf_feed *feed, declaration *declared) {
  gf_pass_call *call = s->call;
  gf_dtype own = gf_edge_type(call->graph, feed->edge);
  fall_back(declared, s->general.dtype, &s->general.shape);
  fall_back(declared, feed->dtype, &feed->shape);
  fall_back(declared, own, &feed->shape);
  if (!declared->dtype || declared->shape.rank == GF_UNKNOWN) {
    if (!s->facts.nodes) {
      GF_TRY(gf_graph_infer(call->context, call->scratch, call->graph, call->interface,
                            GF_INFER_LENIENT, &s->facts));
    }
    const gf_fact *fact = gf_facts_at(&s->facts, feed->edge);
    fall_back(declared, fact->dtype, &fact->shape);
  }
  GF_REQUIRE(declared->dtype,
             "the type of input '%s' is unknown: give it with type=, or in the input spec",
             feed->name);
  if (own && own != declared->dtype) {
    return gf_pass_warn(call, "input '%s' becomes %s, but its consumers were written for %s",
                        feed->name, gf_dtype_name(declared->dtype), gf_dtype_name(own));
  }
  return GF_OK;
}

// A node with several ports becomes an IdentityN of placeholders, so that the ports keep their
// names. A port that nothing feeds or reads repeats one that is fed.
static gf_status make_ports(stripping *s, gf_node *node, const size_t *feeds, size_t count) {
  gf_graph *graph = s->call->graph;
  const gf_feed *inputs = s->call->interface->inputs.items;
  int ports = inputs[feeds[count - 1]].edge.port + 1;
  gf_edge *edges;
  gf_dtype *types;
  GF_TRY(gf_check_port_count(s->call->context, ports));
  GF_NEW(edges, s->call->scratch, ports);
  GF_NEW(types, s->call->scratch, ports);
  for (int port = 0, i = 0; port < ports; i++) {
    int fed_port = inputs[feeds[i]].edge.port;
    if (fed_port < port) {
      continue;
    }
    const declaration *declared = &s->named[feeds[i]];
    const char *name = gf_arena_printf(s->call->scratch, "%s/port_%d", node->name, fed_port);
    GF_TRY_ALLOC(name && (name = gf_graph_fresh_name(graph, name)));
    gf_node *placeholder;
    GF_TRY(gf_graph_add_node(graph, name, "Placeholder", &placeholder));
    GF_TRY(gf_node_make_placeholder(graph, placeholder, declared->dtype, &declared->shape));
    for (; port <= fed_port; port++) {
      edges[port] = (gf_edge){placeholder->id, 0};
      types[port] = declared->dtype;
    }
  }
  GF_TRY(gf_node_set_inputs(graph, node, edges, ports));
  return gf_node_make_identity(graph, node, types, ports);
}

// `feeds` are the indices of the node's inputs in the interface, by port.
static gf_status cut_at(stripping *s, const size_t *feeds, size_t count) {
  const gf_edge last = s->call->interface->inputs.items[feeds[count - 1]].edge;
  gf_node *node = s->call->graph->nodes[last.node];
  node->control_count = 0;
  if (last.port > 0) {
    return make_ports(s, node, feeds, count);
  }
  node->input_count = 0;
  const declaration *declared = &s->named[feeds[0]];
  return gf_node_make_placeholder(s->call->graph, node, declared->dtype, &declared->shape);
}

static int compare_feeds(const void *a, const void *b, void *inputs) {
  size_t i = *(const size_t *)a, j = *(const size_t *)b;
  gf_edge x = ((const gf_feed *)inputs)[i].edge, y = ((const gf_feed *)inputs)[j].edge;
  return x.node != y.node   ? x.node - y.node
         : x.port != y.port ? x.port - y.port
                            : (i > j) - (i < j);
}

// Lists the inputs whose nodes are to be replaced, by node and port.
static gf_status choose_cuts(stripping *s, size_t *cuts, size_t *count) {
  gf_pass_call *call = s->call;
  bool *needed;  // A fed node is needed only for the sake of another port.
  GF_TRY(gf_graph_mark_needed(call->context, call->scratch, call->graph, call->interface, &needed));
  for (size_t i = 0; i < call->interface->inputs.count; i++) {
    const gf_feed *feed = &call->interface->inputs.items[i];
    gf_node *node = call->graph->nodes[feed->edge.node];
    declaration *declared = &s->named[i];
    if (!gf_node_is_placeholder(node)) {
      GF_TRY(needed[node->id] ? GF_OK : complete(s, feed, declared));
      cuts[*count] = i;
      *count += !needed[node->id];
    } else if (declared->dtype || declared->shape.rank != GF_UNKNOWN) {
      gf_shape own = gf_placeholder_shape(call->graph, node);
      fall_back(declared, gf_attr_type(node, "dtype"), &own);
      GF_TRY(complete(s, feed, declared));
      cuts[(*count)++] = i;
    }
  }
  qsort_r(cuts, *count, sizeof *cuts, compare_feeds, call->interface->inputs.items);
  return GF_OK;
}

static gf_status strip_unused_nodes(gf_pass_call *call) {
  const gf_feed *inputs = call->interface->inputs.items;
  stripping s = {.call = call, .general.shape = GF_UNKNOWN_SHAPE};
  size_t *cuts, count = 0;
  GF_NEW(cuts, call->scratch, call->interface->inputs.count);
  GF_NEW(s.named, call->scratch, call->interface->inputs.count);
  for (size_t i = 0; i < call->interface->inputs.count; i++) {
    s.named[i].shape = GF_UNKNOWN_SHAPE;
  }
  GF_TRY(read_parameters(&s));
  GF_TRY(choose_cuts(&s, cuts, &count));
  gf_shape *baked;
  GF_TRY(gf_find_baked_shapes(call->context, call->scratch, call->graph, call->interface, &baked));
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && inputs[cuts[end]].edge.node == inputs[cuts[first]].edge.node) {
      end++;
    }
    GF_TRY(cut_at(&s, cuts + first, end - first));
  }
  for (size_t i = 0; i < count; i++) {
    const gf_feed *feed = &inputs[cuts[i]];
    GF_TRY(gf_check_baked_shape(feed->name, &baked[cuts[i]], &s.named[cuts[i]].shape));
    GF_TRY(gf_set_baked_shape(call->graph, feed->edge, &baked[cuts[i]]));
  }
  return gf_prune_with_library(call);
}

GF_TRANSFORMS(strip_unused,
              {"strip_unused_nodes",
               "Turns the inputs into placeholders, and removes what the outputs do not need.",
               "type shape name type_for_name shape_for_name", .run = strip_unused_nodes});
