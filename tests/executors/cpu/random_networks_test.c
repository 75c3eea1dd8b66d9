// Seeded random networks of every kind of layer that has a fast step, against the generic kernels.
// GRAPHFUSE_TEST_NETWORKS=first,count runs other seeds, and prints each network.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/executors/cpu/machines.h"
#include "tests/executors/cpu/odd_values.h"

enum { MOST_LAYERS = 12, NETWORKS = 160, MOST_ODD_LAYERS = 3, ODD_NETWORKS = 420 };

typedef struct GF_NAMED_FIELDS image {
  int node;  // It is called "n" and this.
  int height, width, channels;
} image;

typedef struct GF_NAMED_FIELDS network {
  gf_module *module;
  uint64_t seed;
  bool verbose;
  bool has_magnitudes;
  const char *odd_weight;  // For the next filter that is wider than a pixel; or null.
  int nodes, batch, count;
  image images[MOST_LAYERS + 1];
} network;

static int below(network *net, int bound) {
  return (int)test_random_below(&net->seed, bound);
}

#define ONE_OF(net, ...) \
  ((const int[]){__VA_ARGS__}[below(net, GF_COUNT_OF(((int[]){__VA_ARGS__})))])

GF_PRINTF(2) static int add(network *net, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (net->verbose) {
    printf("n%d = %s\n", net->nodes, text);
  }
  if (net->has_magnitudes) {
    add_with_magnitude(net->module, net->nodes, text);
  } else {
    test_add_nodes(net->module, "n%d = %s", net->nodes, text);
  }
  return net->nodes++;
}

static int add_weights(network *net, int height, int width, int in, int out, int fan_in) {
  int weights = add(net, "Const() float[%d,%d,%d,%d] random", height, width, in, out);
  if (net->odd_weight && height * width > 1) {
    weights =
        add(net, "Mul(n%d, n%d)", weights,
            add(net, "Const() float[%d,%d,%d,%d] %s 1", height, width, in, out, net->odd_weight));
    net->odd_weight = NULL;
  }
  return add(net, "Mul(n%d, n%d)", weights, add(net, "Const() float[] %g", sqrt(2.0 / fan_in)));
}

static int add_scalar(network *net, const char *op, int x, double value) {
  return add(net, "%s(n%d, n%d)", op, x, add(net, "Const() float[] %.9g", value));
}

static image add_padding(network *net, image x) {
  int sides[4];
  for (int i = 0; i < 4; i++) {
    sides[i] = below(net, 4);
  }
  const int amounts =
      add(net, "Const() int32[4,2] 0 0 %d %d %d %d 0 0", sides[0], sides[1], sides[2], sides[3]);
  return (image){.node = add(net, "Pad(n%d, n%d)", x.node, amounts),
                 .height = x.height + sides[0] + sides[1],
                 .width = x.width + sides[2] + sides[3],
                 .channels = x.channels};
}

typedef struct GF_NAMED_FIELDS window {
  int height, width, stride, dilation;
  const char *padding;
} window;

// Picks a window that fits, and gives `x` the output's size.
static window pick_window(network *net, image *x, bool dilates) {
  window w = {.height = ONE_OF(net, 1, 1, 2, 3, 3, 3, 3, 5, 7),
              .width = 0,
              .stride = ONE_OF(net, 1, 1, 1, 1, 2, 2, 3),
              .dilation = 1,
              .padding = "SAME"};
  w.width = below(net, 4) ? w.height : ONE_OF(net, 1, 3, 4, 7);
  w.dilation = dilates && w.stride == 1 && below(net, 6) == 0 ? 2 : 1;
  const int height = x->height - (w.height - 1) * w.dilation;
  const int width = x->width - (w.width - 1) * w.dilation;
  if (height > 0 && width > 0 && below(net, 3) == 0) {
    w.padding = "VALID";
    x->height = height;
    x->width = width;
  }
  x->height = (x->height + w.stride - 1) / w.stride;
  x->width = (x->width + w.stride - 1) / w.stride;
  return w;
}

