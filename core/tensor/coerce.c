#include "core/tensor/coerce.h"

#include <inttypes.h>
#include <math.h>

#include "core/tensor/convert.h"

enum { BLOCK = 512 };

static bool converts(gf_dtype from, gf_dtype to) {
  if (from == GF_DOUBLE || from == GF_INT64) {
    return gf_dtype_in(to, GF_REAL_TYPES | GF_TYPE(BOOL));
  }
  const gf_dtypes kinds[] = {GF_FLOAT_TYPES, GF_INTEGER_TYPES, GF_COMPLEX_TYPES};
  for (size_t i = 0; i < GF_COUNT_OF(kinds); i++) {
    if (gf_dtype_in(from, kinds[i])) {
      return gf_dtype_in(to, kinds[i]);
    }
  }
  return false;
}

// The first element of a block that the conversion did more than round, or -1. Both types are real.
static int first_misfit(gf_dtype from_type, const void *from, gf_dtype to_type, const void *to,
                        int count) {
  double before[BLOCK], after[BLOCK];
  gf_convert(GF_DOUBLE, before, from_type, from, count);
  gf_convert(GF_DOUBLE, after, to_type, to, count);
  // Integers that wrap move by far more than a double loses of them.
  bool rounds = gf_dtype_in(to_type, GF_FLOAT_TYPES);
  for (int i = 0; i < count; i++) {
    if (rounds ? isinf(after[i]) && !isinf(before[i]) : after[i] != before[i]) {
      return i;
    }
  }
  return -1;
}

static gf_tensor real_parts(const gf_tensor *tensor) {
  bool is_complex = gf_dtype_in(tensor->dtype, GF_COMPLEX_TYPES);
  gf_dtype part = tensor->dtype == GF_COMPLEX64 ? GF_FLOAT : GF_DOUBLE;
  return (gf_tensor){.dtype = is_complex ? part : tensor->dtype,
                     .shape = GF_SHAPE(gf_tensor_elements(tensor) << is_complex),
                     .data = tensor->data};
}

static gf_status convert_checked(const gf_context *context, gf_tensor from, gf_tensor to) {
  int64_t total = gf_tensor_elements(&from);
  for (int64_t done = 0; done < total; done += BLOCK) {
    int count = (int)GF_MIN(BLOCK, total - done);
    const char *source = (const char *)from.data + done * gf_dtype_size(from.dtype);
    char *target = (char *)to.data + done * gf_dtype_size(to.dtype);
    gf_convert(to.dtype, target, from.dtype, source, count);
    int misfit = first_misfit(from.dtype, source, to.dtype, target, count);
    GF_REQUIRE(misfit < 0, "element %" PRId64 ": %.17g does not fit %s", done + misfit,
               gf_tensor_real(&from, done + misfit), gf_dtype_protocol_name(to.dtype));
    GF_TRY(gf_context_poll_every(context, done / BLOCK));
  }
  return GF_OK;
}

gf_status gf_tensor_coerce(const gf_context *context, gf_dtype wanted, gf_tensor *tensor) {
  if (wanted == GF_UNKNOWN_TYPE) {
    return GF_OK;
  }
  gf_dtype from = gf_dtype_storage(tensor->dtype), to = gf_dtype_storage(wanted);
  if (from == to) {
    tensor->dtype = wanted;
    return GF_OK;
  }
  GF_REQUIRE(converts(from, to), "the data is %s (%s), but %s (%s) is needed",
             gf_dtype_protocol_name(tensor->dtype), gf_dtype_name(tensor->dtype),
             gf_dtype_protocol_name(wanted), gf_dtype_name(wanted));
  GF_AUTO_TENSOR(result);
  GF_TRY(gf_tensor_create(context->budget, wanted, &tensor->shape, &result));
  GF_TRY(convert_checked(context, real_parts(tensor), real_parts(&result)));
  gf_tensor_release(tensor);
  *tensor = gf_tensor_retain(&result);
  return GF_OK;
}

gf_status gf_shape_fit_count(gf_shape *shape, int64_t count) {
  gf_shape fitted = shape->rank == GF_UNKNOWN ? GF_SHAPE(count) : *shape;
  for (int axis = 0; axis < fitted.rank; axis++) {
    if (fitted.dims[axis] < 0) {
      fitted.dims[axis] = 1;
      int64_t others = gf_shape_elements(&fitted);
      GF_REQUIRE(others != GF_UNKNOWN, "the data cannot settle more than one unknown size in %s",
                 GF_SHAPE_TEXT(shape));
      fitted.dims[axis] = others ? count / others : 0;
    }
  }
  GF_REQUIRE(gf_shape_elements(&fitted) == count,
             "the data has %" PRId64 " elements, which do not make shape %s", count,
             GF_SHAPE_TEXT(shape));
  *shape = fitted;
  return GF_OK;
}
