#include "core/runtime/container.h"

#include "core/ops/array/array_infer.h"
#include "core/ops/variant.h"
#include "core/tensor/polled.h"

static void destroy(gf_object *object) {
  gf_container *container = (gf_container *)object;
  gf_values_release(container->items, (size_t)container->capacity);
  gf_free(container->items);
  gf_free(container);
}

gf_status gf_container_create(const gf_context *context, const gf_container *model,
                              gf_runtime_value *value) {
  gf_container *container = gf_alloc(context->budget, sizeof *container);
  GF_TRY_ALLOC(container);
  *container = *model;
  container->object = (gf_object){1, destroy};
  container->items = NULL;
  container->capacity = 0;
  value->object = &container->object;
  return GF_OK;
}

static gf_container *container_in(const gf_runtime_value *value) {
  return value->object && value->object->destroy == destroy ? (gf_container *)value->object : NULL;
}

gf_status gf_container_of(const gf_runtime_value *value, gf_container_kind kind,
                          gf_container **container) {
  static const char *const names[] = {"a TensorArray", "a TensorList", "an Optional"};
  *container = container_in(value);
  GF_REQUIRE(*container && (*container)->kind == kind, "input 0 is not %s", names[kind]);
  return GF_OK;
}

static gf_status reserve(const gf_context *context, gf_container *container, int64_t needed) {
  if (needed <= container->capacity) {
    return GF_OK;
  }
  int64_t capacity = GF_MAX(needed, 2 * container->capacity);
  const size_t kept = container->capacity * sizeof(gf_runtime_value);
  const size_t bytes = (size_t)gf_saturating_mul(capacity, sizeof(gf_runtime_value));
  gf_runtime_value *items = gf_alloc(context->budget, bytes);
  GF_TRY_ALLOC(items);
  gf_status status = gf_copy_polled(context, items, container->items, kept);
  status = status ? status : gf_set_polled(context, (char *)items + kept, 0, bytes - kept);
  gf_free(status ? items : container->items);
  GF_TRY(status);
  container->items = items;
  container->capacity = capacity;
  return GF_OK;
}

// The items from here on are all unset.
static int64_t stored_count(const gf_container *container) {
  return GF_MIN(container->count, container->capacity);
}

gf_status gf_container_unshare(const gf_context *context, gf_runtime_value *value) {
  if (value->object->references == 1) {
    return GF_OK;
  }
  gf_container *shared = container_in(value);
  GF_TRY(gf_container_create(context, shared, value));
  shared->object.references--;
  gf_container *copy = container_in(value);
  GF_TRY(reserve(context, copy, stored_count(shared)));
  GF_POLLED_FOR(context, i, 0, stored_count(shared)) {
    copy->items[i] = gf_value_retain(&shared->items[i]);
  }
  return GF_OK;
}

const gf_runtime_value *gf_container_item(const gf_container *container, int64_t index) {
  bool is_set =
      index >= 0 && index < container->capacity && !gf_value_is_dead(&container->items[index]);
  return is_set ? &container->items[index] : NULL;
}

gf_status gf_container_check_index(const gf_container *container, int64_t index) {
  GF_REQUIRE(index >= 0 && index < container->count,
             "index %" PRId64 " is outside a list of %" PRId64 " elements", index,
             container->count);
  return GF_OK;
}

gf_status gf_container_resize(gf_container *container, int64_t count) {
  GF_REQUIRE(count >= 0 && count <= container->limit,
             "the list cannot have %" PRId64 " elements, but from 0 to %" PRId64, count,
             container->limit);
  if (count < stored_count(container)) {
    gf_values_release(container->items + count, (size_t)(stored_count(container) - count));
  }
  container->count = count;
  return GF_OK;
}

// Only containers that never change while shared may nest, so there are no cycles.
static gf_status admit_nested(const gf_context *context, gf_container *container,
                              const gf_runtime_value *item) {
  const gf_container *inner = container_in(item);
  if (!inner || inner->kind == GF_TENSOR_ARRAY) {
    return gf_unimplemented("a handle cannot be kept in a list");
  }
  container->depth = GF_MAX(container->depth, inner->depth + 1);
  return gf_check_nesting(context, container->depth, "lists");
}

#define ELEMENT_SHAPES "the shapes of the list's elements"

gf_status gf_container_set(const gf_context *context, gf_container *container, int64_t index,
                           const gf_runtime_value *item) {
  GF_REQUIRE(!container->dtype || gf_is_held_as(container->dtype, item->tensor.dtype),
             "the list holds %s, not %s", gf_dtype_name(container->dtype),
             gf_dtype_name(item->tensor.dtype));
  gf_shape shape = container->element_shape;
  GF_TRY(gf_shape_unify(&shape, &item->tensor.shape, ELEMENT_SHAPES));
  GF_TRY(item->object ? admit_nested(context, container, item) : GF_OK);
  GF_TRY(index >= container->count ? gf_container_resize(container, index + 1)
                                   : gf_container_check_index(container, index));
  GF_REQUIRE(container->kind != GF_TENSOR_ARRAY || !gf_container_item(container, index),
             "element %" PRId64 " of the TensorArray has been written already", index);
  GF_TRY(reserve(context, container, index + 1));
  gf_value_release(&container->items[index]);
  container->items[index] = gf_value_retain(item);
  if (container->identical_shapes) {
    container->element_shape = shape;
  }
  return GF_OK;
}

