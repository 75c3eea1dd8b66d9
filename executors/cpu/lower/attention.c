// Attention, however it is spelt: a product, masks, a softmax and another product, with any scalar
// factors, reshapes and transposes around them.
#include "executors/cpu/steps/attention.h"

#include <math.h>

#include "core/ops/array/array_params.h"
#include "executors/cpu/lower/products.h"
#include "executors/cpu/lower/rules.h"

// What has been recognised so far. The masks are listed as they are met, the last one first.
typedef struct GF_NAMED_FIELDS found {
  gf_attention attention;
  gf_edge edges[GF_FIRST_MASK + GF_MAX_MASKS];
  int masks;
  int64_t matrices;  // Heads, over all sequences.
  double scale;
} found;

// No run could end on more, and below it no product of sizes overflows.
static const int64_t most_scores = (int64_t)1 << 44;

// ---- Layouts ----

// A tensor's elements in order, as they lie in the dense tensor `edge`.
typedef struct GF_NAMED_FIELDS strided {
  gf_edge edge;
  const gf_shape *shape;
  gf_nest loops;
} strided;

// Adds an inner loop, or widens the last one. False if there are too many.
static bool add_loop(gf_nest *loops, int64_t size, int64_t stride) {
  if (size == 1) {
    return true;
  }
  if (loops->count > 0 && loops->items[loops->count - 1].strides[0] == size * stride) {
    size *= loops->items[--loops->count].size;
  }
  if (loops->count == GF_DEEPEST_NEST) {
    return false;
  }
  loops->items[loops->count++] = (gf_loop){.size = size, .strides = {stride}};
  return true;
}

// Adds the loops of one axis. False if a reshape has cut across them.
static bool add_axis(gf_nest *loops, const strided *tensor, int axis) {
  const int64_t low = gf_shape_product(tensor->shape, axis + 1, tensor->shape->rank);
  const int64_t high = low * tensor->shape->dims[axis];
  int64_t outer = gf_shape_elements(tensor->shape);
  for (int i = 0; i < tensor->loops.count; i++) {
    const gf_loop *loop = &tensor->loops.items[i];
    const int64_t inner = outer / loop->size;
    const int64_t from = GF_MAX(low, inner);
    const int64_t to = GF_MIN(high, outer);
    if (from < to && (from % inner || to % from || outer % to ||
                      !add_loop(loops, to / from, from / inner * loop->strides[0]))) {
      return false;
    }
    outer = inner;
  }
  return true;
}

static int axis_of(const gf_einsum_term *term, int label) {
  for (int axis = 0; axis < term->rank; axis++) {
    if (term->labels[axis] == label) {
      return axis;
    }
  }
  return -1;
}

// Which labels are the heads, the rows and the columns of a tensor's matrices.
typedef struct GF_NAMED_FIELDS roles {
  const gf_einsum_params *labels;
  const gf_einsum_term *scores;  // All but its last two axes are the heads.
  int row, column;
} roles;

static bool add_label(gf_nest *loops, const strided *tensor, const gf_einsum_term *term,
                      const roles *wanted, int label) {
  const int axis = axis_of(term, label);
  return axis < 0 || tensor->shape->dims[axis] == 1
             ? add_loop(loops, wanted->labels->sizes[label], 0)
             : add_axis(loops, tensor, axis);
}

