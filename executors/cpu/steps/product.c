#include "executors/cpu/steps/product.h"

#include "executors/cpu/steps/gemm_model.h"

enum { BLOCK_ROWS = 120, THIN_COLUMNS = 2048 };

// With so few rows for each B, packing it does not pay.
static bool is_thin(const gf_product *product) {
  return product->rows.size <= 2;
}

static gf_product_axis batch_offsets(const gf_product *product, int64_t batch) {
  gf_loop_position at;
  gf_loops_seek(product->batches, product->batch_rank, batch, &at);
  return (gf_product_axis){.a = at.offsets[0], .b = at.offsets[1], .c = at.offsets[2]};
}

// Multiplies pixels [pixel, end), all of one batch, by some columns of B.
static void multiply(const gf_step *step, const gf_tile *tile, int64_t pixel, int64_t end,
                     int64_t column, int64_t columns) {
  const gf_product *product = step->state;
  const gf_product_axis at = batch_offsets(product, pixel / product->rows.size);
  const bool plain_a = step->inputs[0].access == GF_ACCESS_SAME;
  const bool plain_c = step->outputs[0].access == GF_ACCESS_SAME;
  const gf_pack_job b = {.from = tile->inputs[1].data + at.b + column * product->columns.b,
                         .row_stride = product->terms.b,
                         .column_stride = product->columns.b,
                         .scale = step->epilogue.scale ? step->epilogue.scale + column : NULL,
                         .to = tile->scratch,
                         .depth = product->terms.size,
                         .columns = columns,
                         .panel_columns = product->panel_columns,
                         .end_row = product->terms.size};
  if (!is_thin(product)) {
    tile->simd->pack(&b);
  }
  gf_gemm_job job = {.columns = columns,
                     .segments = 1,
                     .depth = product->terms.size,
                     .a_stride = plain_a ? tile->inputs[0].stride : (size_t)product->rows.a,
                     .b = tile->scratch,
                     .panel_columns = product->panel_columns,
                     .c_stride = plain_c ? tile->output.stride : (size_t)product->rows.c};
  for (; pixel < end; pixel += (int64_t)job.rows) {
    const int64_t row = pixel % product->rows.size;
    job.rows =
        is_thin(product) ? 1 : gf_ceil_div(end - pixel, gf_ceil_div(end - pixel, BLOCK_ROWS));
    job.a = plain_a ? gf_matrix_at(&tile->inputs[0], pixel, 0)
                    : tile->inputs[0].data + at.a + row * product->rows.a;
    job.c = plain_c ? gf_matrix_at(&tile->output, pixel, column)
                    : tile->output.data + at.c + row * product->rows.c + column;
    job.epilogue = gf_tile_epilogue(step, tile, pixel, column);
    if (is_thin(product)) {
      tile->simd->thin_product(&(gf_thin_job){.columns = columns,
                                              .depth = b.depth,
                                              .a = job.a,
                                              .b = b.from,
                                              .row_stride = b.row_stride,
                                              .column_stride = b.column_stride,
                                              .scale = b.scale,
                                              .c = job.c,
                                              .scratch = tile->scratch,
                                              .epilogue = job.epilogue});
    } else {
      tile->simd->gemm(&job);
    }
  }
}

static void compute_product(const gf_step *step, const gf_tile *tile) {
  const gf_product *product = step->state;
  const gf_rect *rect = &tile->rect;
  for (int64_t pixel = rect->pixel, end; pixel < rect->end_pixel; pixel = end) {
    end = GF_MIN(rect->end_pixel, (pixel / product->rows.size + 1) * product->rows.size);
    for (int64_t column = rect->channel; column < rect->end_channel;
         column += product->block_columns) {
      multiply(step, tile, pixel, end, column,
               GF_MIN(product->block_columns, rect->end_channel - column));
    }
  }
}

static double product_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                             int64_t channels) {
  const gf_product *product = step->state;
  if (is_thin(product)) {
    const double lanes = (double)machine->simd->lanes, depth = (double)product->terms.size;
    return (double)pixels *
           (60 + (product->columns.b == 1 ? depth * (4 + 2 * (double)channels / lanes)
                                          : (double)channels * (4 + 2 * depth / lanes)));
  }
  const int64_t batches = gf_ceil_div(pixels, product->rows.size);
  const double packing = (double)(product->terms.size * channels) *
                         (product->columns.b == 1 ? 3 / (double)machine->simd->lanes : 0.7);
  return (double)batches * (100 + packing +
                            gf_gemm_cycles(machine, gf_ceil_div(pixels, batches), channels,
                                           product->terms.size, product->panel_columns));
}

static gf_status prepare_product(gf_step *step, const gf_preparation *preparation) {
  gf_product *product = step->state;
  const int64_t depth = product->terms.size;
  const int64_t panel = gf_gemm_panel_columns(preparation->machine->simd, product->columns.size);
  const int64_t panels = (int64_t)(preparation->machine->level2 / 2 / sizeof(float)) /
                         (GF_MIN(depth, GF_GEMM_BLOCK_DEPTH) * panel);
  product->panel_columns = panel;
  product->block_columns =
      GF_MIN(GF_MAX(panels, 1), gf_ceil_div(product->columns.size, panel)) * panel;
  step->channel_granule = panel;
  step->scratch_bytes = (size_t)(depth * product->block_columns) * sizeof(float);
  if (is_thin(product)) {
    product->block_columns = THIN_COLUMNS;
    step->scratch_bytes = THIN_COLUMNS * sizeof(float);
  }
  step->macs = gf_saturating_mul(step->outputs[0].pixels * step->outputs[0].channels, depth);
  return GF_OK;
}

const gf_step_type gf_product_step = {
    .name = "product",
    .folds = GF_FOLDS_SCALE | GF_FOLDS_BIAS | GF_FOLDS_RESIDUAL | GF_FOLDS_ACTIVATION,
    .prepare = prepare_product,
    .cycles = product_cycles,
    .compute = compute_product,
};
