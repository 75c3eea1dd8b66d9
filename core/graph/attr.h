// Attribute values. They are immutable and borrow what they point at, so copies of a graph share
// them.
#pragma once

#include "core/tensor/constant.h"

typedef enum gf_attr_kind {
  GF_ATTR_OPAQUE,  // A serialized AttrValue that only passes through; in `string`.
  GF_ATTR_STRING,
  GF_ATTR_INT,
  GF_ATTR_FLOAT,
  GF_ATTR_BOOL,
  GF_ATTR_TYPE,
  GF_ATTR_SHAPE,
  GF_ATTR_TENSOR,
  GF_ATTR_FUNCTION,
  GF_ATTR_PLACEHOLDER,  // In a function body, the name of a caller's attribute; in `string`.
  GF_ATTR_FUSED,        // A fused node's parsed subgraph; see core/graph/fused.h.
} gf_attr_kind;

typedef struct GF_NAMED_FIELDS gf_function_ref {
  const char *name;
  const struct gf_attr *attrs;
  int attr_count;
} gf_function_ref;

typedef struct GF_NAMED_FIELDS gf_attr {
  const char *name;
  gf_attr_kind kind;  // Of a list's items; any kind will do for an empty list.
  bool is_list;
  int count;  // Of a list's items.
  union {
    gf_bytes string;  // A NUL follows the bytes, here and in lists.
    int64_t integer;
    float real;
    bool boolean;
    gf_dtype type;
    const gf_shape *shape;
    const gf_constant *tensor;
    const gf_function_ref *function;
    const struct gf_fused *fused;
    // Lists.
    const gf_bytes *strings;
    const int64_t *integers;
    const float *reals;
    const bool *booleans;
    const gf_dtype *types;
    const gf_shape *shapes;
    const gf_function_ref *functions;
  };
} gf_attr;

#define GF_STRING_ATTR(key, text) \
  ((gf_attr){.name = key, .kind = GF_ATTR_STRING, .string = gf_bytes_of(text)})
#define GF_INT_ATTR(key, value) ((gf_attr){.name = key, .kind = GF_ATTR_INT, .integer = (value)})
#define GF_FLOAT_ATTR(key, value) ((gf_attr){.name = key, .kind = GF_ATTR_FLOAT, .real = (value)})
#define GF_BOOL_ATTR(key, value) ((gf_attr){.name = key, .kind = GF_ATTR_BOOL, .boolean = (value)})
#define GF_TYPE_ATTR(key, value) ((gf_attr){.name = key, .kind = GF_ATTR_TYPE, .type = (value)})
#define GF_SHAPE_ATTR(key, pointer) \
  ((gf_attr){.name = key, .kind = GF_ATTR_SHAPE, .shape = (pointer)})
#define GF_TENSOR_ATTR(key, pointer) \
  ((gf_attr){.name = key, .kind = GF_ATTR_TENSOR, .tensor = (pointer)})
#define GF_INTS_ATTR(key, items, n) \
  ((gf_attr){.name = key, .kind = GF_ATTR_INT, .is_list = true, .count = n, .integers = (items)})
#define GF_TYPES_ATTR(key, items, n) \
  ((gf_attr){.name = key, .kind = GF_ATTR_TYPE, .is_list = true, .count = n, .types = (items)})
#define GF_SHAPES_ATTR(key, items, n) \
  ((gf_attr){.name = key, .kind = GF_ATTR_SHAPE, .is_list = true, .count = n, .shapes = (items)})

const gf_attr *gf_attrs_find(const gf_attr *attrs, int count, const char *name);

// Whether the attribute is there and of that form.
static inline bool gf_attr_is(const gf_attr *attr, gf_attr_kind kind, bool is_list) {
  return attr && attr->is_list == is_list && (attr->kind == kind || (is_list && attr->count == 0));
}

// Moves what the attribute points at into the arena: its name, text, shape, list or constant.
// A constant's elements, functions and subgraphs stay borrowed.
gf_status gf_attr_keep(gf_arena *arena, gf_attr *attr);

// Compares values, not names. Fused subgraphs are equal only if they are the same object.
bool gf_attr_equal(const gf_attr *a, const gf_attr *b);

size_t gf_attr_item_size(gf_attr_kind kind);  // In a list.

// "an int", "a list of types"... for messages.
const char *gf_attr_form_name(gf_attr_kind kind, bool is_list);