static bool find_layout(const strided *tensor, const gf_einsum_term *term, roles wanted,
                        gf_head_layout *layout) {
  *layout = (gf_head_layout){};
  for (int axis = 0; axis < term->rank; axis++) {
    const int label = term->labels[axis];
    const int place = axis_of(wanted.scores, label);
    const bool has_role = label == wanted.row || label == wanted.column ||
                          (place >= 0 && place < wanted.scores->rank - 2);
    if (!has_role || axis_of(term, label) != axis) {
      return false;
    }
  }
  for (int axis = 0; axis < wanted.scores->rank - 2; axis++) {
    if (!add_label(&layout->heads, tensor, term, &wanted, wanted.scores->labels[axis])) {
      return false;
    }
  }
  gf_nest rows = {};
  gf_nest columns = {};
  if (!add_label(&rows, tensor, term, &wanted, wanted.row) ||
      !add_label(&columns, tensor, term, &wanted, wanted.column)) {
    return false;
  }
  layout->row_stride = rows.count ? rows.items[0].strides[0] : 0;
  layout->column_stride = columns.count ? columns.items[0].strides[0] : 1;
  return rows.count <= 1 && columns.count <= 1;
}

// Whether a layout is that of a whole matrix with `rows` for each sequence and heads side by side.
static bool is_matrix(const found *f, const gf_head_layout *layout, int64_t rows, int64_t columns) {
  const int64_t heads = f->attention.heads;
  gf_nest wanted = {};
  add_loop(&wanted, f->matrices / heads, rows * heads * columns);
  add_loop(&wanted, heads, columns);
  return layout->column_stride == 1 && (rows == 1 || layout->row_stride == heads * columns) &&
         layout->heads.count == wanted.count &&
         memcmp(layout->heads.items, wanted.items, (size_t)wanted.count * sizeof(gf_loop)) == 0;
}

static strided dense(const gf_lowering *lowering, gf_edge edge) {
  strided tensor = {.edge = edge, .shape = gf_lower_shape(lowering, edge)};
  add_loop(&tensor.loops, gf_shape_elements(tensor.shape), 1);
  return tensor;
}

// ---- Matching, from the result back ----

// The node behind any reshapes, if it is one of `ops` and gives floats.
static const gf_node *producer(const gf_lowering *lowering, gf_edge edge, const char *ops) {
  const gf_edge origin = gf_lower_origin(lowering, edge);
  const gf_node *node = lowering->program->graph->nodes[origin.node];
  return gf_view_is(lowering->view, node, ops) && gf_lower_fact(lowering, origin)->dtype == GF_FLOAT
             ? node
             : NULL;
}

static const gf_node *sole_producer(const gf_lowering *lowering, gf_edge edge, const char *ops) {
  return gf_lower_readers(lowering, edge) == 1 ? producer(lowering, edge, ops) : NULL;
}

// Moves `*edge` back past a positive factor, unless that is so far from one that the sums might
// overflow or vanish without it.
static void take_scale(const gf_lowering *lowering, gf_edge *edge, found *f) {
  static const double widest = 1 << 12;
  const gf_node *node = sole_producer(lowering, *edge, "Mul|RealDiv");
  const bool divides = node && !gf_node_is(node, "Mul");
  double factor;
  for (int side = divides; node && side < 2; side++) {
    if (gf_lower_scalar(lowering, node->inputs[side], &factor) && factor >= 1 / widest &&
        factor <= widest) {
      f->scale *= divides ? 1 / factor : factor;
      *edge = node->inputs[!side];
      return;
    }
  }
}

// Q, K or V, from behind a transpose.
static bool match_input(const gf_lowering *lowering, gf_edge edge, const gf_einsum_term *term,
                        roles wanted, int input, found *f) {
  strided tensor = dense(lowering, edge);
  if (input != GF_VALUES) {
    take_scale(lowering, &tensor.edge, f);
  }
  const gf_node *transpose = producer(lowering, tensor.edge, "Transpose");
  if (transpose) {
    const gf_transpose_params *params = gf_lower_params(lowering, transpose);
    const gf_shape *source = gf_lower_shape(lowering, transpose->inputs[0]);
    int64_t strides[GF_MAX_RANK];
    gf_shape_strides(source, strides);
    tensor.edge = transpose->inputs[0];
    tensor.loops.count = 0;
    for (int i = 0; i < params->rank; i++) {
      if (!add_loop(&tensor.loops, source->dims[params->perm[i]], strides[params->perm[i]])) {
        return false;
      }
    }
  }
  // Constant keys or values are the weights of a dense layer, which packs them only once.
  if (input != GF_QUERIES && gf_view_is_constant(lowering->view, tensor.edge)) {
    return false;
  }
  f->edges[input] = tensor.edge;
  gf_head_layout *layout = &f->attention.layouts[input];
  return find_layout(&tensor, term, wanted, layout) &&
         (layout->column_stride == 1 ||
          (input != GF_QUERIES && layout->row_stride == 1 && layout->column_stride > 0));
}

