#include "executors/cpu/steps/attention.h"

#include "executors/cpu/steps/gemm_model.h"

// Blocks of queries come in multiples of this, which every height of the product's tiles divides.
enum { ROW_GRANULE = 24 };

// With so few queries, packing K and V does not pay.
static bool is_thin(const gf_attention *attention) {
  return attention->queries <= 2;
}

// One head of one input, during a run. Strides count elements.
typedef struct GF_NAMED_FIELDS head_matrix {
  const void *data;
  size_t row_stride, column_stride;
} head_matrix;

// A block of the queries of one head.
typedef struct GF_NAMED_FIELDS block {
  const gf_step *step;
  const gf_tile *tile;
  int64_t sequence, head, query, rows;
  float *scores;
} block;

// All of K or V; of another input, the rows from the block's first query on.
static head_matrix locate(const block *at, int input) {
  const gf_attention *attention = at->step->state;
  const gf_operand *operand = &at->step->inputs[input];
  const gf_matrix *matrix = &at->tile->inputs[input];
  const bool by_key = input == GF_KEYS || input == GF_VALUES;
  const int64_t row = by_key ? 0 : at->query;
  if (operand->access != GF_ACCESS_ANYWHERE) {
    const int64_t pixel = at->sequence * (by_key ? attention->keys : attention->queries) + row;
    const int64_t columns = input == GF_VALUES ? attention->width : attention->depth;
    return (head_matrix){.data = gf_matrix_at(matrix, pixel, at->head * columns),
                         .row_stride = matrix->stride,
                         .column_stride = 1};
  }
  const gf_head_layout *layout = &attention->layouts[input];
  gf_loop_position head;
  gf_loops_seek(layout->heads.items, layout->heads.count,
                at->sequence * attention->heads + at->head, &head);
  const int64_t offset = layout->offset + head.offsets[0] + row * layout->row_stride;
  return (head_matrix){.data = matrix->bytes + (size_t)offset * operand->value->element_bytes,
                       .row_stride = (size_t)layout->row_stride,
                       .column_stride = (size_t)layout->column_stride};
}

static void map_scores(const block *at, gf_map_op op, gf_map_operand y) {
  const gf_attention *attention = at->step->state;
  const size_t stride = (size_t)attention->score_stride;
  at->tile->simd->map(&(gf_map_job){.function.op = op,
                                    .x = {.data = at->scores, .stride = stride},
                                    .y = y,
                                    .out = at->scores,
                                    .out_stride = stride,
                                    .rows = (size_t)at->rows,
                                    .columns = (size_t)attention->keys});
}

static void apply_mask(const block *at, int index) {
  const gf_attention *attention = at->step->state;
  const gf_attention_mask *mask = &attention->masks[index];
  const head_matrix matrix = locate(at, GF_FIRST_MASK + index);
  if (mask->op != GF_MAP_COPY) {
    map_scores(
        at, mask->op,
        (gf_map_operand){
            .data = matrix.data, .stride = matrix.row_stride, .splat = matrix.column_stride == 0});
    return;
  }
  at->tile->simd->fill_masked(&(gf_fill_job){.data = at->scores,
                                             .stride = (size_t)attention->score_stride,
                                             .rows = (size_t)at->rows,
                                             .columns = (size_t)attention->keys,
                                             .mask = matrix.data,
                                             .mask_stride = matrix.row_stride,
                                             .keeps_if = mask->keeps_if,
                                             .fill = mask->fill});
}

// Whether the softmax can take the last mask before it in its own first pass.
static bool softmax_takes_mask(const gf_attention *attention) {
  const int last = attention->early_masks - 1;
  return last >= 0 && attention->layouts[GF_FIRST_MASK + last].column_stride == 1 &&
         (attention->masks[last].op == GF_MAP_ADD || attention->masks[last].op == GF_MAP_SUBTRACT);
}

