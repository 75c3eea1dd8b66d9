#include "core/ops/array/array_infer.h"

gf_status gf_dim_divide(int64_t *size, int64_t divisor, const char *what) {
  if (*size >= 0) {
    GF_REQUIRE(*size % divisor == 0, "%s, %" PRId64 ", is not a multiple of %" PRId64, what, *size,
               divisor);
    *size /= divisor;
  }
  return GF_OK;
}

gf_status gf_shape_extend(gf_shape *shape, const gf_shape *source, int begin, int end) {
  if (source->rank == GF_UNKNOWN) {
    *shape = GF_UNKNOWN_SHAPE;
    return GF_OK;
  }
  for (int i = begin; i < end; i++) {
    GF_TRY(gf_shape_append(shape, source->dims[i]));
  }
  return GF_OK;
}

gf_status gf_shape_insert(gf_shape *shape, int axis, int64_t size) {
  GF_TRY(gf_shape_append(shape, size));
  for (int i = shape->rank - 1; i > axis; i--) {
    shape->dims[i] = shape->dims[i - 1];
    shape->dims[i - 1] = size;
  }
  return GF_OK;
}

void gf_shape_remove(gf_shape *shape, int axis) {
  shape->rank--;
  for (int i = axis; i < shape->rank; i++) {
    shape->dims[i] = shape->dims[i + 1];
  }
}

gf_status gf_shape_unify(gf_shape *shape, const gf_shape *other, const char *what) {
  GF_REQUIRE(gf_shape_merge(shape, other), "%s differ: %s and %s", what, GF_SHAPE_TEXT(shape),
             GF_SHAPE_TEXT(other));
  return GF_OK;
}

gf_status gf_infer_vector(const gf_inference *inference, int input, int64_t count, gf_ints *ints) {
  GF_TRY(gf_infer_rank(inference, input, 1, NULL));
  GF_TRY(gf_infer_ints(inference, input, ints));
  GF_REQUIRE(count < 0 || ints->count < 0 || ints->count == count,
             "input %d has %" PRId64 " elements, but needs %" PRId64, input, ints->count, count);
  return GF_OK;
}

gf_status gf_infer_single(const gf_inference *inference, int input) {
  const gf_shape *shape = &inference->inputs[input].shape;
  int64_t elements = gf_shape_elements(shape);
  GF_REQUIRE(elements == 1 || elements == GF_UNKNOWN, "input %d has shape %s, but must be a scalar",
             input, GF_SHAPE_TEXT(shape));
  return GF_OK;
}

gf_status gf_infer_axis(const gf_inference *inference, int input, int rank, int *axis) {
  int64_t value;
  bool known;
  GF_TRY(gf_infer_int(inference, input, &value, &known));
  *axis = GF_UNKNOWN;
  return known && rank != GF_UNKNOWN ? gf_normalize_axis(value, rank, axis) : GF_OK;
}

gf_status gf_infer_margins(const gf_inference *inference, int input, int *count,
                           int64_t before[GF_MAX_RANK], int64_t after[GF_MAX_RANK]) {
  gf_shape shape = GF_SHAPE(*count, 2), axes;
  GF_TRY(gf_shape_unify(&shape, &inference->inputs[input].shape,
                        "the needed and the given shape of the margins"));
  GF_TRY(gf_shape_of_rank(shape.dims[0], &axes));
  *count = axes.rank;
  gf_ints ints;
  GF_TRY(gf_infer_ints(inference, input, &ints));
  for (int i = 0; i < 2 * *count; i++) {
    bool known = gf_ints_has(&ints, i);
    GF_REQUIRE(!known || ints.items[i] >= 0, "a margin of %" PRId64 " is negative", ints.items[i]);
    (i % 2 ? after : before)[i / 2] = known ? ints.items[i] : GF_UNKNOWN;
  }
  return GF_OK;
}

gf_status gf_infer_padding(const gf_inference *inference, int input, gf_pad_params *pad,
                           gf_shape *shape) {
  if (pad->mode != GF_PAD_CONSTANT) {
    int symmetric;
    GF_TRY(gf_attr_choice(inference->node, "mode", "REFLECT SYMMETRIC", &symmetric));
    pad->mode = symmetric ? GF_PAD_SYMMETRIC : GF_PAD_REFLECT;
  }
  pad->rank = shape->rank;
  GF_TRY(gf_infer_margins(inference, input, &pad->rank, pad->before, pad->after));
  if (shape->rank == GF_UNKNOWN) {
    return gf_shape_of_rank(pad->rank, shape);
  }
  for (int i = 0; i < pad->rank; i++) {
    int64_t size = shape->dims[i], widest = GF_MAX(pad->before[i], pad->after[i]);
    GF_REQUIRE(pad->mode == GF_PAD_CONSTANT || size < 0 || widest <= 0 ||
                   widest <= size - (pad->mode == GF_PAD_REFLECT),
               "axis %d, of size %" PRId64 ", is too short to mirror %" PRId64 " elements", i, size,
               widest);
    shape->dims[i] = gf_dim_add(size, gf_dim_add(pad->before[i], pad->after[i]));
  }
  return GF_OK;
}

gf_status gf_attr_choice(const gf_node *node, const char *attr, const char *names, int *choice) {
  const char *value = gf_attr_string(node, attr);
  *choice = 0;
  for (const char *name = names; *name; ++*choice) {
    size_t length = strcspn(name, " ");
    if (gf_bytes_equal(gf_bytes_of(value), (gf_bytes){(const uint8_t *)name, length})) {
      return GF_OK;
    }
    name += length + (name[length] == ' ');
  }
  return gf_invalid("attribute %s is '%s', but must be one of: %s", attr, value, names);
}
