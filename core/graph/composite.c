#include "core/graph/composite.h"

#include <math.h>

#include "core/graph/signature.h"

const char *gf_composite_first_op(const gf_node *node) {
  static const char *const ops[][2] = {{"_FusedMatMul", "MatMul"},
                                       {"_FusedConv2D", "Conv2D"},
                                       {"_FusedConv3D", "Conv3D"},
                                       {"_FusedDepthwiseConv2dNative", "DepthwiseConv2dNative"},
                                       {"_FusedBatchNormEx", "FusedBatchNormV3"}};
  for (size_t i = 0; i < GF_COUNT_OF(ops); i++) {
    if (gf_node_is(node, ops[i][0])) {
      return ops[i][1];
    }
  }
  return NULL;
}

// The body's first nodes are placeholders for the composite's inputs.
typedef struct GF_NAMED_FIELDS builder {
  const gf_node *composite;
  gf_graph *body;
  gf_dtype dtype;
  int inputs_taken;
  gf_node *last;
} builder;

static gf_status add_node(builder *b, const char *op, const gf_edge *inputs, int count) {
  const char *name = gf_graph_fresh_name(b->body, op);
  GF_TRY_ALLOC(name);
  GF_TRY(gf_graph_add_node(b->body, name, op, &b->last));
  return gf_node_set_inputs(b->body, b->last, inputs, count);
}

static gf_edge result(const builder *b) {
  return (gf_edge){b->last->id, 0};
}

static gf_status add_typed(builder *b, const char *op, const gf_edge *inputs, int count) {
  GF_TRY(add_node(b, op, inputs, count));
  return gf_node_set_attr(b->body, b->last, GF_TYPE_ATTR("T", b->dtype));
}

// Applies an op to the result so far, if there is one, and so many of the composite's inputs.
static gf_status apply(builder *b, const char *op, int arguments) {
  enum { MOST_INPUTS = 5 };
  gf_edge inputs[MOST_INPUTS] = {result(b)};
  int count = b->inputs_taken > 0;
  GF_REQUIRE(b->inputs_taken + arguments <= b->composite->input_count,
             "it has too few arguments for %s", op);
  while (arguments-- > 0) {
    inputs[count++] = (gf_edge){b->inputs_taken++, 0};
  }
  return add_typed(b, op, inputs, count);
}

static gf_status combine(builder *b, const char *op, gf_edge other) {
  return add_typed(b, op, (gf_edge[]){result(b), other}, 2);
}

static gf_status combine_with_number(builder *b, const char *op, double number) {
  const gf_edge operand = result(b);
  gf_tensor scalar;
  GF_TRY(gf_tensor_in_arena(b->body->arena, b->dtype, &GF_SCALAR_SHAPE, &scalar));
  gf_tensor_set_real(&scalar, 0, number);
  const gf_constant value = gf_constant_of(&scalar);
  GF_TRY(add_node(b, "Const", NULL, 0));
  GF_TRY(gf_node_make_constant(b->body, b->last, &value));
  return add_typed(b, op, (gf_edge[]){operand, result(b)}, 2);
}

// Gives the last node the composite's values of the attributes that both ops have.
static gf_status inherit_attrs(builder *b) {
  const gf_signature *signature = b->last->def->signature;
  for (size_t i = 0; i < signature->required.count + signature->defaults.count; i++) {
    const gf_attr *form = i < signature->required.count
                              ? &signature->required.items[i]
                              : &signature->defaults.items[i - signature->required.count];
    const gf_attr *value = gf_node_attr(b->composite, form->name);
    GF_TRY(value ? gf_node_set_attr(b->body, b->last, *value) : GF_OK);
  }
  return GF_OK;
}

static gf_status add_bias(builder *b) {
  const bool channels_first = strncmp(gf_attr_string(b->composite, "data_format"), "NC", 2) == 0;
  GF_TRY(apply(b, "BiasAdd", 1));
  return gf_node_set_attr(b->body, b->last,
                          GF_STRING_ATTR("data_format", channels_first ? "NCHW" : "NHWC"));
}

// With vectors of the composite's own type, which FusedBatchNorm takes only as floats.
static gf_status add_batch_norm(builder *b) {
  if (b->dtype != GF_FLOAT) {
    return gf_unimplemented("a fused batch norm runs only on floats");
  }
  GF_TRY(apply(b, "FusedBatchNorm", 4));
  GF_TRY(inherit_attrs(b));
  return gf_node_set_attr(b->body, b->last, GF_BOOL_ATTR("is_training", false));
}

static gf_status add_gelu(builder *b, bool exact) {
  const gf_edge x = result(b);
  if (exact) {
    GF_TRY(combine_with_number(b, "Mul", M_SQRT1_2));
  } else {
    GF_TRY(combine_with_number(b, "Pow", 3));
    GF_TRY(combine_with_number(b, "Mul", 0.044715));
    GF_TRY(combine(b, "AddV2", x));
    GF_TRY(combine_with_number(b, "Mul", sqrt(2 / M_PI)));
  }
  GF_TRY(apply(b, exact ? "Erf" : "Tanh", 0));
  GF_TRY(combine_with_number(b, "AddV2", 1));
  GF_TRY(combine_with_number(b, "Mul", 0.5));
  return combine(b, "Mul", x);
}

