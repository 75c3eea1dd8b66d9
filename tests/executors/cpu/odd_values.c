#include "tests/executors/cpu/odd_values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double odd_value(uint64_t *seed, oddity kind, double value) {
  switch (kind) {
    case ODD_NAN:
      return NAN;
    case ODD_INFINITY:
      return test_random_below(seed, 4) ? INFINITY : -INFINITY;
    case ODD_NO_DATA:
      return -3.4e38;
    case ODD_FILL:
      return 1e20;
    case ODD_BRIGHT:
      return value * 1e6;
    case ODD_DIM:
      return value * 1e-6;
    default:
      return 0;
  }
}

void add_oddity(uint64_t *seed, oddity kind, gf_tensor *images) {
  const int64_t *sizes = images->shape.dims;
  for (int64_t turn = test_random_below(seed, 2); turn < 2; turn++) {
    const bool is_region = kind >= ODD_DIM || test_random_below(seed, 3) == 0;
    int64_t first[4], end[4];
    for (int axis = 0; axis < 4; axis++) {
      const int64_t wanted = is_region ? 2 + test_random_below(seed, 12) : 1;
      const int64_t size = GF_MIN(wanted, sizes[axis]);
      first[axis] = test_random_below(seed, sizes[axis] - size + 1);
      end[axis] = first[axis] + (axis ? size : 1);
    }
    if (kind >= ODD_DIM || test_random_below(seed, 2)) {
      first[3] = 0;
      end[3] = sizes[3];
    }
    for (int64_t y = first[1]; y < end[1]; y++) {
      for (int64_t x = first[2]; x < end[2]; x++) {
        for (int64_t c = first[3]; c < end[3]; c++) {
          const int64_t at = ((first[0] * sizes[1] + y) * sizes[2] + x) * sizes[3] + c;
          gf_tensor_set_real(images, at, odd_value(seed, kind, gf_tensor_real(images, at)));
        }
      }
    }
  }
}

static bool is_one_of(const char *op, const char *ops) {
  char word[64];
  snprintf(word, sizeof word, " %s ", op);
  return strstr(ops, word) != NULL;
}

void add_with_magnitude(gf_module *module, int index, const char *text) {
  test_add_nodes(module, "n%d = %s", index, text);
  const char *op = gf_graph_find(module->graph, gf_arena_printf(&module->arena, "n%d", index))->op;
  if (strstr(text, "int32")) {
    test_add_nodes(module, "m%d = Identity(n%d)", index, index);
    return;
  }
  // The arguments and attributes, with magnitudes for the inputs; and those inputs' numbers.
  char *rest = gf_arena_printf(&module->arena, "%s", strchr(text, '('));
  int inputs[3] = {0};
  for (int i = 1, count = 0; rest[i] != ')'; i++) {
    if (rest[i] == 'n' && isdigit(rest[i + 1])) {
      rest[i] = 'm';
      inputs[count++] = (int)strtol(rest + i + 1, NULL, 10);
    }
  }
  const int n = index, a = inputs[0], b = inputs[1];
  if (is_one_of(op,
                " AddV2 AvgPool BatchMatMulV2 ConcatV2 Conv2D Conv2DBackpropInput Conv3D "
                "Conv3DBackpropInputV2 DepthwiseConv2dNative Mean Mul Pad "
                "Reshape Slice Sum ")) {
    test_add_nodes(module, "m%d = %s%s", n, op, rest);
    return;
  }
  if (is_one_of(op, " Sub Maximum Minimum ")) {
    test_add_nodes(module, "m%d = AddV2%s", n, rest);
    return;
  }
  test_add_nodes(module,
                 "f%d = IsFinite(n%d); a%d = Abs(n%d); z%d = ZerosLike(n%d);"
                 "own%d = SelectV2(f%d, a%d, z%d)",
                 n, n, n, n, n, n, n, n, n, n);
  if (strstr(text, "random")) {  // A weight that is small by chance counts like its neighbours.
    test_add_nodes(module, "m%d = OnesLike(n%d)", n, n);
  } else if (is_one_of(op, " MaxPool ")) {  // It gives -3.4e38 for a window of NaN.
    test_add_nodes(module, "s%d = MaxPool%s; m%d = Maximum(s%d, own%d)", n, rest, n, n, n);
  } else if (is_one_of(op, " Const Placeholder ")) {
    test_add_nodes(module, "m%d = Identity(own%d)", n, n);
  } else if (is_one_of(op, " SquaredDifference ")) {
    test_add_nodes(module, "s%d = AddV2(m%d, m%d); m%d = Square(s%d)", n, a, b, n, n);
  } else if (is_one_of(op, " Softmax ")) {
    test_add_nodes(module,
                   "k%d = Const() int32[] -1; s%d = Sum(m%d, k%d) keep_dims=true;"
                   "m%d = AddV2(s%d, own%d)",
                   n, n, a, n, n, n, n);
  } else if (is_one_of(op, " Rsqrt ")) {  // Of a variance with an epsilon of 1 / 16 or more.
    test_add_nodes(module, "k%d = Const() float[] 32; s%d = Mul(m%d, k%d); m%d = AddV2(s%d, own%d)",
                   n, n, a, n, n, n, n);
  } else {  // A function whose slope is about one at most.
    test_add_nodes(module, "m%d = AddV2(m%d, own%d)", n, a, n);
  }
}
