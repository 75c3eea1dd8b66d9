// Steps that the inference of array, window and image ops shares. All of them carry unknown ranks
// and sizes through, and sizes stick at INT64_MAX rather than overflow.
#pragma once

#include <inttypes.h>

#include "core/ops/array/array_params.h"
#include "core/ops/infer.h"

static inline int64_t gf_dim_add(int64_t a, int64_t b) {
  return a < 0 || b < 0 ? GF_UNKNOWN : gf_saturating_add(a, b);
}

static inline int64_t gf_dim_mul(int64_t a, int64_t b) {
  return a == 0 || b == 0 ? 0 : a < 0 || b < 0 ? GF_UNKNOWN : gf_saturating_mul(a, b);
}

// Divides a size by a positive number that must go into it evenly. `what` names the size.
gf_status gf_dim_divide(int64_t *size, int64_t divisor, const char *what);

// Appends axes [begin, end) of `source`. The rank becomes unknown if the source's is.
gf_status gf_shape_extend(gf_shape *shape, const gf_shape *source, int begin, int end);

gf_status gf_shape_insert(gf_shape *shape, int axis, int64_t size);
void gf_shape_remove(gf_shape *shape, int axis);

// Merges two views of one shape; the error says "<what> differ: [3] and [4]".
gf_status gf_shape_unify(gf_shape *shape, const gf_shape *other, const char *what);

static inline bool gf_ints_has(const gf_ints *ints, int64_t index) {
  return index < ints->count && (ints->known || ints->items[index] != GF_UNKNOWN_VALUE);
}

// As gf_infer_ints for a vector, which must have `count` items unless that is GF_UNKNOWN.
gf_status gf_infer_vector(const gf_inference *inference, int input, int64_t count, gf_ints *ints);

// Refuses an input that is known not to hold exactly one element.
gf_status gf_infer_single(const gf_inference *inference, int input);

// Reads an input that names an axis of a tensor of that rank; GF_UNKNOWN if either is unknown.
gf_status gf_infer_axis(const gf_inference *inference, int input, int rank, int *axis);

// Reads a [*count, 2] input of paddings or crops, and fills in the count if it was GF_UNKNOWN.
gf_status gf_infer_margins(const gf_inference *inference, int input, int *count,
                           int64_t before[GF_MAX_RANK], int64_t after[GF_MAX_RANK]);

// Pads `shape` by the paddings in that input. A `pad` that arrives in any mode but constant takes
// the one in the node's attribute.
gf_status gf_infer_padding(const gf_inference *inference, int input, gf_pad_params *pad,
                           gf_shape *shape);

// The position of a string attribute's value among `names`, which are split by spaces.
gf_status gf_attr_choice(const gf_node *node, const char *attr, const char *names, int *choice);
