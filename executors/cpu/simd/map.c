// Elementwise functions over a block of rows.
#if !defined(__clang__)  // Interleave the independent chains of operations in a loop's body.
#pragma GCC optimize("schedule-insns", "fp-contract=off")
#endif

#include "executors/cpu/simd/variant.h"
#include "executors/cpu/simd/vector_math.h"

// Vectors in flight at once: one long chain of operations would leave the processor idle.
enum { TOGETHER = 4 };

typedef struct GF_NAMED_FIELDS parameters {
  gf_vec alpha, beta, low, high;
} parameters;

GF_INLINE gf_vec keeping_nan(gf_vec x, gf_vec otherwise) {
  return gf_select(x != x, x, otherwise);  // NOLINT(misc-redundant-expression)
}

// To the nearest bf16, ties to even, in the high half; the low half is not cleared.
GF_INLINE gf_uvec round_to_bf16(gf_vec x) {
  const gf_uvec bits = (gf_uvec)x;
  return (gf_uvec)keeping_nan(x, (gf_vec)(bits + 0x7fff + (bits >> 16 & 1)));
}

GF_INLINE gf_vec unary(gf_map_op op, const parameters *p, gf_vec x) {
  switch (op) {
    case GF_MAP_CLAMP:
      return gf_clamp(x, p->low, p->high);
    case GF_MAP_LEAKY:
      return gf_select(x > 0.0F, x, x * p->alpha);
    case GF_MAP_ELU:
      return gf_select(x < 0.0F, p->alpha * gf_expm1_negative(gf_min(gf_splat(0), x)), p->beta * x);
    case GF_MAP_HARD_SIGMOID:
      return gf_clamp(gf_fma(x, p->alpha, p->beta), p->low, p->high);
    case GF_MAP_HARD_SWISH:
      return x * gf_clamp(gf_fma(x, p->alpha, p->beta), p->low, p->high);
    case GF_MAP_SIGMOID:
      return gf_logistic(gf_splat(1), x * -GF_LOG2_E);
    case GF_MAP_SWISH:
      return gf_logistic(x, x * (p->alpha * -GF_LOG2_E));
    case GF_MAP_TANH:
      return gf_tanh(x);
    case GF_MAP_GELU:
      return gf_gelu(x);
    case GF_MAP_GELU_TANH:
      return gf_gelu_tanh(x);
    case GF_MAP_MISH:
      return gf_mish(x);
    case GF_MAP_SOFTPLUS:
      return gf_softplus(x);
    case GF_MAP_EXP:
      return gf_exp(x);
    case GF_MAP_ERF:
      return gf_erf(x);
    case GF_MAP_SQRT:
      return gf_sqrt(x);
    case GF_MAP_RSQRT:
      return 1.0F / gf_sqrt(x);
    case GF_MAP_RECIPROCAL:
      return 1.0F / x;
    case GF_MAP_SQUARE:
      return x * x;
    case GF_MAP_NEGATE:
      return -x;
    case GF_MAP_ROUND_BF16:
      return (gf_vec)(round_to_bf16(x) & 0xffff0000);
    case GF_MAP_ABS:
      return gf_abs(x);
    default:
      return x;
  }
}

GF_INLINE gf_vec binary(gf_map_op op, gf_vec x, gf_vec y) {
  switch (op) {
    case GF_MAP_ADD:
      return x + y;
    case GF_MAP_SUBTRACT:
      return x - y;
    case GF_MAP_SUBTRACT_FROM:
      return y - x;
    case GF_MAP_MULTIPLY:
      return x * y;
    case GF_MAP_DIVIDE:
      return x / y;
    case GF_MAP_DIVIDE_INTO:
      return y / x;
    case GF_MAP_MAXIMUM:
      return keeping_nan(x, gf_max(x, y));
    case GF_MAP_MINIMUM:
      return keeping_nan(x, gf_min(x, y));
    case GF_MAP_PAIR_BF16:
      return (gf_vec)(round_to_bf16(x) >> 16 | (round_to_bf16(y) & 0xffff0000));
    case GF_MAP_SQUARED_DIFFERENCE:
      return (x - y) * (x - y);
    default:
      return gf_select(x > 0.0F, x, x * y);
  }
}

typedef struct GF_NAMED_FIELDS row {
  const float *x, *y, *z;
  gf_vec splat;
} row;

GF_INLINE gf_vec evaluate(gf_map_op op, bool splat, const parameters *p, const row *in,
                          size_t column, size_t count) {
  if (op == GF_MAP_COPY && splat) {
    return in->splat;
  }
  gf_vec x = gf_load_upto(in->x + column, count);
  if (op < GF_MAP_ADD) {
    return unary(op, p, x);
  }
  gf_vec y = splat ? in->splat : gf_load_upto(in->y + column, count);
  if (op < GF_MAP_AFFINE) {
    return binary(op, x, y);
  }
  return gf_clamp(gf_fma(x, y, gf_load_upto(in->z + column, count)), p->low, p->high);
}