static int pick_channels(network *net) {
  return ONE_OF(net, 1, 3, 8, 12, 16, 16, 24, 32, 32, 40, 53, 64, 72);
}

static image add_convolution(network *net, image x) {
  const bool depthwise = below(net, 3) == 0;
  const window w = pick_window(net, &x, true);
  const int groups =
      !depthwise && x.channels % 4 == 0 && below(net, 6) == 0 ? ONE_OF(net, 2, 4) : 1;
  const int out = depthwise ? ONE_OF(net, 1, 1, 1, 1, x.channels < 20 ? 2 : 1)
                            : (pick_channels(net) + groups - 1) / groups * groups;
  const int weights = add_weights(net, w.height, w.width, x.channels / groups, out,
                                  w.height * w.width * (depthwise ? 1 : x.channels / groups));
  x.node = add(net, "%s(n%d, n%d) strides=[1,%d,%d,1] dilations=[1,%d,%d,1] padding='%s'",
               depthwise ? "DepthwiseConv2dNative" : "Conv2D", x.node, weights, w.stride, w.stride,
               w.dilation, w.dilation, w.padding);
  x.channels = depthwise ? x.channels * out : out;
  return x;
}

static image add_pointwise(network *net, image x, int channels, int stride) {
  const int weights = add_weights(net, 1, 1, x.channels, channels, x.channels);
  return (image){.node = add(net, "Conv2D(n%d, n%d) strides=[1,%d,%d,1] padding='SAME'", x.node,
                             weights, stride, stride),
                 .height = (x.height + stride - 1) / stride,
                 .width = (x.width + stride - 1) / stride,
                 .channels = channels};
}

static image add_pool(network *net, image x) {
  const window w = pick_window(net, &x, false);
  x.node = add(net, "%s(n%d) ksize=[1,%d,%d,1] strides=[1,%d,%d,1] padding='%s'",
               below(net, 2) ? "MaxPool" : "AvgPool", x.node, w.height, w.width, w.stride, w.stride,
               w.padding);
  return x;
}

static int add_rectifier(network *net, image x) {
  const int below_zero = add(net, "Relu(n%d)", add(net, "Neg(n%d)", x.node));
  const int slopes = add(net, "Const() float[%d] random", x.channels);
  return add(net, "AddV2(n%d, n%d)", add(net, "Relu(n%d)", x.node),
             add(net, "Mul(n%d, n%d)", slopes, below_zero));
}

// Of swish, mish, hard swish or either GELU.
static int add_gate(network *net, int x) {
  const int choice = below(net, 5);
  if (choice == 0) {
    return add(net, "Sigmoid(n%d)", x);
  }
  if (choice == 1) {
    return add(net, "Tanh(n%d)", add(net, "Softplus(n%d)", x));
  }
  if (choice == 2) {
    return add_scalar(net, "Mul", add(net, "Relu6(n%d)", add_scalar(net, "AddV2", x, 3)), 1.0 / 6);
  }
  int curve;
  if (choice == 3) {
    curve = add(net, "Erf(n%d)", add_scalar(net, "Mul", x, M_SQRT1_2));
  } else {
    const int cube = add(net, "Mul(n%d, n%d)", x, add(net, "Mul(n%d, n%d)", x, x));
    const int sum = add(net, "AddV2(n%d, n%d)", x, add_scalar(net, "Mul", cube, 0.044715));
    curve = add(net, "Tanh(n%d)", add_scalar(net, "Mul", sum, M_2_SQRTPI * M_SQRT1_2));
  }
  return add_scalar(net, "Mul", add_scalar(net, "AddV2", curve, 1), 0.5);
}

