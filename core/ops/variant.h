// A variant that holds a sparse or ragged tensor is, as it runs, a string of serialized tensors. So
// lists and the ops that only move data take it as they take strings, and whoever opens one checks
// it like any other input. (A variant that is a list or an Optional is an object of core/runtime.)
#pragma once

#include "core/tensor/dtype.h"

// The type of the elements that stand for a type.
static inline gf_dtype gf_held_as(gf_dtype dtype) {
  return dtype == GF_VARIANT ? GF_STRING : dtype;
}

// Whether a value may have that type where the graph declares the first.
static inline bool gf_is_held_as(gf_dtype declared, gf_dtype dtype) {
  return dtype == declared || dtype == gf_held_as(declared);
}