// The one label that the scores lack.
static bool find_inner_label(const gf_einsum_params *labels, const gf_einsum_term *scores,
                             int *inner) {
  int count = 0;
  for (int label = 0; label < labels->label_count; label++) {
    if (axis_of(scores, label) < 0) {
      *inner = label;
      count++;
    }
  }
  return count == 1 && labels->label_count == scores->rank + 1 && labels->sizes[*inner] > 0;
}

// Whether a node gives the scores' matrices, however the heads are grouped.
static bool gives_scores(const gf_lowering *lowering, const gf_node *node, const found *f) {
  const gf_shape *shape = gf_lower_shape(lowering, gf_output_of(node));
  return shape->rank >= 2 && gf_shape_dim(shape, -2) == f->attention.queries &&
         gf_shape_dim(shape, -1) == f->attention.keys &&
         gf_shape_product(shape, 0, shape->rank - 2) == f->matrices;
}

static bool match_first_product(const gf_lowering *lowering, gf_edge edge, found *f) {
  take_scale(lowering, &edge, f);
  const gf_node *node = sole_producer(lowering, edge, GF_MATRIX_PRODUCT_OPS);
  gf_einsum_params labels;
  roles wanted = {.labels = &labels, .scores = &labels.output};
  if (!node || !gives_scores(lowering, node, f) || !gf_label_product(lowering, node, &labels) ||
      !find_inner_label(&labels, wanted.scores, &wanted.column)) {
    return false;
  }
  f->attention.depth = labels.sizes[wanted.column];
  const int *last_two = &labels.output.labels[labels.output.rank - 2];
  const int query_side = axis_of(&labels.inputs[0], last_two[0]) < 0;
  for (int input = GF_QUERIES; input <= GF_KEYS; input++) {
    const int side = input == GF_QUERIES ? query_side : !query_side;
    wanted.row = last_two[input];
    if (!match_input(lowering, node->inputs[side], &labels.inputs[side], wanted, input, f)) {
      return false;
    }
  }
  return true;
}

// Lists the mask of a node whose input `side` is the scores.
static bool match_mask(const gf_lowering *lowering, const gf_node *node, int side, found *f) {
  const bool chooses = gf_node_is(node, "SelectV2");
  const gf_shape *shape = gf_lower_shape(lowering, gf_output_of(node));
  if (f->masks == GF_MAX_MASKS ||
      !gf_shape_equal(gf_lower_shape(lowering, node->inputs[side]), shape)) {
    return false;
  }
  gf_attention_mask mask = {.op = gf_node_is(node, "Mul") ? GF_MAP_MULTIPLY : GF_MAP_ADD};
  if (chooses) {
    double fill;
    if (side == 0 || !gf_lower_scalar(lowering, node->inputs[3 - side], &fill)) {
      return false;
    }
    mask = (gf_attention_mask){.op = GF_MAP_COPY, .keeps_if = side == 1, .fill = (float)fill};
  } else if (gf_node_is(node, "Sub")) {
    mask.op = side == 0 ? GF_MAP_SUBTRACT : GF_MAP_SUBTRACT_FROM;
  }
  const strided tensor = dense(lowering, node->inputs[chooses ? 0 : !side]);
  gf_einsum_params labels = {.output.rank = shape->rank, .inputs[0].rank = tensor.shape->rank};
  for (int axis = 0; axis < shape->rank; axis++) {
    labels.output.labels[axis] = axis;
    labels.inputs[0].labels[axis] = axis + shape->rank - tensor.shape->rank;
    labels.sizes[axis] = shape->dims[axis];
  }
  const roles wanted = {.labels = &labels,
                        .scores = &labels.output,
                        .row = shape->rank - 2,
                        .column = shape->rank - 1};
  gf_head_layout *layout = &f->attention.layouts[GF_FIRST_MASK + f->masks];
  f->edges[GF_FIRST_MASK + f->masks] = tensor.edge;
  f->attention.masks[f->masks++] = mask;
  return find_layout(&tensor, &labels.inputs[0], wanted, layout) &&
         (!chooses || layout->column_stride == 1);
}

