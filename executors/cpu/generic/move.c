#include "executors/cpu/generic/move.h"

#include <stdlib.h>

#include "core/tensor/loops.h"
#include "executors/cpu/generic/copying.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/threads/team.h"

enum {
  TRANSPOSED_ROWS = 64,  // A tile whose rows are the source's columns stays in the first cache.
  TRANSPOSED_COLUMNS = 32,
  NARROW_ROW = 8,  // Below this many blocks, a loop along the row costs more than it copies.
};

enum { TO, FROM };  // The tensors of a loop.

// A move with strides in bytes and contiguous runs as its blocks. The two innermost axes are cut
// into tiles, and `loops` ends with the two that step from tile to tile.
typedef struct GF_NAMED_FIELDS tiled_move {
  char *to;
  const char *from;
  int64_t block;
  gf_move_axis rows, columns;
  int64_t tile_rows, tile_columns;
  int rank;
  gf_loop loops[GF_MAX_LOOPS];
} tiled_move;

static inline __attribute__((always_inline)) void copy_blocks(char *restrict to,
                                                              const char *restrict from,
                                                              gf_move_axis rows,
                                                              gf_move_axis columns, int64_t block) {
  for (int64_t r = 0; r < rows.size; r++) {
    char *row = to + r * rows.to;
    const char *source = from + r * rows.from;
    if (columns.to == block && columns.from == block) {
      gf_copy_bytes(row, source, columns.size * block);
    } else if (columns.to == block && columns.from == 0) {
      for (int64_t c = 0; c < columns.size; c++) {
        gf_copy_bytes(row + c * block, source, block);
      }
    } else if (columns.to == block && columns.from == -block) {
      for (int64_t c = 0; c < columns.size; c++) {
        gf_copy_bytes(row + c * block, source - c * block, block);
      }
    } else {
#pragma GCC unroll 4
      for (int64_t c = 0; c < columns.size; c++) {
        gf_copy_bytes(row + c * columns.to, source + c * columns.from, block);
      }
    }
  }
}

typedef uint32_t four_words __attribute__((vector_size(16), aligned(1), may_alias));

static void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
  four_words a = *(const four_words *)from, b = *(const four_words *)(from + from_stride);
  four_words c = *(const four_words *)(from + 2 * from_stride);
  four_words d = *(const four_words *)(from + 3 * from_stride);
  four_words ab0 = {a[0], b[0], a[1], b[1]}, ab2 = {a[2], b[2], a[3], b[3]};
  four_words cd0 = {c[0], d[0], c[1], d[1]}, cd2 = {c[2], d[2], c[3], d[3]};
  *(four_words *)to = (four_words){ab0[0], ab0[1], cd0[0], cd0[1]};
  *(four_words *)(to + to_stride) = (four_words){ab0[2], ab0[3], cd0[2], cd0[3]};
  *(four_words *)(to + 2 * to_stride) = (four_words){ab2[0], ab2[1], cd2[0], cd2[1]};
  *(four_words *)(to + 3 * to_stride) = (four_words){ab2[2], ab2[3], cd2[2], cd2[3]};
}

// Squares at the far edges overlap their neighbours.
static void transpose_words(char *to, const char *from, gf_move_axis rows, gf_move_axis columns) {
  for (int64_t next_row = 0; next_row < rows.size; next_row += 4) {
    for (int64_t next_column = 0; next_column < columns.size; next_column += 4) {
      int64_t r = GF_MIN(next_row, rows.size - 4), c = GF_MIN(next_column, columns.size - 4);
      transpose_square(to + r * rows.to + 4 * c, rows.to, from + 4 * r + c * columns.from,
                       columns.from);
    }
  }
}

GF_WIDE_VECTORS static void copy_tile(char *to, const char *from, gf_move_axis rows,
                                      gf_move_axis columns, int64_t block) {
  if (block == 4 && rows.from == 4 && columns.to == 4 && rows.size >= 4 && columns.size >= 4) {
    transpose_words(to, from, rows, columns);
    return;
  }
  bool by_columns = columns.size < NARROW_ROW && rows.size > columns.size && block <= 16;
  gf_move_axis outer = by_columns ? columns : rows, inner = by_columns ? rows : columns;
  GF_WITH_WIDTH(block, copy_blocks, to, from, outer, inner)
}

static void copy_tiles(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const tiled_move *move = argument;
  gf_loop_position at;
  gf_loops_seek(move->loops, move->rank, begin, &at);
  for (int64_t tile = begin; tile < end; tile++) {
    gf_move_axis rows = move->rows, columns = move->columns;
    rows.size = GF_MIN(move->tile_rows, rows.size - at.index[move->rank - 2] * move->tile_rows);
    columns.size =
        GF_MIN(move->tile_columns, columns.size - at.index[move->rank - 1] * move->tile_columns);
    copy_tile(move->to + at.offsets[TO], move->from + at.offsets[FROM], rows, columns, move->block);
    gf_loops_advance(move->loops, move->rank, &at);
  }
}

