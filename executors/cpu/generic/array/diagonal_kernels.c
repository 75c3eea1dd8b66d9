// Kernels on the diagonals and bands of matrices.
#include <inttypes.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// Copies the band into whichever of the two tensors is the output.
static gf_status move_diagonals(const gf_kernel_call *call, const gf_tensor *matrices,
                                const gf_tensor *diagonals) {
  const gf_diagonal_params *band = call->params;
  int64_t count = band->upper - band->lower + 1;
  for (int64_t slot = 0; slot < count; slot++) {
    int64_t number = band->upper - slot, row = GF_MAX(-number, 0), column = GF_MAX(number, 0);
    int64_t length = GF_MIN(band->rows - row, band->columns - column);
    bool right_aligned =
        (number < 0 || band->upper_right_aligned) && (number > 0 || band->lower_right_aligned);
    gf_move move = gf_move_between(matrices, diagonals);
    move.to_offset = row * band->columns + column;
    move.from_offset = slot * band->length + (right_aligned ? band->length - length : 0);
    gf_move_along(&move, band->batch, band->rows * band->columns, count * band->length);
    gf_move_along(&move, length, band->columns + 1, 1);
    if (diagonals == call->outputs) {
      gf_move_turn_round(&move);
    }
    GF_TRY(gf_move_run(call->context, &move));
  }
  return GF_OK;
}

// The padding value is the last of several inputs.
static gf_status fill_with_padding(const gf_kernel_call *call) {
  return gf_fill_tensor(call->context, call->outputs,
                        call->input_count > 1 ? &call->inputs[call->input_count - 1] : NULL);
}

static gf_status make_matrices(const gf_kernel_call *call) {
  GF_TRY(fill_with_padding(call));
  return move_diagonals(call, call->outputs, call->inputs);
}

static gf_status take_diagonals(const gf_kernel_call *call) {
  GF_TRY(fill_with_padding(call));
  return move_diagonals(call, call->inputs, call->outputs);
}

static gf_status set_diagonals(const gf_kernel_call *call) {
  GF_TRY(gf_move_all(call->context, call->outputs, call->inputs));
  return move_diagonals(call, call->outputs, &call->inputs[1]);
}

typedef struct GF_NAMED_FIELDS band_copy {
  char *to;
  const char *from;
  int64_t rows, columns, width;
  const gf_context *context;
  int64_t reach[2];  // Diagonals kept below the main one, and above.
} band_copy;

static gf_status copy_band_rows(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const band_copy *band = argument;
  int64_t bytes = band->columns * band->width;
  GF_TRY(gf_set_polled(band->context, band->to + begin * bytes, 0, (end - begin) * bytes));
  for (int64_t i = begin, row = begin % band->rows; i < end; i++) {
    int64_t first = GF_MAX(row - band->reach[0], 0);
    int64_t stop = GF_MIN(row + band->reach[1] + 1, band->columns);
    if (first < stop) {
      int64_t offset = i * bytes + first * band->width;
      GF_TRY(gf_copy_polled(band->context, band->to + offset, band->from + offset,
                            (stop - first) * band->width));
    }
    row = row + 1 < band->rows ? row + 1 : 0;
  }
  return GF_OK;
}

static gf_status band_part(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  band_copy band = {.to = call->outputs->data,
                    .from = call->inputs->data,
                    .rows = gf_shape_dim(shape, -2),
                    .columns = gf_shape_dim(shape, -1),
                    .width = (int64_t)gf_dtype_size(call->inputs->dtype),
                    .context = call->context};
  for (int i = 0; i < 2; i++) {
    int64_t reach = gf_tensor_int(&call->inputs[1 + i], 0), most = gf_shape_dim(shape, i - 2);
    GF_REQUIRE(reach <= most, "a band of %" PRId64 " diagonals is wider than matrices of shape %s",
               reach, GF_SHAPE_TEXT(shape));
    band.reach[i] = reach < 0 ? most : reach;
  }
  return gf_parallel_try(call->context, gf_shape_elements(shape) / band.columns,
                         gf_grain_for(band.columns), copy_band_rows, &band);
}

static const gf_kernel rows[] = {
    {"Diag", make_matrices},
    {"MatrixDiag", make_matrices},
    {"MatrixDiagV2", make_matrices},
    {"MatrixDiagV3", make_matrices},
    {"DiagPart", take_diagonals},
    {"MatrixDiagPart", take_diagonals},
    {"MatrixDiagPartV2", take_diagonals},
    {"MatrixDiagPartV3", take_diagonals},
    {"MatrixSetDiag", set_diagonals},
    {"MatrixSetDiagV2", set_diagonals},
    {"MatrixSetDiagV3", set_diagonals},
    {"MatrixBandPart", band_part},
};

GF_KERNEL_FAMILY(diagonal, rows);