GF_INLINE void map_rows(gf_map_op op, bool splat, const gf_map_job *shared) {
  const gf_map_job job = *shared;
  const parameters p = {.alpha = gf_splat(job.function.alpha),
                        .beta = gf_splat(job.function.beta),
                        .low = gf_splat(job.function.low),
                        .high = gf_splat(job.function.high)};
  const size_t tail = job.columns % GF_LANES;
  const size_t whole = job.columns - tail;
  for (size_t r = 0; r < job.rows; r++) {
    row in = {.x = job.x.data + r * job.x.stride};
    if (op >= GF_MAP_ADD) {
      in.y = job.y.data + r * job.y.stride;
    }
    if (op == GF_MAP_AFFINE) {
      in.z = job.z.data + r * job.z.stride;
    }
    if (splat) {
      in.splat = gf_splat(op == GF_MAP_COPY ? *in.x : *in.y);
    }
    float *out = job.out + r * job.out_stride;
    size_t c = 0;
    for (; c + TOGETHER * GF_LANES <= whole; c += TOGETHER * GF_LANES) {
      gf_vec results[TOGETHER];
      GF_UNROLL
      for (int i = 0; i < TOGETHER; i++) {
        results[i] = evaluate(op, splat, &p, &in, c + i * GF_LANES, GF_LANES);
      }
      GF_UNROLL
      for (int i = 0; i < TOGETHER; i++) {
        gf_store(out + c + i * GF_LANES, results[i]);
      }
    }
    for (; c < whole; c += GF_LANES) {
      gf_store(out + c, evaluate(op, splat, &p, &in, c, GF_LANES));
    }
    if (tail) {
      gf_store_part(out + whole, evaluate(op, splat, &p, &in, whole, tail), tail);
    }
  }
}

// clang-format off
#define PLAIN_OPS(X) \
  X(CLAMP) X(LEAKY) X(ELU) X(HARD_SIGMOID) X(HARD_SWISH) X(SIGMOID) X(SWISH) X(TANH) X(GELU) \
  X(GELU_TANH) X(SOFTPLUS) X(EXP) X(ERF) X(SQRT) X(RSQRT) X(RECIPROCAL) X(SQUARE) X(NEGATE) \
  X(MISH) X(ABS) X(ROUND_BF16) X(PAIR_BF16) X(AFFINE)
#define SPLAT_OPS(X) \
  X(COPY) X(ADD) X(SUBTRACT) X(SUBTRACT_FROM) X(MULTIPLY) X(DIVIDE) X(DIVIDE_INTO) X(MAXIMUM) \
  X(MINIMUM) X(SQUARED_DIFFERENCE) X(PRELU)
#define DEFINE_PLAIN(OP) static void plain_##OP(const gf_map_job *job) { map_rows(GF_MAP_##OP, false, job); }
#define DEFINE_SPLAT(OP) static void splat_##OP(const gf_map_job *job) { map_rows(GF_MAP_##OP, true, job); }
#define LIST_PLAIN(OP) [GF_MAP_##OP][0] = plain_##OP,
#define LIST_SPLAT(OP) [GF_MAP_##OP][1] = splat_##OP,
PLAIN_OPS(DEFINE_PLAIN) SPLAT_OPS(DEFINE_PLAIN) SPLAT_OPS(DEFINE_SPLAT)
static void (*const variants[][2])(const gf_map_job *) = {
    PLAIN_OPS(LIST_PLAIN) SPLAT_OPS(LIST_PLAIN) SPLAT_OPS(LIST_SPLAT)};
// clang-format on

static bool is_one_run(const gf_map_operand *operand, size_t columns) {
  return !operand->data || operand->stride == (operand->splat ? 0 : columns);
}

void GF_MICROKERNEL(map)(const gf_map_job *job) {
  gf_map_job flat;
  if (job->out_stride == job->columns && is_one_run(&job->x, job->columns) &&
      is_one_run(&job->y, job->columns) && is_one_run(&job->z, job->columns)) {
    flat = *job;
    flat.columns *= flat.rows;
    flat.rows = gf_least(flat.rows, 1);
    job = &flat;
  }
  if (job->function.op == GF_MAP_COPY && job->columns == 1) {
    gf_copy_column(job->out, job->out_stride, job->x.data, job->x.stride, job->rows);
    return;
  }
  variants[job->function.op][job->x.splat || job->y.splat](job);
}