// A loop that takes `step` of an axis' turns at a time, with its strides in units of `scale`.
static gf_loop loop_along(const gf_move_axis *axis, int64_t step, int64_t scale) {
  return (gf_loop){.size = gf_ceil_div(axis->size, step),
                   .strides = {[TO] = axis->to * step * scale, [FROM] = axis->from * step * scale}};
}

// Leaves as few loops as it can, and makes a short contiguous run the block.
static void simplify(const gf_move *move, tiled_move *tiled) {
  int64_t width = tiled->block = (int64_t)move->width;
  int count = 0;
  for (int i = 0; i < move->rank; i++) {
    // An axis of one turn may have any strides.
    if (move->axes[i].size > 1) {
      tiled->loops[count++] = loop_along(&move->axes[i], 1, width);
    }
  }
  tiled->rank = gf_loops_merge(tiled->loops, count);
  const gf_loop *inner = &tiled->loops[GF_MAX(tiled->rank - 1, 0)];
  if (tiled->rank > 0 && inner->strides[TO] == width && inner->strides[FROM] == width &&
      inner->size * width <= GF_COPY_GRAIN) {
    tiled->block *= inner->size;
    tiled->rank--;
  }
}

static gf_move_axis take_loop(tiled_move *move, int index) {
  if (index < 0) {
    return (gf_move_axis){.size = 1};
  }
  const gf_loop taken = move->loops[index];
  move->rank--;
  memmove(&move->loops[index], &move->loops[index + 1], (move->rank - index) * sizeof taken);
  return (gf_move_axis){.size = taken.size, .to = taken.strides[TO], .from = taken.strides[FROM]};
}

// Tiles the innermost axis together with the next, or with the one along which the source is
// contiguous if there is one.
static void choose_tiles(tiled_move *move) {
  move->columns = take_loop(move, move->rank - 1);
  int rows = move->rank - 1;
  bool transposed = false;
  for (int i = 0; i < move->rank && move->block < 64; i++) {
    if (move->loops[i].strides[FROM] == move->block && llabs(move->columns.from) > move->block) {
      rows = i;
      transposed = true;
    }
  }
  move->rows = take_loop(move, rows);
  int64_t blocks = GF_MAX(GF_COPY_GRAIN / move->block, 1), columns = blocks;
  if (transposed || move->columns.size < NARROW_ROW) {
    blocks = GF_MIN(blocks, TRANSPOSED_ROWS * TRANSPOSED_COLUMNS);
    columns = blocks / GF_MIN(move->rows.size, TRANSPOSED_ROWS);
  }
  move->tile_columns = GF_MIN(move->columns.size, GF_MAX(columns, 1));
  move->tile_rows = GF_MIN(move->rows.size, blocks / move->tile_columns);
  move->loops[move->rank++] = loop_along(&move->rows, move->tile_rows, 1);
  move->loops[move->rank++] = loop_along(&move->columns, move->tile_columns, 1);
}

bool gf_move_is_empty(const gf_move *move) {
  bool empty = false;
  for (int i = 0; i < move->rank; i++) {
    empty |= move->axes[i].size <= 0;
  }
  return empty;
}

// Gives the number of tiles that are left to copy: a single block is copied at once.
static int64_t cut_into_tiles(const gf_move *move, tiled_move *tiled) {
  if (gf_move_is_empty(move)) {
    return 0;
  }
  tiled->to = (char *)move->to + move->to_offset * (int64_t)move->width;
  tiled->from = (const char *)move->from + move->from_offset * (int64_t)move->width;
  simplify(move, tiled);
  if (tiled->rank == 0) {
    memcpy(tiled->to, tiled->from, tiled->block);
    return 0;
  }
  choose_tiles(tiled);
  int64_t tiles = 1;
  for (int i = 0; i < tiled->rank; i++) {
    tiles *= tiled->loops[i].size;
  }
  return tiles;
}

gf_status gf_move_run(const gf_context *context, const gf_move *move) {
  enum { SETTING_UP = 32 };  // In simple operations.
  tiled_move tiled;
  tiled.block = 0;
  const int64_t tiles = cut_into_tiles(move, &tiled);
  if (tiles == 0) {
    return gf_poll_after(context, SETTING_UP + tiled.block / GF_BYTES_A_STEP);
  }
  const int64_t tile_bytes = tiled.tile_rows * tiled.tile_columns * tiled.block;
  if (tiles * tile_bytes <= GF_COPY_GRAIN) {
    copy_tiles(&tiled, 0, tiles, 0);
    return gf_poll_after(context, SETTING_UP + tiles * tile_bytes / GF_BYTES_A_STEP);
  }
  return gf_parallel_for(context, tiles, gf_ceil_div(GF_COPY_GRAIN, tile_bytes), copy_tiles,
                         &tiled);
}