static image add_finish(network *net, image x) {
  static const char *const binary[] = {"AddV2", "AddV2", "Mul", "Mul", "Sub", "Maximum", "Minimum"};
  static const char *const unary[] = {"Relu",      "Relu", "Relu", "Relu6",   "Tanh",    "Elu",
                                      "LeakyRelu", "Abs",  "Selu", "Sigmoid", "Softplus"};
  for (int i = below(net, 3); i > 0; i--) {
    const int constant = add(net, "Const() float[%d] random", below(net, 4) ? x.channels : 1);
    const bool first = below(net, 4) == 0;
    x.node = add(net, "%s(n%d, n%d)", binary[below(net, GF_COUNT_OF(binary))],
                 first ? constant : x.node, first ? x.node : constant);
  }
  const int choice = below(net, GF_COUNT_OF(unary) + 8) - (int)GF_COUNT_OF(unary);
  if (choice < 0) {
    x.node = add(net, "%s(n%d)", unary[-1 - choice], x.node);
  } else if (choice == 0) {
    x.node = add_rectifier(net, x);
  } else if (choice < 4) {
    x.node = add(net, "Mul(n%d, n%d)", x.node, add_gate(net, x.node));
  }
  return x;
}

static image add_squeeze_excite(network *net, image x) {
  image gate = {
      .node = add(net, "Mean(n%d, n%d) keep_dims=true", x.node, add(net, "Const() int32[2] 1 2")),
      .height = 1,
      .width = 1,
      .channels = x.channels};
  gate = add_pointwise(net, add_finish(net, add_pointwise(net, gate, 6, 1)), x.channels, 1);
  x.node = add(net, "Mul(n%d, n%d)", x.node, add(net, "Sigmoid(n%d)", gate.node));
  return x;
}

// An earlier image of the same size; `x` itself if there is no other.
static image pick_partner(network *net, image x) {
  for (int i = below(net, net->count); i < net->count; i++) {
    if (net->images[i].height == x.height && net->images[i].width == x.width) {
      return net->images[i];
    }
  }
  return x;
}

static image add_residual(network *net, image x) {
  const image other = pick_partner(net, x);
  x = other.channels == x.channels && below(net, 2) ? x : add_pointwise(net, x, other.channels, 1);
  x.node = add(net, "%s(n%d, n%d)", below(net, 5) ? "AddV2" : "Mul", other.node, x.node);
  return x;
}

static image add_concatenation(network *net, image x) {
  const image other = pick_partner(net, x);
  x.node = add(net, "ConcatV2(n%d, n%d, n%d)", other.node, x.node, add(net, "Const() int32[] 3"));
  x.channels += other.channels;
  return x;
}

static image add_slice(network *net, image x) {
  const int first = below(net, x.channels);
  const int top = below(net, 3) ? 0 : below(net, x.height);
  x.channels = 1 + below(net, x.channels - first);
  x.height -= top;
  const int begin = add(net, "Const() int32[4] 0 %d 0 %d", top, first);
  x.node = add(net, "Slice(n%d, n%d, n%d)", x.node, begin,
               add(net, "Const() int32[4] -1 -1 -1 %d", x.channels));
  return x;
}

// The same elements with other sizes, which neighbouring steps must not mistake for each other.
static image add_reshape(network *net, image x) {
  const bool halves = x.channels % 2 == 0 && below(net, 2);
  const image y = {.node = 0,
                   .height = x.width,
                   .width = x.height * (halves ? 2 : 1),
                   .channels = x.channels / (halves ? 2 : 1)};
  const int shape = add(net, "Const() int32[4] -1 %d %d %d", y.height, y.width, y.channels);
  return (image){.node = add(net, "Reshape(n%d, n%d)", x.node, shape),
                 .height = y.height,
                 .width = y.width,
                 .channels = y.channels};
}

static image add_transposed(network *net, image x) {
  const int stride = x.height * x.width > 200 ? 1 : ONE_OF(net, 2, 2, 3);
  const int taps = ONE_OF(net, 1, 2, 3, 3, 4, 5);
  image y = {.height = x.height * stride - below(net, stride),
             .width = x.width * stride - below(net, stride),
             .channels = ONE_OF(net, 1, 3, 8, 16, 24)};
  const int sizes =
      add(net, "Const() int32[4] %d %d %d %d", net->batch, y.height, y.width, y.channels);
  const int weights = add_weights(net, taps, taps, y.channels, x.channels, taps * x.channels);
  y.node = add(net, "Conv2DBackpropInput(n%d, n%d, n%d) strides=[1,%d,%d,1] padding='SAME'", sizes,
               weights, x.node, stride, stride);
  return y;
}

