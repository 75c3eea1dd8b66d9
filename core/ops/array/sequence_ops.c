// Evenly spaced numbers.
#include <inttypes.h>
#include <math.h>

#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

static gf_status require_single_values(const gf_inference *inference) {
  for (int i = 0; i < inference->input_count; i++) {
    const gf_shape *shape = &inference->inputs[i].shape;
    GF_REQUIRE(!gf_shape_is_known(shape) || gf_shape_elements(shape) == 1,
               "input %d has shape %s, but must be a scalar", i, GF_SHAPE_TEXT(shape));
  }
  return GF_OK;
}

static gf_status count_integers(int64_t start, int64_t limit, int64_t delta, int64_t *count) {
  GF_REQUIRE(delta != 0 && (delta > 0 ? start <= limit : start >= limit),
             "steps of %" PRId64 " do not lead from %" PRId64 " to %" PRId64, delta, start, limit);
  uint64_t distance = (uint64_t)GF_MAX(start, limit) - (uint64_t)GF_MIN(start, limit);
  uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
  uint64_t steps = distance / step + (distance % step != 0);
  *count = steps > INT64_MAX ? INT64_MAX : (int64_t)steps;
  return GF_OK;
}

// The count depends on the precision of the division: 0.3f / 0.1f is 3, but not in doubles.
static gf_status count_reals(gf_dtype dtype, double start, double limit, double delta,
                             int64_t *count) {
  double steps =
      dtype == GF_DOUBLE ? (limit - start) / delta : ((float)limit - (float)start) / (float)delta;
  GF_REQUIRE(delta != 0 && steps >= 0 && steps < 0x1p63, "steps of %g do not lead from %g to %g",
             delta, start, limit);
  *count = (int64_t)ceil(steps);
  return GF_OK;
}

static gf_status infer_range(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "Tidx", GF_REAL_TYPES & ~GF_TYPE(UINT64)));
  GF_TRY(require_single_values(inference));
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN);
  int64_t *count = &inference->outputs[0].shape.dims[0];
  const gf_tensor *start = gf_infer_value(inference, 0), *limit = gf_infer_value(inference, 1),
                  *delta = gf_infer_value(inference, 2);
  if (!start || !limit || !delta) {
    return GF_OK;
  }
  if (gf_dtype_in(start->dtype, GF_INTEGER_TYPES)) {
    return count_integers(gf_tensor_int(start, 0), gf_tensor_int(limit, 0), gf_tensor_int(delta, 0),
                          count);
  }
  return count_reals(start->dtype, gf_tensor_real(start, 0), gf_tensor_real(limit, 0),
                     gf_tensor_real(delta, 0), count);
}

static gf_status infer_lin_space(gf_inference *inference) {
  int64_t count;
  bool known;
  GF_TRY(require_single_values(inference));
  GF_TRY(gf_infer_int(inference, 2, &count, &known));
  GF_REQUIRE(!known || count > 0, "num is %" PRId64 ", but must be positive", count);
  inference->outputs[0].shape = GF_SHAPE(known ? count : GF_UNKNOWN);
  return GF_OK;
}

static gf_op ops[] = {
    {"Range", "start:Tidx limit:Tidx delta:Tidx", "output:Tidx", "Tidx=int32", infer_range,
     .value_inputs = 1 << 0 | 1 << 1 | 1 << 2},
    {"LinSpace", "start:T stop:T num:Tidx", "output:T", "Tidx=int32", infer_lin_space,
     .value_inputs = 1 << 2, .types = GF_FLOAT_TYPES},
};

GF_OP_FAMILY(sequence, ops);
