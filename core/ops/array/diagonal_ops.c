// Ops on the diagonals and bands of matrices.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

static gf_status set_square(gf_inference *inference, const gf_shape *diagonal) {
  GF_PARAMS(gf_diagonal_params, params, inference);
  int64_t size = gf_shape_elements(diagonal);
  *params = (gf_diagonal_params){.batch = 1, .rows = size, .columns = size, .length = size};
  return GF_OK;
}

static gf_status infer_diag(gf_inference *inference) {
  const gf_shape *diagonal = &inference->inputs[0].shape;
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  GF_TRY(gf_infer_unchanged(inference));
  GF_TRY(gf_shape_extend(&inference->outputs[0].shape, diagonal, 0, diagonal->rank));
  return set_square(inference, diagonal);
}

static gf_status infer_diag_part(gf_inference *inference) {
  const gf_shape *input = &inference->inputs[0].shape;
  if (input->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  GF_REQUIRE(input->rank > 0 && input->rank % 2 == 0, "shape %s has no even, positive rank",
             GF_SHAPE_TEXT(input));
  gf_shape *diagonal = &inference->outputs[0].shape, second = GF_SCALAR_SHAPE;
  *diagonal = *input;
  diagonal->rank /= 2;
  GF_TRY(gf_shape_extend(&second, input, diagonal->rank, input->rank));
  GF_TRY(gf_shape_unify(diagonal, &second, "the halves of the shape"));
  return set_square(inference, diagonal);
}

// Reads attribute align, and k if the op has that input.
static gf_status read_band(const gf_inference *inference, int input, gf_diagonal_params *params,
                           bool *known) {
  int align = 0;
  if (gf_node_attr(inference->node, "align")) {
    GF_TRY(gf_attr_choice(inference->node, "align", "LEFT_LEFT LEFT_RIGHT RIGHT_LEFT RIGHT_RIGHT",
                          &align));
  }
  params->upper_right_aligned = align / 2;
  params->lower_right_aligned = align % 2;
  gf_ints k = {.count = 1, .items = (int64_t[]){0}, .known = true};
  if (input < inference->input_count) {
    GF_TRY(gf_infer_rank_between(inference, input, 0, 1));
    GF_TRY(gf_infer_ints(inference, input, &k));
  }
  *known = k.known;
  if (k.known) {
    GF_REQUIRE(k.count == 1 || k.count == 2, "k must have one element or two");
    params->lower = k.items[0];
    params->upper = k.items[k.count - 1];
    GF_REQUIRE(params->lower <= params->upper, "k runs backwards, from %" PRId64 " to %" PRId64,
               params->lower, params->upper);
  }
  return GF_OK;
}

// The shape of the band's diagonals in matrices of that shape, whose rank is known.
static gf_status resolve_band(const gf_shape *matrices, gf_diagonal_params *params,
                              gf_shape *diagonals) {
  params->batch = gf_shape_product(matrices, 0, matrices->rank - 2);
  int64_t rows = params->rows = gf_shape_dim(matrices, -2);
  int64_t columns = params->columns = gf_shape_dim(matrices, -1);
  params->length = GF_UNKNOWN;
  if (rows >= 0 && columns >= 0) {
    int64_t length = GF_MIN(rows + GF_MIN(params->upper, 0), columns - GF_MAX(params->lower, 0));
    params->length = GF_MAX(length, 0);
  }
  *diagonals = *matrices;
  diagonals->rank -= 2;
  if (params->lower < params->upper) {
    GF_TRY(gf_shape_append(diagonals, params->upper - params->lower + 1));
  }
  return gf_shape_append(diagonals, params->length);
}

// The shape of the band's diagonals in input 0, as far as it is known.
static gf_status infer_diagonals(gf_inference *inference, int k_input, gf_shape *diagonals) {
  GF_PARAMS(gf_diagonal_params, params, inference);
  const gf_shape *matrices = &inference->inputs[0].shape;
  bool known;
  GF_TRY(gf_infer_rank_between(inference, 0, 2, GF_MAX_RANK));
  GF_TRY(read_band(inference, k_input, params, &known));
  int64_t rows = gf_shape_dim(matrices, -2), columns = gf_shape_dim(matrices, -1);
  GF_REQUIRE((rows < 0 || -params->lower < GF_MAX(rows, 1)) &&
                 (columns < 0 || params->upper < GF_MAX(columns, 1)),
             "diagonals %" PRId64 " to %" PRId64 " are not all inside matrices of shape %s",
             params->lower, params->upper, GF_SHAPE_TEXT(matrices));
  *diagonals = GF_UNKNOWN_SHAPE;
  return known && matrices->rank >= 0 ? resolve_band(matrices, params, diagonals) : GF_OK;
}

static gf_status infer_matrix_diag_part(gf_inference *inference) {
  if (inference->input_count > 2) {
    GF_TRY(gf_infer_single(inference, 2));
  }
  return infer_diagonals(inference, 1, &inference->outputs[0].shape);
}

#define DIAGONALS "the needed and the given shape of the diagonals"

static gf_status infer_matrix_set_diag(gf_inference *inference) {
  gf_shape diagonals;
  GF_TRY(infer_diagonals(inference, 2, &diagonals));
  GF_TRY(gf_shape_unify(&diagonals, &inference->inputs[1].shape, DIAGONALS));
  return gf_infer_unchanged(inference);
}

// A size of -1 is the least that holds the diagonals; if both are, the matrices are square.
static gf_status choose_matrix_size(const gf_inference *inference, const gf_diagonal_params *params,
                                    int64_t sizes[2]) {
  int64_t length = gf_shape_dim(&inference->inputs[0].shape, -1), asked[] = {-1, -1};
  int64_t least[] = {gf_dim_add(length, GF_MAX(-params->upper, 0)),
                     gf_dim_add(length, GF_MAX(params->lower, 0))};
  bool known[] = {true, true};
  for (int i = 0; inference->input_count > 1 && i < 2; i++) {
    GF_TRY(gf_infer_int(inference, 2 + i, &asked[i], &known[i]));
    GF_REQUIRE(!known[i] || asked[i] == -1 || asked[i] >= least[i],
               "a side of %" PRId64 " is too short for the diagonals", asked[i]);
  }
  for (int i = 0; i < 2; i++) {
    int64_t chosen = asked[1 - i] == -1 ? GF_MAX(least[0], least[1]) : least[i];
    sizes[i] = asked[i] >= 0 ? asked[i] : known[0] && known[1] ? chosen : GF_UNKNOWN;
  }
  return GF_OK;
}

static gf_status infer_matrix_diag(gf_inference *inference) {
  GF_PARAMS(gf_diagonal_params, params, inference);
  const gf_shape *given = &inference->inputs[0].shape;
  bool known;
  GF_TRY(read_band(inference, 1, params, &known));
  if (inference->input_count > 1) {
    GF_TRY(gf_infer_single(inference, 4));
  }
  if (!known || given->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  int own_axes = params->lower < params->upper ? 2 : 1;
  GF_TRY(gf_infer_rank_between(inference, 0, own_axes, GF_MAX_RANK));
  gf_shape *matrices = &inference->outputs[0].shape, sizes = {2}, diagonals;
  GF_TRY(choose_matrix_size(inference, params, sizes.dims));
  *matrices = *given;
  matrices->rank -= own_axes;
  GF_TRY(gf_shape_extend(matrices, &sizes, 0, 2));
  GF_TRY(resolve_band(matrices, params, &diagonals));
  return gf_shape_unify(&diagonals, given, DIAGONALS);
}

static gf_status infer_band_part(gf_inference *inference) {
  GF_TRY(gf_infer_rank_between(inference, 0, 2, GF_MAX_RANK));
  GF_TRY(gf_infer_single(inference, 1));
  GF_TRY(gf_infer_single(inference, 2));
  return gf_infer_unchanged(inference);
}

#define ALIGN "align='RIGHT_LEFT'"
#define DIAG_INPUTS "diagonal:T k:int32 num_rows:int32 num_cols:int32 padding_value:T"
#define DIAG_VALUES (1 << 1 | 1 << 2 | 1 << 3)
#define SET_INPUTS "input:T diagonal:T k:int32"
#define PART_INPUTS "input:T k:int32 padding_value:T"

static gf_op rows[] = {
    {"Diag", "diagonal:T", "output:T", "", infer_diag, 0, 0, GF_PLAIN_TYPES},
    {"DiagPart", "input:T", "diagonal:T", "", infer_diag_part, 0, 0, GF_PLAIN_TYPES},
    {"MatrixDiag", "diagonal:T", "output:T", "", infer_matrix_diag},
    {"MatrixDiagV2", DIAG_INPUTS, "output:T", "", infer_matrix_diag, 0, DIAG_VALUES},
    {"MatrixDiagV3", DIAG_INPUTS, "output:T", ALIGN, infer_matrix_diag, 0, DIAG_VALUES},
    {"MatrixSetDiag", "input:T diagonal:T", "output:T", "", infer_matrix_set_diag},
    {"MatrixSetDiagV2", SET_INPUTS, "output:T", "", infer_matrix_set_diag, 0, 1 << 2},
    {"MatrixSetDiagV3", SET_INPUTS, "output:T", ALIGN, infer_matrix_set_diag, 0, 1 << 2},
    {"MatrixDiagPart", "input:T", "diagonal:T", "", infer_matrix_diag_part},
    {"MatrixDiagPartV2", PART_INPUTS, "diagonal:T", "", infer_matrix_diag_part, 0, 1 << 1},
    {"MatrixDiagPartV3", PART_INPUTS, "diagonal:T", ALIGN, infer_matrix_diag_part, 0, 1 << 1},
    {"MatrixBandPart", "input:T num_lower:Tindex num_upper:Tindex", "band:T", "Tindex=int64",
     infer_band_part},
};

GF_OP_FAMILY(diagonal, rows);
