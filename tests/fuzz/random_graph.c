#include "tests/fuzz/random_graph.h"

#include <math.h>

#include "core/graph/signature.h"
#include "core/ops/evaluator.h"
#include "core/ops/op_table.h"
#include "tests/support/testing.h"

enum { MOST_NODES = 24, MOST_INPUTS = 16, MOST_OUTPUTS = 8, MOST_ELEMENTS = 8192, ATTEMPTS = 24 };

typedef struct operand {
  gf_edge edge;  // GF_NO_EDGE for a constant that is not yet in the graph.
  gf_tensor value;
} operand;

typedef struct GF_NAMED_FIELDS builder {
  const gf_context *context;
  gf_arena *arena;
  fuzz_graph *made;
  bool wild;
  uint64_t seed;
  GF_LIST(operand) results;
  // The node being tried.
  gf_node *node;
  gf_tensor main;  // The operand that the others are made to suit.
  operand inputs[MOST_INPUTS];
  int input_count;
} builder;

static int64_t below(builder *b, int64_t bound) {
  return test_random_below(&b->seed, bound);
}

#define PICK(b, type, ...) (((type[]){__VA_ARGS__})[below(b, GF_COUNT_OF(((type[]){__VA_ARGS__})))])

static int64_t any_integer(builder *b) {
  if (b->wild && below(b, 16) == 0) {
    return PICK(b, int64_t, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 65536, 1LL << 32, -100);
  }
  return PICK(b, int64_t, 0, 0, 1, 1, 1, 2, 2, 3, -1);
}

static gf_dtype any_type(builder *b) {
  return b->wild ? PICK(b, gf_dtype, GF_FLOAT, GF_FLOAT, GF_INT32, GF_INT32, GF_INT64, GF_DOUBLE,
                        GF_HALF, GF_BOOL, GF_UINT8, GF_INT8, GF_QUINT8, GF_QINT32, GF_STRING,
                        GF_COMPLEX64)
                 : GF_FLOAT;
}

static gf_shape suitable_shape(builder *b, bool for_indices) {
  const gf_shape *main = &b->main.shape;
  const int64_t rank = main->rank, channels = rank > 0 ? main->dims[rank - 1] : 1;
  const int64_t height = PICK(b, int64_t, 1, 1, 3, 3, 2, 5),
                width = below(b, 4) ? height : 1 + below(b, 3);
  const int64_t count = PICK(b, int64_t, 1, 1, 2, 3, 8, 17, channels), few = below(b, 4);
  if (for_indices) {
    return PICK(b, gf_shape, GF_SCALAR_SHAPE, GF_SCALAR_SHAPE, GF_SHAPE(rank), GF_SHAPE(rank),
                GF_SHAPE(rank, 2), GF_SHAPE(2), GF_SHAPE(2, 2), GF_SHAPE(few), GF_SHAPE(few, 1));
  }
  return PICK(b, gf_shape, GF_SCALAR_SHAPE, GF_SHAPE(channels), GF_SHAPE(channels), *main,
              GF_SHAPE(channels, count), GF_SHAPE(height, width, channels, count),
              GF_SHAPE(few, 4));
}

