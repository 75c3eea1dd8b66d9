// The one structure behind TensorArrays, TensorLists and Optionals: values by index, of which any
// may be unset and then reads as zeros. Items are held by reference, never copied in.
#pragma once

#include "core/base/context.h"
#include "core/runtime/value.h"

typedef enum gf_container_kind { GF_TENSOR_ARRAY, GF_TENSOR_LIST, GF_OPTIONAL } gf_container_kind;

typedef struct GF_NAMED_FIELDS gf_container {
  gf_object object;
  gf_container_kind kind;
  gf_dtype dtype;           // Of the items; unknown for any.
  gf_shape element_shape;   // What is known of every item's.
  int64_t count, limit;     // The limit is on the count.
  bool identical_shapes;    // Each item that is set makes the element shape its own.
  int depth;                // Of the containers inside it.
  gf_runtime_value *items;  // Those from `capacity` on are unset, and take no memory.
  int64_t capacity;
} gf_container;

// Gives `value` a new container like `model`, without its items. The value keeps its type and
// shape.
gf_status gf_container_create(const gf_context *context, const gf_container *model,
                              gf_runtime_value *value);

// The container that a value carries, which must be of that kind.
gf_status gf_container_of(const gf_runtime_value *value, gf_container_kind kind,
                          gf_container **container);

// Makes the value's container one that nobody else sees, by copying it if it is shared.
gf_status gf_container_unshare(const gf_context *context, gf_runtime_value *value);

// Null if the item is unset.
const gf_runtime_value *gf_container_item(const gf_container *container, int64_t index);

gf_status gf_container_check_index(const gf_container *container, int64_t index);
gf_status gf_container_resize(gf_container *container, int64_t count);

// Sets an item, after lengthening the container if need be. A TensorArray takes each only once.
gf_status gf_container_set(const gf_context *context, gf_container *container, int64_t index,
                           const gf_runtime_value *item);

// Sets items to the rows of a tensor: those at `indices`, or the first ones if that is null.
gf_status gf_container_unstack(const gf_context *context, gf_container *container,
                               const gf_tensor *tensor, const gf_tensor *indices);

// Sets the first items to runs of rows, of the given int64 lengths.
gf_status gf_container_split(const gf_context *context, gf_container *container,
                             const gf_tensor *tensor, const gf_tensor *lengths);

// In the rest, `shape` is what the caller knows of an item's.

gf_status gf_container_get(const gf_context *context, const gf_container *container, int64_t index,
                           gf_shape shape, gf_runtime_value *item);

// Stacks the items at `indices`, or all if that is null.
gf_status gf_container_stack(const gf_context *context, const gf_container *container,
                             const gf_tensor *indices, gf_shape shape, gf_tensor *stacked);

// Joins all items along their first axis, and lists their lengths. `unset_lengths` may be null.
gf_status gf_container_concat(const gf_context *context, const gf_container *container,
                              gf_shape shape, const gf_tensor *unset_lengths, gf_tensor *joined,
                              gf_tensor *lengths);