// The activations that multiply their input by a function of it.
static gf_status add_gate(builder *b, const char *name) {
  const gf_edge x = result(b);
  if (gf_streq(name, "_MklSwish")) {
    GF_TRY(apply(b, "Sigmoid", 0));
  } else if (gf_streq(name, "_MklFusedMish")) {
    GF_TRY(apply(b, "Softplus", 0));
    GF_TRY(apply(b, "Tanh", 0));
  } else if (gf_streq(name, "_FusedHardSwish")) {
    GF_TRY(combine_with_number(b, "AddV2", 3));
    GF_TRY(apply(b, "Relu6", 0));
    GF_TRY(combine_with_number(b, "Mul", 1.0 / 6));
  } else {
    return gf_unimplemented("it cannot have '%.100s' fused into it", name);
  }
  return combine(b, "Mul", x);
}

static gf_status add_follower(builder *b, const char *name) {
  static const char *const plain[] = {"Identity", "Relu", "Relu6", "Elu", "Tanh", "Sigmoid"};
  for (size_t i = 0; i < GF_COUNT_OF(plain); i++) {
    if (gf_streq(name, plain[i])) {
      return apply(b, plain[i], 0);
    }
  }
  if (gf_streq(name, "BiasAdd")) {
    return add_bias(b);
  }
  if (gf_streq(name, "FusedBatchNorm")) {
    return add_batch_norm(b);
  }
  if (gf_streq(name, "Add")) {
    return apply(b, "AddV2", 1);
  }
  if (gf_streq(name, "LeakyRelu")) {
    GF_TRY(apply(b, "LeakyRelu", 0));
    return gf_node_set_attr(b->body, b->last,
                            GF_FLOAT_ATTR("alpha", gf_attr_float(b->composite, "leakyrelu_alpha")));
  }
  if (gf_streq(name, "GeluExact") || gf_streq(name, "GeluApproximate")) {
    return add_gelu(b, gf_streq(name, "GeluExact"));
  }
  return add_gate(b, name);
}

static gf_status build_batch_norm(builder *b) {
  GF_TRY(apply(b, gf_composite_first_op(b->composite), 5));
  GF_TRY(inherit_attrs(b));
  GF_TRY(gf_node_set_attr(b->body, b->last, GF_TYPE_ATTR("U", GF_FLOAT)));
  GF_TRY(gf_attr_int(b->composite, "num_side_inputs") > 0 ? apply(b, "AddV2", 1) : GF_OK);
  return add_follower(b, gf_attr_string(b->composite, "activation_mode"));
}

static gf_status build_product(builder *b) {
  enum { MOST_FOLLOWERS = 8 };  // Grappler writes three at most.
  const gf_attr followers = gf_attr_list(b->composite, "fused_ops", GF_ATTR_STRING);
  const char *filter_format = gf_attr_string(b->composite, "filter_format");
  GF_REQUIRE(followers.count <= MOST_FOLLOWERS, "it lists more than %d fused_ops", MOST_FOLLOWERS);
  if ((*filter_format && !gf_streq(filter_format, "HWIO")) ||
      gf_attr_list(b->composite, "padding_list", GF_ATTR_INT).count > 0) {
    return gf_unimplemented("it runs only with an HWIO filter and no padding_list");
  }
  GF_TRY(apply(b, gf_composite_first_op(b->composite), 2));
  GF_TRY(inherit_attrs(b));
  for (int i = 0; i < followers.count; i++) {
    GF_TRY(add_follower(b, (const char *)followers.strings[i].data));
  }
  return GF_OK;
}

gf_status gf_composite_function(const gf_graph *graph, const gf_node *node, gf_function *function) {
  GF_TRY(gf_node_check_signature(node));
  builder b = {.composite = node, .dtype = gf_attr_type(node, "T")};
  GF_REQUIRE(gf_dtype_in(b.dtype, node->def->types), "attribute 'T' must be a type of float");
  GF_TRY(gf_graph_create(graph->arena, graph, &b.body));
  for (int i = 0; i < node->input_count; i++) {
    GF_TRY(add_node(&b, "Placeholder", NULL, 0));
  }
  GF_TRY(gf_node_is(node, "_FusedBatchNormEx") ? build_batch_norm(&b) : build_product(&b));
  GF_REQUIRE(b.inputs_taken == node->input_count, "it has %d inputs, but its ops take %d",
             node->input_count, b.inputs_taken);
  *function = (gf_function){.name = node->op,
                            .body = b.body,
                            .input_count = node->input_count,
                            .output_count = gf_node_output_count(node)};
  GF_NEW(function->results, graph->arena, function->output_count);
  for (int port = 0; port < function->output_count; port++) {  // The others are the first op's.
    function->results[port] = port == 0 ? result(&b) : (gf_edge){node->input_count, port};
  }
  return GF_OK;
}