static gf_status make_tensor(builder *b, gf_dtype dtype, gf_shape shape, gf_tensor *tensor) {
  GF_REQUIRE(gf_shape_elements(&shape) <= MOST_ELEMENTS, "too large");
  GF_TRY(gf_tensor_in_arena(b->arena, dtype, &shape, tensor));
  const int64_t style = below(b, 6), count = gf_tensor_elements(tensor), rank = b->main.shape.rank;
  const int64_t turn = below(b, 4);
  for (int64_t i = 0; i < count; i++) {
    if (dtype == GF_STRING) {
      ((gf_bytes *)tensor->data)[i] = gf_bytes_of(PICK(b, const char *, "", "1", " a,b", "\xc3"));
    } else if (gf_dtype_in(dtype, GF_FLOAT_TYPES)) {
      double ordinary = style == 0  ? (double)turn
                        : style < 3 ? test_random_between(&b->seed, 0.2, 1)
                                    : test_random_between(&b->seed, -1, 1);
      gf_tensor_set_real(
          tensor, i,
          b->wild && style == 5 ? PICK(b, double, NAN, INFINITY, -1e30, 1e9, 0) : ordinary);
    } else if (style < 2 && rank > 0) {  // A permutation, or the main operand's sizes.
      gf_tensor_set_int(tensor, i,
                        style ? b->main.shape.dims[(i + turn) % rank] : (i + turn) % count);
    } else {
      gf_tensor_set_int(tensor, i, style == 2 ? turn : any_integer(b));
    }
  }
  return GF_OK;
}

static gf_status add_input(builder *b, gf_dtype dtype, const operand *main) {
  GF_REQUIRE(b->input_count < MOST_INPUTS, "too many inputs");
  operand *input = &b->inputs[b->input_count++];
  const operand *earlier = &b->results.items[below(b, (int64_t)b->results.count)];
  if (b->input_count == 1 && main->value.dtype == dtype) {
    *input = *main;
  } else if (earlier->value.dtype == dtype && below(b, 4) == 0) {
    *input = *earlier;
  } else {
    input->edge = GF_NO_EDGE;
    const bool for_indices = gf_dtype_in(dtype, GF_INDEX_TYPES);
    // Operands often come in runs of one shape, as a batch norm's do.
    bool repeats = b->input_count > 2 && input[-1].value.dtype == dtype && below(b, 4) > 0;
    return make_tensor(b, dtype, repeats ? input[-1].value.shape : suitable_shape(b, for_indices),
                       &input->value);
  }
  return GF_OK;
}

static const char *any_string(builder *b, const char *name) {
  if (gf_streq(name, "data_format")) {
    return PICK(b, const char *, "NHWC", "NHWC", "NCHW", "NCDHW");
  }
  if (gf_streq(name, "equation")) {
    return PICK(b, const char *, "...a,ab->...b", "abcd,abed->abce", "ab,cb->ca", "...a->...",
                "aa->a");
  }
  if (gf_streq(name, "mode")) {
    return PICK(b, const char *, "REFLECT", "SYMMETRIC", "MIN_FIRST", "SCALED");
  }
  return PICK(b, const char *, "SAME", "SAME", "VALID", "EXPLICIT");
}

static gf_status draw_attr(builder *b, gf_attr attr) {
  if (attr.is_list && attr.kind == GF_ATTR_INT) {
    const int64_t size = below(b, 4) ? 1 + below(b, 2) : any_integer(b);
    const int64_t window[] = {1, size, below(b, 4) ? size : 3, 1, 1},
                  pads[] = {0, 0, size, 1, 0, 2, 0, 0};
    const int count = PICK(b, int, 4, 4, 4, 4, 4, 0, 1, 5, 8);
    return gf_node_set_attr(b->made->graph, b->node,
                            GF_INTS_ATTR(attr.name, count == 8 ? pads : window, count));
  }
  if (attr.is_list) {
    attr.count = 0;
  } else if (attr.kind == GF_ATTR_INT) {
    attr.integer = any_integer(b);
  } else if (attr.kind == GF_ATTR_BOOL) {
    attr.boolean = below(b, 2);
  } else if (attr.kind == GF_ATTR_FLOAT) {
    attr.real = b->wild ? PICK(b, float, 0, 0.5f, -1, 6, NAN, 1e30f) : 0.5f;
  } else if (attr.kind == GF_ATTR_STRING) {
    attr.string = gf_bytes_of(any_string(b, attr.name));
  } else if (attr.kind == GF_ATTR_SHAPE) {
    attr.shape = &b->main.shape;
  } else {
    return GF_OK;
  }
  return gf_node_set_attr(b->made->graph, b->node, attr);
}