static gf_status check_rows(const gf_tensor *tensor) {
  GF_REQUIRE(tensor->shape.rank > 0 && tensor->data, "a scalar has no rows to put in a list");
  return GF_OK;
}

gf_status gf_container_unstack(const gf_context *context, gf_container *container,
                               const gf_tensor *tensor, const gf_tensor *indices) {
  GF_TRY(check_rows(tensor));
  int64_t rows = tensor->shape.dims[0];
  GF_REQUIRE(!indices || gf_shape_equal(&indices->shape, &GF_SHAPE(rows)),
             "there are %" PRId64 " rows, but the indices have shape %s", rows,
             GF_SHAPE_TEXT(&indices->shape));
  GF_TRY(reserve(context, container, rows));
  gf_runtime_value row = {*tensor};
  gf_shape_remove(&row.tensor.shape, 0);
  size_t bytes = gf_tensor_bytes(&row.tensor);
  for (int64_t i = 0; i < rows; i++) {
    row.tensor.data = (char *)tensor->data + i * bytes;
    GF_TRY(gf_container_set(context, container, indices ? gf_tensor_int(indices, i) : i, &row));
    GF_TRY(gf_context_poll_every(context, i));
  }
  return GF_OK;
}

gf_status gf_container_split(const gf_context *context, gf_container *container,
                             const gf_tensor *tensor, const gf_tensor *lengths) {
  GF_TRY(check_rows(tensor));
  GF_REQUIRE(lengths->shape.rank == 1, "the lengths must be a vector");
  gf_runtime_value run = {*tensor};
  int64_t left = tensor->shape.dims[0];
  for (int64_t i = 0; i < lengths->shape.dims[0]; i++) {
    int64_t length = run.tensor.shape.dims[0] = gf_tensor_int(lengths, i);
    GF_REQUIRE(length >= 0 && length <= left,
               "a length is %" PRId64 ", but %" PRId64 " rows are left", length, left);
    GF_TRY(gf_container_set(context, container, i, &run));
    run.tensor.data = (char *)run.tensor.data + gf_tensor_bytes(&run.tensor);
    left -= length;
    GF_TRY(gf_context_poll_every(context, i));
  }
  GF_REQUIRE(left == 0, "the lengths leave %" PRId64 " rows over", left);
  return GF_OK;
}

// Completes a shape from the container's own and, while it is open, from the items that are set.
// Only the axes from `first_axis` on count.
static gf_status settle_shape(const gf_context *context, const gf_container *container,
                              int first_axis, gf_shape *shape) {
  GF_POLLED_FOR(context, i, -1, stored_count(container)) {
    const gf_runtime_value *item = gf_container_item(container, i);
    gf_shape other = item    ? item->tensor.shape
                     : i < 0 ? container->element_shape
                             : GF_UNKNOWN_SHAPE;
    if (first_axis > 0) {
      GF_REQUIRE(other.rank != 0 && shape->rank != 0, "scalars cannot be concatenated");
      other.dims[0] = GF_UNKNOWN;
      shape->dims[0] = GF_UNKNOWN;
    }
    GF_TRY(gf_shape_unify(shape, &other, ELEMENT_SHAPES));
    gf_shape rest = *shape;
    rest.dims[0] = first_axis > 0 ? 0 : rest.dims[0];
    if (gf_shape_is_known(&rest)) {
      return GF_OK;
    }
  }
  return gf_invalid("no element of the list is set, and their shape is only known as %s",
                    GF_SHAPE_TEXT(shape));
}

gf_status gf_container_get(const gf_context *context, const gf_container *container, int64_t index,
                           gf_shape shape, gf_runtime_value *item) {
  GF_TRY(gf_container_check_index(container, index));
  const gf_runtime_value *stored = gf_container_item(container, index);
  if (stored) {
    *item = gf_value_retain(stored);
    return GF_OK;
  }
  GF_TRY(settle_shape(context, container, 0, &shape));
  GF_TRY(gf_tensor_create_polled(context, container->dtype, &shape, &item->tensor));
  return gf_set_polled(context, item->tensor.data, 0, gf_tensor_bytes(&item->tensor));
}

