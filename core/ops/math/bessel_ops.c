// The modified Bessel functions, of which Kaiser windows are made.
#include "core/ops/infer.h"
#include "core/ops/math/bessel.h"
#include "core/ops/op_table.h"

#define BESSEL(name, kind) \
  { name, "x:T", "y:T", "", gf_infer_unchanged, .types = GF_FLOAT_TYPES, .variant = (kind) }

static gf_op rows[] = {
    BESSEL("BesselI0", 0),
    BESSEL("BesselI1", GF_BESSEL_FIRST_ORDER),
    BESSEL("BesselI0e", GF_BESSEL_SCALED),
    BESSEL("BesselI1e", GF_BESSEL_FIRST_ORDER | GF_BESSEL_SCALED),
};

GF_OP_FAMILY(bessel, rows);