// The batch is the depth of one volume.
static image add_volume_convolution(network *net, image x) {
  const int stride = x.height * x.width > 200 ? 1 : ONE_OF(net, 1, 2);
  const int planes = ONE_OF(net, 2, 3), channels = ONE_OF(net, 3, 16, 24);
  const bool transposed = below(net, 2);
  const int growth = transposed ? stride : 1;
  const int in = transposed ? channels : x.channels, out = transposed ? x.channels : channels;
  const int weights =
      add(net, "Reshape(n%d, n%d)", add_weights(net, 3 * planes, 3, in, out, 20 * x.channels),
          add(net, "Const() int32[5] %d 3 3 %d %d", planes, in, out));
  const int volume = add(net, "Reshape(n%d, n%d)", x.node,
                         add(net, "Const() int32[5] 1 -1 %d %d %d", x.height, x.width, x.channels));
  image y = {.height = x.height * growth, .width = x.width * growth, .channels = channels};
  const int sizes =
      add(net, "Const() int32[5] 1 %d %d %d %d", net->batch, y.height, y.width, channels);
  y.node =
      transposed
          ? add(net, "Conv3DBackpropInputV2(n%d, n%d, n%d) strides=[1,1,%d,%d,1] padding='SAME'",
                sizes, weights, volume, stride, stride)
          : add(net, "Conv3D(n%d, n%d) strides=[1,1,1,1,1] padding='SAME'", volume, weights);
  y.node = add(net, "Reshape(n%d, n%d)", y.node,
               add(net, "Const() int32[4] -1 %d %d %d", y.height, y.width, channels));
  return y;
}

static image add_layer_norm(network *net, image x) {
  const int last = add(net, "Const() int32[1] -1");
  const int mean = add(net, "Mean(n%d, n%d) keep_dims=true", x.node, last);
  const int squares = add(net, "SquaredDifference(n%d, n%d)", x.node, mean);
  const int variance = add(net, "Mean(n%d, n%d) keep_dims=true", squares, last);
  const int factor = add(net, "Rsqrt(n%d)", add_scalar(net, "AddV2", variance, 0.0625));
  x.node = add(net, "Mul(n%d, n%d)", add(net, "Sub(n%d, n%d)", x.node, mean), factor);
  return x;
}

// Within each row of pixels.
static image add_attention(network *net, image x) {
  const int scores = add(net, "BatchMatMulV2(n%d, n%d) adj_y=true", x.node, x.node);
  const int scaled = add_scalar(net, "Mul", scores, 1.0 / x.channels);
  const int weights =
      below(net, 3) ? add(net, "Softmax(n%d)", scaled) : add(net, "Tanh(n%d)", scaled);
  x.node = add(net, "BatchMatMulV2(n%d, n%d)", weights, x.node);
  return x;
}

static image add_row_op(network *net, image x) {
  switch (below(net, 4)) {
    case 0:
      return add_layer_norm(net, x);
    case 1:
      return add_attention(net, x);
    case 2:
      x.node = add(net, "Softmax(n%d)", x.node);
      return x;
    default:
      x.node = add(net, "Mean(n%d, n%d) keep_dims=true", x.node, add(net, "Const() int32[1] -1"));
      x.channels = 1;
      return x;
  }
}

