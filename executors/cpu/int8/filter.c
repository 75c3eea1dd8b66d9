#include "executors/cpu/int8/filter.h"

#include "executors/cpu/threads/team.h"

enum { IN = GF_I8_WINOGRAD_INPUT, TAPS = 3 };

typedef struct GF_NAMED_FIELDS packing {
  const gf_i8_filter *filter;
  gf_i8_format format;
  int64_t words;
  const gf_i8_line *line;
  int64_t inputs, points;  // Winograd: the input's channels; the panels of a block.
  int32_t *panels;
} packing;

static inline int weight_at(const gf_i8_filter *filter, int64_t index) {
  return (filter->codes[index] ^ filter->flip) - filter->zero;
}

gf_status gf_i8_filter_survey(gf_arena *arena, int input_zero, gf_i8_filter *filter) {
  GF_NEW(filter->totals, arena, filter->channels);
  const gf_i8_filter own = *filter;
  for (int64_t c = 0; c < own.channels; c++) {
    int64_t total = 0, magnitudes = 0;
    int largest = filter->largest;
    for (int64_t i = 0; i < own.depth; i++) {
      int weight = weight_at(&own, c * own.depth + i), magnitude = weight < 0 ? -weight : weight;
      total += weight;
      magnitudes += magnitude;
      largest = GF_MAX(largest, magnitude);
    }
    // The sum lies within 127.5 * magnitudes of what mid-grey gives.
    int64_t middle = (255 - 2 * (int64_t)input_zero) * total;
    filter->largest_sum =
        GF_MAX(filter->largest_sum, (255 * magnitudes + GF_MAX(middle, -middle)) / 2);
    filter->largest = largest;
    own.totals[c] = (int32_t)total;
  }
  return GF_OK;
}

int64_t gf_i8_words(gf_i8_format format, int64_t depth) {
  return gf_ceil_div(depth, format == GF_I8_PAIRS ? 2 : 4);
}

static void pack_blocks(void *argument, int64_t begin, int64_t end,
                        __attribute__((unused)) int thread) {
  const packing job = *(const packing *)argument;
  const gf_i8_filter filter = *job.filter;
  memset(job.panels + begin * job.words * GF_I8_LANES, 0,
         (size_t)((end - begin) * job.words) * GF_I8_LANES * sizeof *job.panels);
  for (int64_t c = begin * GF_I8_LANES; c < GF_MIN(end * GF_I8_LANES, filter.channels); c++) {
    int32_t *column =
        job.panels + c / GF_I8_LANES * job.words * GF_I8_LANES + gf_i8_lane(c % GF_I8_LANES);
    for (size_t i = 0; i < (size_t)filter.depth; i++) {
      int weight = weight_at(&filter, c * filter.depth + (int64_t)i);
      if (job.format == GF_I8_PAIRS) {
        ((int16_t *)(column + i / 2 * GF_I8_LANES))[i % 2] = (int16_t)weight;
      } else {
        ((int8_t *)(column + i / 4 * GF_I8_LANES))[i % 4] = (int8_t)weight;
      }
    }
  }
}

// 24 times the usual matrix, but for the last row, whose other factor of 4 is in the kernel.
static inline void transform(int a, int b, int c, int *points, ptrdiff_t step) {
  points[0] = 6 * a;
  points[step] = -4 * (a + b + c);
  points[2 * step] = -4 * (a - b + c);
  points[3 * step] = a + 2 * b + 4 * c;
  points[4 * step] = a - 2 * b + 4 * c;
  points[5 * step] = 6 * c;
}

static void transform_window(const gf_i8_filter *filter, int64_t first, int64_t step,
                             int points[GF_I8_WINOGRAD_POINTS]) {
  int across[TAPS][IN];
  for (int y = 0; y < TAPS; y++, first += TAPS * step) {
    transform(weight_at(filter, first), weight_at(filter, first + step),
              weight_at(filter, first + 2 * step), across[y], 1);
  }
  for (int x = 0; x < IN; x++) {
    transform(across[0][x], across[1][x], across[2][x], points + x, IN);
  }
}