// Sets the attributes that type and count the argument, unless they are set.
static gf_status bind_argument(builder *b, const gf_argument *argument) {
  gf_node *node = b->node;
  GF_REQUIRE(!argument->types_attr, "lists of types are not drawn");
  if (argument->count_attr && !gf_attrs_find(node->attrs, node->attr_count, argument->count_attr)) {
    GF_TRY(
        gf_node_set_attr(b->made->graph, node, GF_INT_ATTR(argument->count_attr, 1 + below(b, 3))));
  }
  const char *name = argument->type_attr;
  if (!name || gf_attrs_find(node->attrs, node->attr_count, name)) {
    return GF_OK;
  }
  gf_dtype usual = gf_attr_type(node, name);
  if (!usual || gf_streq(name, "T")) {
    usual = b->input_count == 0 ? b->main.dtype : GF_INT32;
  }
  return gf_node_set_attr(b->made->graph, node,
                          GF_TYPE_ATTR(name, b->wild && below(b, 4) == 0 ? any_type(b) : usual));
}

static gf_status draw_node(builder *b) {
  const gf_signature *signature = b->node->def->signature;
  const size_t count = b->results.count;
  const operand main = b->results.items[below(b, 4) ? count - 1 : (size_t)below(b, (int64_t)count)];
  b->main = main.value;
  b->input_count = b->node->attr_count = 0;
  for (size_t i = 0; i < signature->required.count; i++) {
    GF_TRY(draw_attr(b, signature->required.items[i]));
  }
  for (size_t i = 0; i < signature->defaults.count; i++) {
    GF_TRY(below(b, 3) == 0 ? draw_attr(b, signature->defaults.items[i]) : GF_OK);
  }
  for (size_t i = 0; i < signature->inputs.count; i++) {
    const gf_argument *argument = &signature->inputs.items[i];
    GF_TRY(bind_argument(b, argument));
    for (int j = 0; j < gf_argument_width(b->node, argument); j++) {
      GF_TRY(add_input(b, gf_argument_type(b->node, argument, j), &main));
    }
  }
  for (size_t i = 0; i < signature->outputs.count; i++) {
    GF_TRY(bind_argument(b, &signature->outputs.items[i]));
  }
  return gf_node_set_inputs(b->made->graph, b->node, (gf_edge[MOST_INPUTS]){0}, b->input_count);
}

static gf_status add_node(builder *b, const char *op, gf_node **node) {
  const char *name = gf_arena_printf(b->arena, "n%d", b->made->graph->node_count);
  GF_TRY_ALLOC(name);
  return gf_graph_add_node(b->made->graph, name, op, node);
}

static gf_status keep_node(builder *b, const gf_tensor *output, int port) {
  for (int i = 0; i < b->input_count; i++) {
    operand *input = &b->inputs[i];
    if (input->edge.node == GF_NO_NODE) {
      gf_node *constant;
      gf_constant value = gf_constant_of(&input->value);
      GF_TRY(add_node(b, "Const", &constant));
      GF_TRY(gf_node_make_constant(b->made->graph, constant, &value));
      input->edge = (gf_edge){constant->id};
    }
    b->node->inputs[i] = input->edge;
  }
  for (int64_t i = 0; output->dtype == GF_FLOAT && i < gf_tensor_elements(output); i++) {
    double magnitude = fabsf(((const float *)output->data)[i]);
    b->made->largest = isnan(magnitude) ? INFINITY : GF_MAX(b->made->largest, magnitude);
  }
  b->made->is_erratic |= gf_node_has(b->node, GF_OP_STATEFUL | GF_OP_DATA_DEPENDENT);
  GF_PUSH(b->arena, b->results, (operand){{b->node->id, port}, *output});
  return GF_OK;
}

