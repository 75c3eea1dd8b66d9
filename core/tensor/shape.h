// Shapes, as plain values. The rank and any size may be unknown.
#pragma once

#include "core/base/bytes.h"
#include "core/base/status.h"

enum { GF_MAX_RANK = 12, GF_UNKNOWN = -1 };

typedef struct gf_shape {
  int rank;                   // Or GF_UNKNOWN.
  int64_t dims[GF_MAX_RANK];  // Each may be GF_UNKNOWN.
} gf_shape;

#define GF_UNKNOWN_SHAPE ((gf_shape){.rank = GF_UNKNOWN})
#define GF_SCALAR_SHAPE ((gf_shape){.rank = 0})
#define GF_SHAPE(...) \
  ((gf_shape){.rank = (int)GF_COUNT_OF(((int64_t[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

// A shape of that rank with every size unknown. Refuses a rank past GF_MAX_RANK.
gf_status gf_shape_of_rank(int64_t rank, gf_shape *shape);
gf_status gf_shape_append(gf_shape *shape, int64_t size);

bool gf_shape_is_known(const gf_shape *shape);
bool gf_shape_equal(const gf_shape *a, const gf_shape *b);

// The size of an axis, counted from the end if negative; GF_UNKNOWN if the rank is.
int64_t gf_shape_dim(const gf_shape *shape, int axis);

// The product of all sizes, or of axes [begin, end): GF_UNKNOWN unless known, and INT64_MAX
// on overflow.
int64_t gf_shape_elements(const gf_shape *shape);
int64_t gf_shape_product(const gf_shape *shape, int begin, int end);

// Row-major strides, in elements, of a known shape.
void gf_shape_strides(const gf_shape *shape, int64_t strides[GF_MAX_RANK]);

// Combines two views of one size or shape. False, and no change, if they contradict each other.
bool gf_dim_merge(int64_t *size, int64_t other);
bool gf_shape_merge(gf_shape *shape, const gf_shape *other);

// Keeps only what holds for both shapes.
void gf_shape_relax(gf_shape *shape, const gf_shape *other);

// NumPy's broadcasting. `result` may be one of the operands.
gf_status gf_shape_broadcast(const gf_shape *a, const gf_shape *b, gf_shape *result);

// Turns an axis in [-rank, rank) into one in [0, rank).
gf_status gf_normalize_axis(int64_t axis, int rank, int *normalized);

// "[1,?,3]", or "[...]" for an unknown rank. The text lasts to the end of the calling block.
#define GF_SHAPE_TEXT(shape) gf_shape_format((shape), (char[GF_SHAPE_TEXT_SIZE]){0})
enum { GF_SHAPE_TEXT_SIZE = GF_MAX_RANK * 21 + 3 };
const char *gf_shape_format(const gf_shape *shape, char text[GF_SHAPE_TEXT_SIZE]);
