#include "executors/cpu/generic/math/multiply.h"

#include "core/tensor/loops.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/threads/team.h"

enum { TILE_HEIGHT = 4, TILE_BYTES = 64, BLOCK_ROWS = 128, BLOCK_COLUMNS = 64, BLOCK_DEPTH = 256 };

// Strides are in elements.
typedef struct GF_NAMED_FIELDS block {
  const void *a, *b;
  void *out;
  int64_t rows, depth, columns;
  int64_t a_row, a_column, b_row, b_column, out_row;
} block;

#define GF_TEMPLATE "executors/cpu/generic/math/multiply_template.h"
#define GF_TEMPLATE_KINDS GF_ALL_KINDS
#include "executors/cpu/generic/each_type.h"

typedef struct GF_NAMED_FIELDS multiplication {
  const gf_context *context;
  const gf_tensor *a, *b, *product;
  block whole;
  gf_loop batches[GF_MAX_RANK];  // With the strides of a and b.
  int batch_rank;
  int64_t row_blocks, block_columns, column_blocks;
} multiplication;

static gf_status multiply_blocks(void *argument, int64_t begin, int64_t end,
                                 __attribute__((unused)) int thread) {
  static void (*const add_block[GF_DTYPE_COUNT])(const block *) = {GF_FOR_NUMBERS(add_block)};
  const multiplication *job = argument;
  const block *whole = &job->whole;
  const int64_t size = (int64_t)gf_dtype_size(job->product->dtype);
  for (int64_t task = begin; task < end; task++) {
    int64_t batch = task / job->column_blocks / job->row_blocks;
    int64_t row = task / job->column_blocks % job->row_blocks * BLOCK_ROWS;
    int64_t column = task % job->column_blocks * job->block_columns;
    gf_loop_position matrices;
    gf_loops_seek(job->batches, job->batch_rank, batch, &matrices);
    int64_t a = matrices.offsets[0] + row * whole->a_row;
    int64_t b = matrices.offsets[1] + column * whole->b_column;
    block part = *whole;
    part.rows = GF_MIN(BLOCK_ROWS, whole->rows - row);
    part.columns = GF_MIN(job->block_columns, whole->columns - column);
    part.out =
        (char *)job->product->data + ((batch * whole->rows + row) * whole->columns + column) * size;
    for (int64_t k = 0; k < whole->depth; k += BLOCK_DEPTH) {
      part.depth = GF_MIN(BLOCK_DEPTH, whole->depth - k);
      part.a = (const char *)job->a->data + (a + k * whole->a_column) * size;
      part.b = (const char *)job->b->data + (b + k * whole->b_row) * size;
      add_block[job->product->dtype](&part);
      GF_TRY(gf_poll_after(job->context, (part.rows + TILE_HEIGHT) * part.depth));
    }
  }
  return GF_OK;
}

gf_status gf_multiply(const gf_context *context, const gf_matmul_params *sizes, const gf_tensor *a,
                      const gf_tensor *b, const gf_tensor *product) {
  const int64_t rows = sizes->rows, depth = sizes->depth, columns = sizes->columns;
  GF_TRY(gf_fill_tensor(context, product, NULL));
  if (depth == 0 || gf_tensor_elements(product) == 0) {
    return GF_OK;
  }
  multiplication job = {.context = context,
                        .a = a,
                        .b = b,
                        .product = product,
                        .whole = {.rows = rows,
                                  .depth = depth,
                                  .columns = columns,
                                  .a_row = sizes->transpose_a ? 1 : depth,
                                  .a_column = sizes->transpose_a ? rows : 1,
                                  .b_row = sizes->transpose_b ? 1 : columns,
                                  .b_column = sizes->transpose_b ? depth : 1,
                                  .out_row = columns},
                        .row_blocks = gf_ceil_div(rows, BLOCK_ROWS)};
  gf_loops_broadcast(job.batches, &product->shape, 0, &a->shape);
  gf_loops_broadcast(job.batches, &product->shape, 1, &b->shape);
  job.batch_rank = product->shape.rank - 2;
  // A small result is cut into single panels, so that a deep product still has a task a thread.
  const bool is_small = gf_tensor_elements(product) < 4 * BLOCK_ROWS * BLOCK_COLUMNS;
  job.block_columns =
      is_small ? TILE_BYTES / (int64_t)gf_dtype_size(product->dtype) : BLOCK_COLUMNS;
  job.column_blocks = gf_ceil_div(columns, job.block_columns);
  int64_t batches = gf_tensor_elements(product) / (rows * columns);
  int64_t work = GF_MIN(rows, BLOCK_ROWS) * GF_MIN(columns, job.block_columns) * depth;
  return gf_parallel_try(context, batches * job.row_blocks * job.column_blocks,
                         gf_ceil_div(4 * GF_CHEAP_GRAIN, work), multiply_blocks, &job);
}
