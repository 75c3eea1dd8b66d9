// Type, shape and cost inference for one node: what an op's `infer` function sees and may use.
//
// One function serves for rewriting, where anything may be unknown, and for running, where shapes
// and the op's value inputs are concrete. Given concrete inputs it must produce concrete shapes
// (unless the op is data-dependent) and refuse all that the kernel cannot take, so that kernels
// check only the elements that they use as indices. It resolves attributes and geometry into
// `params`, so that kernels and lowerings parse nothing.
#pragma once

#include "core/graph/graph.h"

// Marks the unknown elements of a partly known integer value.
#define GF_UNKNOWN_VALUE ((int64_t)INT32_MIN)

// Values of up to this many elements are followed through a graph.
enum { GF_SMALL_VALUE = 64 };

// What is known about a tensor.
typedef struct GF_NAMED_FIELDS gf_fact {
  gf_dtype dtype;
  bool partial;  // Elements of `value` that equal GF_UNKNOWN_VALUE are unknown.
  gf_shape shape;
  const gf_tensor *value;  // Or null.
} gf_fact;

typedef struct GF_NAMED_FIELDS gf_inference {
  const gf_context *context;
  gf_arena *arena;  // Outlives the outputs and the parameters.
  const gf_node *node;
  int variant;
  // The signature has been checked: counts, types and attribute forms.
  const gf_fact *inputs;
  gf_fact *outputs;  // They arrive with their types, and unknown shapes.
  int input_count, output_count;
  const void *params;
  int64_t macs;  // Multiply-adds, for convolutions and products; see gf_infer_macs.
  // Of the graph around the node; null when it is evaluated alone. For calls and fused nodes.
  struct gf_graph_inference *scope;
} gf_inference;

// Declares `type *name`, zeroed, as the node's parameters; or returns the error.
#define GF_PARAMS(type, name, inference) \
  type *name;                            \
  GF_NEW(name, (inference)->arena, 1);   \
  (inference)->params = name

static inline gf_fact gf_fact_of(const gf_tensor *tensor) {
  return (gf_fact){.dtype = tensor->dtype, .shape = tensor->shape, .value = tensor};
}

// Unknown sizes count as one.
static inline int64_t gf_fact_bytes(const gf_fact *fact) {
  int64_t bytes = (int64_t)GF_MAX(gf_dtype_size(fact->dtype), 1);
  for (int axis = 0; axis < fact->shape.rank; axis++) {
    bytes = gf_saturating_mul(bytes, fact->shape.dims[axis] < 0 ? 1 : fact->shape.dims[axis]);
  }
  return bytes;
}

// An input's value if it is fully known, else null.
static inline const gf_tensor *gf_infer_value(const gf_inference *inference, int input) {
  return inference->inputs[input].partial ? NULL : inference->inputs[input].value;
}

// Gives an input's shape, with the rank filled in if it was unknown; refuses another rank.
// `shape` may be null.
gf_status gf_infer_rank(const gf_inference *inference, int input, int rank, gf_shape *shape);

// Refuses a known rank outside [least, most].
gf_status gf_infer_rank_between(const gf_inference *inference, int input, int least, int most);

// Merges two views of one size; the error says "<what> differ: 3 and 4".
gf_status gf_infer_same_dim(int64_t *size, int64_t other, const char *what);

typedef struct GF_NAMED_FIELDS gf_ints {
  int64_t count;         // Or GF_UNKNOWN, also for a long list of unknown elements.
  const int64_t *items;  // GF_UNKNOWN_VALUE where unknown.
  bool known;            // Every item is.
} gf_ints;

// The elements of an integer input of any rank, as far as they are known.
gf_status gf_infer_ints(const gf_inference *inference, int input, gf_ints *ints);

// The one element of an integer input, which may have any rank.
gf_status gf_infer_int(const gf_inference *inference, int input, int64_t *value, bool *known);

// Reads an input that lists sizes, as far as it is known. Refuses a negative size.
gf_status gf_infer_shape_input(const gf_inference *inference, int input, gf_shape *shape);

// Gives an integer output of known shape these elements, of which GF_UNKNOWN_VALUE are unknown.
gf_status gf_infer_set_ints(gf_inference *inference, int output, const int64_t *items);

// Records `each` multiply-adds for every element of `shape`. Unknown sizes count as one.
void gf_infer_macs(gf_inference *inference, const gf_shape *shape, int64_t each);

// `infer` functions that many ops share. Output 0 has the shape of input 0; the broadcast shape of
// all inputs; or every output is a scalar.
gf_status gf_infer_unchanged(gf_inference *inference);
gf_status gf_infer_broadcast(gf_inference *inference);
gf_status gf_infer_scalars(gf_inference *inference);

// Checks a node against its signature and its inputs' types, and runs its op's `infer`. The caller
// sets `context`, `arena`, `node` (with an op in the table), `inputs` and maybe `scope`.
gf_status gf_infer_node(gf_inference *inference);