// Turns a block's products of Q and K into the weights of V.
static void weigh(const block *at) {
  const gf_attention *attention = at->step->state;
  gf_softmax_job job = {.in = at->scores,
                        .out = at->scores,
                        .in_stride = (size_t)attention->score_stride,
                        .out_stride = (size_t)attention->score_stride,
                        .rows = (size_t)at->rows,
                        .columns = (size_t)attention->keys,
                        .scale = attention->scale};
  const int separate = attention->early_masks - softmax_takes_mask(attention);
  if (separate > 0 && job.scale != 1) {
    map_scores(at, GF_MAP_MULTIPLY, (gf_map_operand){.data = &attention->scale, .splat = true});
    job.scale = 1;
  }
  for (int i = 0; i < separate; i++) {
    apply_mask(at, i);
  }
  if (separate < attention->early_masks) {
    const head_matrix mask = locate(at, GF_FIRST_MASK + separate);
    job.mask = mask.data;
    job.mask_stride = mask.row_stride;
    job.subtracts_mask = attention->masks[separate].op == GF_MAP_SUBTRACT;
  }
  at->tile->simd->softmax(&job);
  for (int i = attention->early_masks; GF_FIRST_MASK + i < at->step->input_count; i++) {
    apply_mask(at, i);
  }
}

// C = A B for a block's rows. B has been packed as `b` says, unless the step is thin.
static void multiply(const block *at, const float *a, size_t a_stride, const gf_pack_job *b,
                     float *c, size_t c_stride) {
  if (is_thin(at->step->state)) {
    at->tile->simd->thin_product(&(gf_thin_job){.columns = b->columns,
                                                .depth = b->depth,
                                                .a = a,
                                                .b = b->from,
                                                .row_stride = b->row_stride,
                                                .column_stride = b->column_stride,
                                                .c = c,
                                                .scratch = b->to});
    return;
  }
  at->tile->simd->gemm(&(gf_gemm_job){.rows = (size_t)at->rows,
                                      .columns = b->columns,
                                      .segments = 1,
                                      .depth = b->depth,
                                      .a = a,
                                      .a_stride = a_stride,
                                      .b = b->to,
                                      .panel_columns = b->panel_columns,
                                      .c = c,
                                      .c_stride = c_stride});
}

// The scratch holds a block's scores, then K and V as they are packed: for a thin step, one row of
// the sums of each.
static int64_t packed_floats(const gf_attention *attention, int64_t depth, int64_t columns) {
  return (is_thin(attention) ? 1 : depth) * gf_round_up(columns, GF_MAX_LANES);
}

// Computes one head for the queries from the block's up to `end`.
static void attend(block at, int64_t end) {
  const gf_attention *attention = at.step->state;
  const head_matrix k = locate(&at, GF_KEYS);
  const head_matrix v = locate(&at, GF_VALUES);
  const gf_pack_job keys = {.from = k.data,
                            .row_stride = k.column_stride,
                            .column_stride = k.row_stride,
                            .to = at.scores + attention->block_rows * attention->score_stride,
                            .depth = (size_t)attention->depth,
                            .columns = (size_t)attention->keys,
                            .panel_columns = (size_t)attention->key_panel,
                            .end_row = (size_t)attention->depth};
  const gf_pack_job values = {
      .from = v.data,
      .row_stride = v.row_stride,
      .column_stride = v.column_stride,
      .to = keys.to + packed_floats(attention, attention->depth, attention->keys),
      .depth = (size_t)attention->keys,
      .columns = (size_t)attention->width,
      .panel_columns = (size_t)attention->value_panel,
      .end_row = (size_t)attention->keys};
  if (!is_thin(attention)) {
    at.tile->simd->pack(&keys);
    at.tile->simd->pack(&values);
  }
  const gf_matrix *output = &at.tile->output;
  const size_t score_stride = (size_t)attention->score_stride;
  for (; at.query < end; at.query += at.rows) {
    at.rows = GF_MIN(attention->block_rows, end - at.query);
    const head_matrix q = locate(&at, GF_QUERIES);
    multiply(&at, q.data, q.row_stride, &keys, at.scores, score_stride);
    weigh(&at);
    multiply(&at, at.scores, score_stride, &values,
             gf_matrix_at(output, at.sequence * attention->queries + at.query,
                          at.head * attention->width),
             output->stride);
  }
}