// A softmax is the same whatever is added to all of a row, and a small number changes no more than
// the rounding. Hugging Face's models add 1e-9.
static gf_edge skip_small_shift(const gf_lowering *lowering, gf_edge edge) {
  const gf_node *node = sole_producer(lowering, edge, "Add|AddV2");
  double shift;
  return node && gf_lower_scalar(lowering, node->inputs[1], &shift) && fabs(shift) <= 1
             ? node->inputs[0]
             : edge;
}

// Follows the scores back to their product. It recurses once for the softmax and for each mask.
static bool match_scores(const gf_lowering *lowering, gf_edge edge, bool after_softmax, found *f) {
  const double scale = f->scale;
  const int masks = f->masks;
  if (!after_softmax && match_first_product(lowering, edge, f)) {
    return true;
  }
  const gf_node *node = sole_producer(lowering, edge, "Softmax|Add|AddV2|Sub|Mul|SelectV2");
  if (!node || !gives_scores(lowering, node, f)) {
    return false;
  }
  if (gf_node_is(node, "Softmax")) {
    f->attention.early_masks = -masks;  // The total is added once it is known.
    return after_softmax &&
           match_scores(lowering, skip_small_shift(lowering, node->inputs[0]), false, f);
  }
  for (int side = 0; side < node->input_count; side++) {
    f->scale = scale;
    f->masks = masks;
    if (match_mask(lowering, node, side, f) &&
        match_scores(lowering, node->inputs[side], after_softmax, f)) {
      return true;
    }
  }
  return false;
}

// Where a product's elements go in the result of `last`: itself, or a Transpose of it.
static bool place_result(const gf_lowering *lowering, const gf_node *product, const gf_node *last,
                         strided *result) {
  *result = dense(lowering, gf_output_of(product));
  if (last == product) {
    return true;
  }
  const gf_transpose_params *params = gf_lower_params(lowering, last);
  const gf_shape *shape = gf_lower_shape(lowering, gf_output_of(last));
  int64_t strides[GF_MAX_RANK];
  int places[GF_MAX_RANK];
  gf_shape_strides(shape, strides);
  for (int i = 0; i < params->rank; i++) {
    places[params->perm[i]] = i;
  }
  result->loops.count = 0;
  bool fits = true;
  for (int i = 0; i < params->rank; i++) {
    fits &= add_loop(&result->loops, shape->dims[places[i]], strides[places[i]]);
  }
  return fits;
}