static image add_layer(network *net, image x) {
  switch (below(net, 22)) {
    case 0:
      return add_pool(net, below(net, 3) ? x : add_padding(net, x));
    case 1:
      return add_pointwise(net, add_pool(net, x), pick_channels(net), 1);
    case 2:
      return add_pool(net, add_pointwise(net, x, pick_channels(net), 1));
    case 3:
    case 4:
      return add_pointwise(net, x, pick_channels(net), ONE_OF(net, 1, 1, 2));
    case 5:
    case 6:
      return add_residual(net, x);
    case 7:
    case 8:
      return add_concatenation(net, x);
    case 9:
      return add_squeeze_excite(net, x);
    case 10:
      return below(net, 2) ? add_slice(net, x) : add_reshape(net, x);
    case 11:
    case 12:
      return add_row_op(net, x);
    case 13:
    case 14:
      return add_transposed(net, x);
    case 15:
      return add_volume_convolution(net, x);
    default:
      return add_convolution(net, below(net, 5) ? x : add_padding(net, x));
  }
}

static image add_layers(network *net, int most) {
  net->batch = ONE_OF(net, 1, 1, 2, 3, 4, 6);
  image x = {.node = 0,
             .height = 1 + below(net, 24),
             .width = 1 + below(net, 24),
             .channels = pick_channels(net)};
  add(net, "Placeholder() dtype=float shape:shape=[%d,%d,%d,%d]", net->batch, x.height, x.width,
      x.channels);
  net->images[net->count++] = x;
  for (int layers = 1 + below(net, most); layers > 0; layers--) {
    x = add_layer(net, below(net, 8) ? x : net->images[below(net, net->count)]);
    net->images[net->count++] = x = below(net, 3) ? add_finish(net, x) : x;
  }
  return x;
}

static void check_network(uint64_t seed, bool verbose) {
  GF_AUTO_MODULE(module);
  module = test_module("unused = NoOp()");
  network net = {.module = module, .seed = seed, .verbose = verbose};
  const image last = add_layers(&net, MOST_LAYERS);
  char outputs[64];
  snprintf(outputs, sizeof outputs, "n%d n%d", last.node,
           net.images[below(&net, 3) ? net.count - 1 : below(&net, net.count)].node);
  if (verbose) {
    printf("seed %llu fetches %s\n", (unsigned long long)seed, outputs);
  }
  check_executor(module, "n0", outputs, seed, false);
}

// Magnitudes grow faster than values from layer to layer, so these networks are shallow.
static void check_odd_network(uint64_t seed, bool verbose) {
  static const char *const odd_weights[] = {"inf", "nan", "1e9", "0"};
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module("unused = NoOp()");
  network net = {.module = module, .seed = seed, .verbose = verbose, .has_magnitudes = true};
  net.odd_weight = below(&net, 6) ? NULL : odd_weights[below(&net, GF_COUNT_OF(odd_weights))];
  const int last = add_layers(&net, MOST_ODD_LAYERS).node;
  const oddity kind = (oddity)below(&net, ODDITIES);
  if (verbose) {
    printf("seed %llu has oddity %d\n", (unsigned long long)seed, kind);
  }
  gf_tensor x =
      test_random_tensor(&arena, &net.seed, GF_FLOAT,
                         gf_attr_shape(gf_graph_find(module->graph, "n0"), "shape"), -1, 1);
  add_oddity(&net.seed, kind, &x);
  check_each_element(module, "n0", &x, gf_arena_printf(&arena, "n%d", last),
                     gf_arena_printf(&arena, "m%d", last), LARGEST_ERROR,
                     (int64_t)(seed % 1000003));
}

static void check_seeds(void (*check)(uint64_t seed, bool verbose), uint64_t usual) {
  char *range = getenv("GRAPHFUSE_TEST_NETWORKS");
  const uint64_t first = range ? strtoull(range, &range, 10) : 0;
  const uint64_t count = range ? strtoull(range + (*range == ','), NULL, 10) : usual;
  for (uint64_t seed = first; seed < first + count; seed++) {
    check(seed, range != NULL);
  }
}

TEST(random_networks_match_the_generic_kernels) {
  check_seeds(check_network, NETWORKS);
}

TEST(odd_values_reach_only_the_outputs_that_read_them) {
  check_seeds(check_odd_network, ODD_NETWORKS);
}

RUN_TESTS(cmocka_unit_test(random_networks_match_the_generic_kernels),
          cmocka_unit_test(odd_values_reach_only_the_outputs_that_read_them))