static gf_status try_node(builder *b, bool *kept) {
  GF_TRY(draw_node(b));
  GF_TRY(gf_node_check_signature(b->node));
  const int count = gf_node_output_count(b->node);
  GF_REQUIRE(count > 0 && count <= MOST_OUTPUTS, "too many outputs");
  gf_tensor inputs[MOST_INPUTS], *outputs = gf_tensors_in_arena(b->arena, (size_t)count);
  GF_TRY_ALLOC(outputs);
  for (int i = 0; i < b->input_count; i++) {
    inputs[i] = b->inputs[i].value;
  }
  GF_TRY(b->context->evaluator->evaluate(b->context, b->node, inputs, outputs));
  const int port = b->wild || gf_node_is(b->node, "Split") ? (int)below(b, count) : 0;
  const int64_t elements = gf_tensor_elements(&outputs[port]);
  GF_REQUIRE(elements <= MOST_ELEMENTS && (b->wild || elements > 0), "too large or empty");
  *kept = true;
  return keep_node(b, &outputs[port], port);
}

static const char *choose_op(const char *const *ops, size_t choice) {
  size_t count = 0, total = 0;
  if (ops) {
    while (ops[count]) {
      count++;
    }
    return ops[choice % count];
  }
  const gf_op_family *const *families = gf_op_families(&count);
  for (size_t i = 0; i < count; i++) {
    total += families[i]->count;
  }
  for (choice %= total; choice >= (*families)->count; families++) {
    choice -= (*families)->count;
  }
  return (*families)->ops[choice].name;
}

static gf_status add_random_node(builder *b, const char *op) {
  bool kept = false;
  GF_TRY(add_node(b, op, &b->node));
  for (int attempt = 0; attempt < ATTEMPTS && !kept; attempt++) {
    GF_TRY(gf_status_forgive(try_node(b, &kept)));
  }
  if (!kept) {
    gf_graph_remove(b->made->graph, b->node);
  }
  return GF_OK;
}

gf_status fuzz_random_graph(const gf_context *context, gf_arena *arena, gf_bytes choices,
                            const char *const *ops, fuzz_graph *made) {
  GF_REQUIRE(choices.size >= 3, "too few choices");
  *made = (fuzz_graph){};
  builder b = {.context = context,
               .arena = arena,
               .made = made,
               .wild = !ops,
               .seed = choices.data[0] | choices.data[1] << 8};
  gf_shape shape = GF_SHAPE(1 + below(&b, 2), 1 + below(&b, 12), 1 + below(&b, 12),
                            PICK(&b, int64_t, 1, 3, 4, 8, 17));
  shape.rank = PICK(&b, int, 4, 4, 4, 3, 2);
  gf_node *node;
  GF_TRY(make_tensor(&b, GF_FLOAT, shape, &made->input));
  GF_TRY(gf_graph_create(arena, NULL, &made->graph));
  GF_TRY(gf_graph_add_node(made->graph, "x", "Placeholder", &node));
  shape.dims[0] = choices.data[2] % 2 ? GF_UNKNOWN : shape.dims[0];
  GF_TRY(gf_node_make_placeholder(made->graph, node, GF_FLOAT, &shape));
  GF_PUSH(arena, b.results, (operand){{node->id}, made->input});
  for (size_t at = 3; at + 3 <= choices.size && at <= 3 * MOST_NODES; at += 3) {
    b.seed = choices.data[at + 1] | choices.data[at + 2] << 8;
    GF_TRY(add_random_node(
        &b, choose_op(ops, choices.data[at] + (ops ? 0 : choices.data[at + 1] * 256))));
  }
  const operand *last = &b.results.items[b.results.count - 1];
  made->output = last->value;
  GF_TRY(gf_graph_add_node(made->graph, "y", "Identity", &node));
  GF_TRY(gf_node_make_identity(made->graph, node, &last->value.dtype, 1));
  return gf_node_set_inputs(made->graph, node, &last->edge, 1);
}