void gf_move_here(const gf_move *move) {
  tiled_move tiled;
  const int64_t tiles = cut_into_tiles(move, &tiled);
  if (tiles > 0) {
    copy_tiles(&tiled, 0, tiles, 0);
  }
}

void gf_move_turn_round(gf_move *move) {
  gf_move turned = {.width = move->width,
                    .to = move->from,
                    .from = move->to,
                    .to_offset = move->from_offset,
                    .from_offset = move->to_offset};
  for (int i = 0; i < move->rank; i++) {
    gf_move_along(&turned, move->axes[i].size, move->axes[i].from, move->axes[i].to);
  }
  *move = turned;
}

gf_status gf_move_all(const gf_context *context, const gf_tensor *to, const gf_tensor *from) {
  gf_move move = gf_move_between(to, from);
  gf_move_along(&move, gf_tensor_elements(to), 1, 1);
  return gf_move_run(context, &move);
}

gf_tensor gf_zero_scalar(gf_dtype dtype) {
  static const int64_t zeros[2];
  return (gf_tensor){.dtype = dtype, .shape = GF_SCALAR_SHAPE, .data = (void *)zeros};
}

gf_status gf_fill_tensor(const gf_context *context, const gf_tensor *tensor,
                         const gf_tensor *value) {
  gf_tensor zero = gf_zero_scalar(tensor->dtype);
  gf_move move = gf_move_between(tensor, value ? value : &zero);
  gf_move_along(&move, gf_tensor_elements(tensor), 1, 0);
  return gf_move_run(context, &move);
}

gf_status gf_transpose(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                       const int *perm) {
  int64_t to_strides[GF_MAX_RANK], from_strides[GF_MAX_RANK];
  gf_shape_strides(&to->shape, to_strides);
  gf_shape_strides(&from->shape, from_strides);
  gf_move move = gf_move_between(to, from);
  for (int i = 0; i < to->shape.rank; i++) {
    gf_move_along(&move, to->shape.dims[i], to_strides[i], from_strides[perm[i]]);
  }
  return gf_move_run(context, &move);
}

gf_status gf_broadcast(const gf_context *context, const gf_tensor *to, const gf_tensor *from) {
  if (gf_tensor_elements(to) == 0) {
    return GF_OK;
  }
  gf_loop loops[GF_MAX_RANK];
  gf_loops_broadcast(loops, &to->shape, TO, &to->shape);
  gf_loops_broadcast(loops, &to->shape, FROM, &from->shape);
  gf_move move = gf_move_between(to, from);
  for (int i = 0; i < to->shape.rank; i++) {
    gf_move_along(&move, loops[i].size, loops[i].strides[TO], loops[i].strides[FROM]);
  }
  return gf_move_run(context, &move);
}

// Fills a margin of one axis: across the inside of the axes before it, and all of those after it.
// `inside` is the move that brought the input in.
static gf_status fill_margin(const gf_context *context, const gf_move *inside,
                             const gf_pad_params *pad, int axis, bool after, void *value) {
  bool mirrors = pad->mode != GF_PAD_CONSTANT;
  gf_move move = {.width = inside->width, .to = inside->to, .from = mirrors ? inside->to : value};
  for (int i = 0; i < axis; i++) {
    int64_t stride = inside->axes[i].to;
    move.to_offset += pad->before[i] * stride;
    gf_move_along(&move, inside->axes[i].size, stride, mirrors ? stride : 0);
  }
  int64_t stride = inside->axes[axis].to, before = pad->before[axis];
  int64_t edge = after ? before + inside->axes[axis].size : before, first = after ? edge : 0;
  if (mirrors) {
    int64_t gap = pad->mode == GF_PAD_REFLECT ? (after ? -1 : 1) : 0;
    move.from_offset = move.to_offset + (2 * edge - 1 - first + gap) * stride;
  }
  move.to_offset += first * stride;
  gf_move_along(&move, after ? pad->after[axis] : before, stride, mirrors ? -stride : 0);
  gf_move_along(&move, stride, 1, mirrors);
  return gf_move_run(context, &move);
}

gf_status gf_pad(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                 const gf_pad_params *pad, const gf_tensor *value) {
  int64_t to_strides[GF_MAX_RANK], from_strides[GF_MAX_RANK];
  gf_shape_strides(&to->shape, to_strides);
  gf_shape_strides(&from->shape, from_strides);
  gf_move inside = gf_move_between(to, from);
  for (int i = 0; i < pad->rank; i++) {
    inside.to_offset += pad->before[i] * to_strides[i];
    gf_move_along(&inside, from->shape.dims[i], to_strides[i], from_strides[i]);
  }
  GF_TRY(gf_move_run(context, &inside));
  void *constant = value ? value->data : gf_zero_scalar(to->dtype).data;
  for (int axis = pad->rank - 1; axis >= 0; axis--) {
    GF_TRY(fill_margin(context, &inside, pad, axis, false, constant));
    GF_TRY(fill_margin(context, &inside, pad, axis, true, constant));
  }
  return GF_OK;
}