// The `term`-th of the channels of all taps across the line, for the channel that starts at
// `first`.
static void transform_line(const packing *job, int64_t first, int64_t term, int *points) {
  const gf_i8_line *line = job->line;
  const int64_t step = line->axis ? job->inputs : job->filter->depth / line->taps;
  first += line->axis ? term / job->inputs * line->taps * job->inputs + term % job->inputs : term;
  memset(points, 0, GF_I8_LINE_POINTS * sizeof *points);
  for (int tap = 0; tap < line->taps; tap++) {
    const int weight = weight_at(job->filter, first + tap * step);
    for (int point = 0; point < GF_I8_LINE_POINTS; point++) {
      points[point] += line->filter[tap][point] * weight;
    }
  }
}

static void pack_winograd_blocks(void *argument, int64_t begin, int64_t end,
                                 __attribute__((unused)) int thread) {
  const packing job = *(const packing *)argument;
  const gf_i8_filter filter = *job.filter;
  const int64_t terms = job.line ? filter.depth / job.line->taps : job.inputs;
  for (int64_t row = begin * job.words; row < end * job.words; row++) {
    int64_t block = row / job.words, word = row % job.words;
    int16_t values[GF_I8_WINOGRAD_POINTS][GF_I8_LANES][2];
    memset(values, 0, (size_t)job.points * sizeof *values);
    for (int lane = 0; lane < GF_MIN(GF_I8_LANES, filter.channels - block * GF_I8_LANES); lane++) {
      const int64_t first = (block * GF_I8_LANES + lane) * filter.depth;
      for (int half = 0; half < GF_MIN(2, terms - 2 * word); half++) {
        int points[GF_I8_WINOGRAD_POINTS];
        if (job.line) {
          transform_line(&job, first, 2 * word + half, points);
        } else {
          transform_window(&filter, first + 2 * word + half, job.inputs, points);
        }
        for (int point = 0; point < job.points; point++) {
          values[point][gf_i8_lane(lane)][half] = (int16_t)points[point];
        }
      }
    }
    for (int point = 0; point < job.points; point++) {
      memcpy(job.panels + ((block * job.points + point) * job.words + word) * GF_I8_LANES,
             values[point], sizeof values[point]);
    }
  }
}

static gf_status pack_with(const gf_context *context, gf_arena *arena, packing job,
                           gf_range_body *body, const int32_t **panels) {
  int64_t blocks = gf_ceil_div(job.filter->channels, GF_I8_LANES);
  int64_t block_words = job.points * job.words * GF_I8_LANES;
  GF_TRY_ALLOC(*panels = job.panels =
                   gf_arena_alloc(arena, (size_t)(blocks * block_words) * sizeof *job.panels));
  return gf_parallel_for(context, blocks, gf_i8_grain(block_words), body, &job);
}

gf_status gf_i8_pack(const gf_context *context, gf_arena *arena, const gf_i8_filter *filter,
                     gf_i8_format format, const int32_t **panels) {
  packing job = {
      .filter = filter, .format = format, .words = gf_i8_words(format, filter->depth), .points = 1};
  return pack_with(context, arena, job, pack_blocks, panels);
}

gf_status gf_i8_pack_winograd(const gf_context *context, gf_arena *arena,
                              const gf_i8_filter *filter, const gf_i8_line *line, int64_t inputs,
                              const int32_t **panels) {
  const int64_t words = gf_i8_words(GF_I8_PAIRS, line ? filter->depth / line->taps : inputs);
  packing job = {.filter = filter,
                 .format = GF_I8_PAIRS,
                 .words = words,
                 .line = line,
                 .inputs = inputs,
                 .points = line ? line->points : GF_I8_WINOGRAD_POINTS};
  return pack_with(context, arena, job, pack_winograd_blocks, panels);
}

gf_status gf_i8_pack_scalings(gf_arena *arena, const gf_i8_filter *filter,
                              const gf_qscaling *scalings, int excess, gf_i8_output *output) {
  gf_i8_scaling *blocks;
  GF_NEW(blocks, arena, gf_ceil_div(filter->channels, GF_I8_LANES));
  for (int64_t c = 0; c < filter->channels; c++) {
    gf_qscaling scaling = scalings ? scalings[c] : (gf_qscaling){};
    scaling.bias =
        (int32_t)((uint32_t)scaling.bias - (uint32_t)excess * (uint32_t)filter->totals[c]);
    output->shifts_left |= gf_i8_set_scaling(&blocks[c / GF_I8_LANES], c % GF_I8_LANES, scaling);
  }
  output->scaling = blocks;
  return GF_OK;
}