// The product's input `side` is the softmax.
static bool match_attention(const gf_lowering *lowering, const gf_node *product, int side,
                            const gf_node *last, found *f) {
  const gf_shape *shape = gf_lower_shape(lowering, product->inputs[side]);
  gf_einsum_params labels;
  roles wanted = {.labels = &labels, .scores = &labels.inputs[side]};
  const int64_t scores = gf_shape_elements(shape);
  if (!sole_producer(lowering, product->inputs[side], "Softmax|Mul") || shape->rank < 2 ||
      scores == 0 || scores > most_scores || !gf_label_product(lowering, product, &labels) ||
      !find_inner_label(&labels, wanted.scores, &wanted.column) ||
      labels.output.rank != shape->rank) {
    return false;
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] != labels.sizes[wanted.scores->labels[axis]]) {
      return false;
    }
  }
  *f = (found){.attention = {.queries = gf_shape_dim(shape, -2),
                             .keys = gf_shape_dim(shape, -1),
                             .width = labels.sizes[wanted.column]},
               .matrices = gf_shape_product(shape, 0, shape->rank - 2),
               .scale = 1};
  gf_attention *attention = &f->attention;
  strided result;
  gf_head_layout output;
  wanted.row = wanted.scores->labels[shape->rank - 1];
  if (!match_scores(lowering, product->inputs[side], true, f) ||
      !match_input(lowering, product->inputs[!side], &labels.inputs[!side], wanted, GF_VALUES, f)) {
    return false;
  }
  wanted.row = wanted.scores->labels[shape->rank - 2];
  if (!place_result(lowering, product, last, &result) ||
      !find_layout(&result, &labels.output, wanted, &output)) {
    return false;
  }
  // With one query the result does not show how many heads lie side by side, but V may.
  const int64_t row_stride =
      attention->queries > 1 ? output.row_stride : attention->layouts[GF_VALUES].row_stride;
  const int64_t heads = row_stride / attention->width;
  attention->heads = heads > 0 && f->matrices % heads == 0 ? heads : 1;
  return is_matrix(f, &output, attention->queries, attention->width);
}

// ---- The step ----

static gf_status lower_input(gf_lowering *lowering, const found *f, int input,
                             gf_operand *operand) {
  const gf_attention *attention = &f->attention;
  const int64_t rows = input == GF_QUERIES ? attention->queries : attention->keys;
  const int64_t columns = input == GF_VALUES ? attention->width : attention->depth;
  if (input < GF_FIRST_MASK && is_matrix(f, &attention->layouts[input], rows, columns)) {
    return gf_lower_matrix(lowering, f->edges[input],
                           input == GF_QUERIES ? GF_ACCESS_SAME : GF_ACCESS_WINDOW,
                           columns == attention->width, attention->heads * columns, operand);
  }
  return gf_lower_matrix(lowering, f->edges[input], GF_ACCESS_ANYWHERE, false, 1, operand);
}

static gf_status add_attention(gf_lowering *lowering, const gf_node *last, const found *f) {
  const int inputs = GF_FIRST_MASK + f->masks;
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, &gf_attention_step, last, inputs, 1, &step));
  gf_attention *attention = gf_arena_copy(lowering->arena, &f->attention, sizeof *attention);
  GF_TRY_ALLOC(step->state = attention);
  attention->scale = (float)f->scale;
  attention->early_masks += f->masks;
  for (int i = 0; i < inputs; i++) {
    const int met = i < GF_FIRST_MASK ? i : GF_FIRST_MASK + (inputs - 1 - i);
    GF_TRY(lower_input(lowering, f, met, &step->inputs[i]));
    attention->layouts[i] = f->attention.layouts[met];
    if (i >= GF_FIRST_MASK) {
      attention->masks[i - GF_FIRST_MASK] = f->attention.masks[met - GF_FIRST_MASK];
    }
  }
  step->y = gf_pointwise_axis(f->matrices / attention->heads);
  step->x = gf_pointwise_axis(attention->keys);
  step->x.output = attention->queries;
  return gf_lower_matrix(lowering, gf_output_of(last), GF_ACCESS_SAME, true,
                         attention->heads * attention->width, step->outputs);
}

gf_status gf_attention_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_node *product = gf_node_is(node, "Transpose")
                               ? sole_producer(lowering, node->inputs[0], GF_MATRIX_PRODUCT_OPS)
                               : node;
  for (int side = 0; product && product->input_count == 2 && side < 2; side++) {
    found f;
    if (match_attention(lowering, product, side, node, &f)) {
      return add_attention(lowering, node, &f);
    }
  }
  return GF_OK;
}