// Writes an item of that shape, or zeros for an unset one, and moves on past it.
static gf_status append_item(const gf_context *context, const gf_container *container,
                             int64_t index, const gf_shape *shape, char **next) {
  const gf_runtime_value *item = gf_container_item(container, index);
  size_t bytes = gf_shape_elements(shape) * gf_dtype_size(gf_held_as(container->dtype));
  if (item && item->object) {
    return gf_unimplemented("lists cannot be stacked into a tensor");
  }
  if (item) {
    GF_REQUIRE(gf_shape_equal(&item->tensor.shape, shape), ELEMENT_SHAPES " differ: %s and %s",
               GF_SHAPE_TEXT(shape), GF_SHAPE_TEXT(&item->tensor.shape));
    GF_TRY(gf_copy_polled(context, *next, item->tensor.data, bytes));
  } else {
    GF_TRY(gf_set_polled(context, *next, 0, bytes));
  }
  *next += bytes;
  return GF_OK;
}

// Strings still point into the items, which may go first.
static gf_status detach_strings(const gf_context *context, gf_tensor *tensor) {
  if (tensor->dtype != GF_STRING) {
    return GF_OK;
  }
  GF_AUTO_TENSOR(attached);
  attached = *tensor;
  *tensor = (gf_tensor){};
  return gf_tensor_copy_polled(context, &attached, tensor);
}

gf_status gf_container_stack(const gf_context *context, const gf_container *container,
                             const gf_tensor *indices, gf_shape shape, gf_tensor *stacked) {
  GF_REQUIRE(!indices || indices->shape.rank == 1, "the indices must be a vector");
  int64_t count = indices ? indices->shape.dims[0] : container->count;
  // The items that are left out may have other shapes.
  for (int64_t i = 0; indices && i < count && !gf_shape_is_known(&shape); i++) {
    const gf_runtime_value *item = gf_container_item(container, gf_tensor_int(indices, i));
    GF_TRY(gf_context_poll_every(context, i));
    GF_TRY(item ? gf_shape_unify(&shape, &item->tensor.shape, ELEMENT_SHAPES) : GF_OK);
  }
  GF_TRY(settle_shape(context, container, 0, &shape));
  gf_shape whole = shape;
  GF_TRY(gf_shape_insert(&whole, 0, count));
  GF_TRY(gf_tensor_create_polled(context, gf_held_as(container->dtype), &whole, stacked));
  char *next = stacked->data;
  for (int64_t i = 0; i < count; i++) {
    int64_t index = indices ? gf_tensor_int(indices, i) : i;
    GF_TRY(gf_container_check_index(container, index));
    GF_TRY(append_item(context, container, index, &shape, &next));
    GF_TRY(gf_context_poll_every(context, i));
  }
  return detach_strings(context, stacked);
}

// An unset item has its length in `unset_lengths`, else the one that `shape` gives, else the one
// that all set items share.
static gf_status list_lengths(const gf_context *context, const gf_container *container,
                              const gf_shape *shape, const gf_tensor *unset_lengths,
                              int64_t *lengths, int64_t *total) {
  int64_t usual = GF_MAX(gf_shape_dim(shape, 0), gf_shape_dim(&container->element_shape, 0));
  int64_t shared = GF_UNKNOWN;
  bool all_agree = true;
  GF_POLLED_FOR(context, i, 0, container->count) {
    const gf_runtime_value *item = gf_container_item(container, i);
    lengths[i] = item ? gf_shape_dim(&item->tensor.shape, 0) : GF_UNKNOWN;
    all_agree &= gf_dim_merge(&shared, lengths[i]);
  }
  usual = usual < 0 && all_agree ? shared : usual;
  *total = 0;
  GF_POLLED_FOR(context, i, 0, container->count) {
    if (lengths[i] < 0) {
      bool listed = unset_lengths && i < gf_tensor_elements(unset_lengths);
      lengths[i] = listed ? gf_tensor_int(unset_lengths, i) : usual;
      GF_REQUIRE(lengths[i] >= 0, "element %" PRId64 " of the list has no known length", i);
    }
    *total = gf_saturating_add(*total, lengths[i]);
  }
  return GF_OK;
}

gf_status gf_container_concat(const gf_context *context, const gf_container *container,
                              gf_shape shape, const gf_tensor *unset_lengths, gf_tensor *joined,
                              gf_tensor *lengths) {
  int64_t total;
  GF_TRY(gf_tensor_create_polled(context, GF_INT64, &GF_SHAPE(container->count), lengths));
  GF_TRY(list_lengths(context, container, &shape, unset_lengths, lengths->data, &total));
  GF_TRY(settle_shape(context, container, 1, &shape));
  shape.dims[0] = total;
  GF_TRY(gf_tensor_create_polled(context, gf_held_as(container->dtype), &shape, joined));
  char *next = joined->data;
  for (int64_t i = 0; i < container->count; i++) {
    shape.dims[0] = ((const int64_t *)lengths->data)[i];
    GF_TRY(append_item(context, container, i, &shape, &next));
    GF_TRY(gf_context_poll_every(context, i));
  }
  return detach_strings(context, joined);
}
