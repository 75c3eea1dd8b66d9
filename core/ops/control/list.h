// The ops on TensorArrays, TensorLists and Optionals, as core/runtime tells them apart.
#pragma once

#include "core/ops/infer.h"

typedef enum gf_list_op {
  GF_ARRAY_CREATE,
  GF_ARRAY_WRITE,
  GF_ARRAY_READ,
  GF_ARRAY_GATHER,
  GF_ARRAY_SCATTER,
  GF_ARRAY_CONCAT,
  GF_ARRAY_SPLIT,
  GF_ARRAY_SIZE,
  GF_ARRAY_CLOSE,
  GF_LIST_EMPTY,
  GF_LIST_RESERVE,
  GF_LIST_FROM_TENSOR,
  GF_LIST_SCATTER,
  GF_LIST_SCATTER_V2,
  GF_LIST_SPLIT,
  GF_LIST_SET_ITEM,
  GF_LIST_PUSH_BACK,
  GF_LIST_POP_BACK,
  GF_LIST_SCATTER_INTO,
  GF_LIST_RESIZE,
  GF_LIST_GET_ITEM,
  GF_LIST_STACK,
  GF_LIST_GATHER,
  GF_LIST_CONCAT,
  GF_LIST_CONCAT_V2,
  GF_LIST_LENGTH,
  GF_LIST_ELEMENT_SHAPE,
  GF_OPTIONAL_NONE,
  GF_OPTIONAL_FROM_VALUE,
  GF_OPTIONAL_HAS_VALUE,
  GF_OPTIONAL_GET_VALUE,
  GF_LIST_OP_COUNT,
} gf_list_op;

// For a node whose role is GF_CONTROL_LIST. Both versions of a TensorArray op give the same.
gf_list_op gf_list_op_of(const gf_node *node);

// Reads an element_shape input as far as it is known: sizes that may be -1, or a lone -1.
gf_status gf_read_element_shape(const gf_fact *input, gf_shape *shape);