static void compute_attention(const gf_step *step, const gf_tile *tile) {
  const gf_attention *attention = step->state;
  const gf_rect *rect = &tile->rect;
  block at = {.step = step, .tile = tile, .scores = tile->scratch};
  for (int64_t pixel = rect->pixel, count; pixel < rect->end_pixel; pixel += count) {
    at.sequence = pixel / attention->queries;
    at.query = pixel % attention->queries;
    count = GF_MIN(attention->queries - at.query, rect->end_pixel - pixel);
    for (at.head = rect->channel / attention->width; at.head * attention->width < rect->end_channel;
         at.head++) {
      attend(at, at.query + count);
    }
  }
}

static double attention_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                               int64_t channels) {
  const gf_attention *attention = step->state;
  const double lanes = (double)machine->simd->lanes;
  const int64_t sequences = gf_ceil_div(pixels, attention->queries);
  const int64_t rows = gf_ceil_div(pixels, sequences);
  const double masks = step->input_count - GF_FIRST_MASK;
  // Reading a vector of K or V takes three cycles, whether to pack it or to use it at once.
  const double reading =
      3 * (double)(attention->keys * (attention->depth + attention->width)) / lanes;
  // A row's sums across lanes; then for each vector the softmax, and a pass for each mask.
  double head = (double)rows * (25 + (double)attention->keys / lanes * (8 + masks));
  if (is_thin(attention)) {
    head += (double)rows * reading;
  } else {
    head +=
        reading +
        gf_gemm_cycles(machine, rows, attention->keys, attention->depth, attention->key_panel) +
        gf_gemm_cycles(machine, rows, attention->width, attention->keys, attention->value_panel);
  }
  const double calls = 200;  // To find the matrices and start each kernel.
  return (double)(sequences * gf_ceil_div(channels, attention->width)) * (calls + head);
}

static gf_status prepare_attention(gf_step *step, const gf_preparation *preparation) {
  gf_attention *attention = step->state;
  const gf_machine *machine = preparation->machine;
  attention->key_panel = gf_gemm_panel_columns(machine->simd, attention->keys);
  attention->value_panel = gf_gemm_panel_columns(machine->simd, attention->width);
  // An odd number of cache lines, so that the rows spread over the cache's sets.
  attention->score_stride = gf_round_up(attention->keys, GF_MAX_LANES) | GF_MAX_LANES;
  const int64_t fitting = (int64_t)(machine->level1 / 2 / sizeof(float)) / attention->score_stride;
  attention->block_rows =
      is_thin(attention)
          ? 1
          : GF_MIN(GF_MAX(fitting / ROW_GRANULE, 1) * ROW_GRANULE, attention->queries);
  step->scratch_bytes = (size_t)(attention->block_rows * attention->score_stride +
                                 packed_floats(attention, attention->depth, attention->keys) +
                                 packed_floats(attention, attention->keys, attention->width)) *
                        sizeof(float);
  step->image_pixels = attention->queries;
  step->channel_granule = attention->width;
  step->macs = gf_saturating_mul(step->outputs[0].pixels * attention->heads * attention->keys,
                                 attention->depth + attention->width);
  return GF_OK;
}

// The outermost loop must be over the sequences: through all of the input, or repeating a constant.
static bool layout_divides(const gf_step *step, int index, int64_t count) {
  const gf_nest *heads = &((const gf_attention *)step->state)->layouts[index].heads;
  const gf_operand *input = &step->inputs[index];
  const int64_t span = input->value->storage == GF_IN_CONSTANT ? 0 : input->pixels;
  return heads->count > 0 && heads->items[0].size % count == 0 &&
         heads->items[0].size * heads->items[0].strides[0] == span;
}

const gf_step_type gf_attention_step = {.name = "attention",
                                        .treats_samples_alike = true,
                                        .input_divides = layout_divides,
                                        .prepare = prepare_attention,
                                        .cycles = attention_cycles,
                                        .compute = compute_attention};

void gf_attention_keep_queries(gf_step *step, int64_t first, int64_t count) {
  gf_attention *attention = step->state;
  step->x.output = attention->queries = count;
  for (int i = 0; i < step->input_count; i++) {
    if (i != GF_KEYS && i != GF_VALUES) {
      attention->layouts[i].offset += first * attention->layouts[i].row_stride;
    }
  }
}
