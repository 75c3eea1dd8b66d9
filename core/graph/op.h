// What graphfuse knows about an op: one row of the table in core/ops. Rows are static.
//
// A row states its signature as text, which is parsed once.
//   inputs, outputs  Arguments with TensorFlow's names, split by spaces: "x:T" (typed by attribute
//                    T), "axis:int32", "values:N*T" (N of them), "args:*Tin" (a list of types).
//   attrs            The other attributes. Required: "padding:string", with int, float, bool,
//                    type, shape, tensor, func, or a plural such as ints. With a default:
//                    "axis=0 epsilon=0.001 keep_dims=false data_format='NHWC' Tidx=int32
//                    dilations=[1,1,1,1] shape:shape=? paddings:ints=[]".
// An attribute that types or counts an argument needs listing only to give it a default.
#pragma once

#include "core/graph/attr.h"

typedef enum gf_op_flag {
  GF_OP_STATEFUL = 1 << 0,        // Random, or has an effect: never folded or merged.
  GF_OP_DATA_DEPENDENT = 1 << 1,  // Only the kernel knows the outputs' shapes, and allocates them.
  GF_OP_SHAPE_ONLY = 1 << 2,      // Reads its inputs' shapes, not their elements.
  GF_OP_ALIAS = 1 << 3,           // Output i is input i's bytes, maybe reshaped. Needs no kernel.
  GF_OP_MOVES_DATA = 1 << 4,      // Only copies elements of type T: partly known values survive.
  GF_OP_ELEMENTWISE = 1 << 5,     // Output 0 is computed element by element, with broadcasting.
  GF_OP_COMMUTATIVE = 1 << 6,
  GF_OP_RUNTIME = 1 << 7,   // Control flow, calls, lists and resources: core/runtime runs them.
  GF_OP_HOST_IO = 1 << 8,   // Touches files, the network or processes: always refused.
  GF_OP_VARIABLE = 1 << 9,  // Needs a checkpoint: the graph was not frozen.
} gf_op_flag;

struct gf_inference;

typedef struct GF_TABLE_ROW gf_op {
  const char *name;
  const char *inputs, *outputs, *attrs;
  gf_status (*infer)(struct gf_inference *inference);  // Null leaves the shapes unknown.
  uint32_t flags;
  // Bit i: `infer` reads the value of input argument i (all of it, if it is a list).
  uint32_t value_inputs;
  gf_dtypes types;  // What TensorFlow accepts for attribute T; zero for anything.
  int variant;      // Tells apart ops that share code.
  const struct gf_signature *signature;  // Filled in by the table.
} gf_op;

// The row for an op name, or null. Defined by the table in core/ops.
const gf_op *gf_op_find(const char *name);
