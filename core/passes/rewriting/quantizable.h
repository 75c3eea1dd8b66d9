// Which float nodes have an eight-bit counterpart that TensorFlow 1 can run, and which ranges
// training has recorded. All is decided before the graph changes.
#pragma once

#include "core/integer/program/ranges.h"
#include "core/passes/rewriting/rewriter.h"

typedef struct GF_TABLE_ROW gf_eight_bit_op {
  const char *plain_ops, *op;
  int operands;  // The first so many inputs are quantized; zero for a concatenation's pieces.
  const char *code_types[2];  // Attributes that are quint8.
  const char *sum_type;       // The attribute that is qint32, if the result is.
  const char *copied[3];
} gf_eight_bit_op;

typedef struct GF_NAMED_FIELDS gf_quantizable {
  const gf_eight_bit_op *op;  // Or null.
  // A FakeQuant node's range, widened to 256 codes; or that of the one that a sum leads to.
  bool has_range;
  gf_qrange range;
  bool is_plain_mark;  // A FakeQuant node that does no more than quantizing to that range would.
  bool is_absorbed;    // Such a node whose range has gone to the sum before it.
} gf_quantizable;

// One entry a node. Ops named by the parameter `ignore_op` are left out.
gf_status gf_find_quantizable(gf_rewriter *rewriter, gf_quantizable **nodes);
