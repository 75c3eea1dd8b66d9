// The vector kernels of the integer program, compiled once for each instruction set. They see only
// pointers and sizes. They may read up to GF_I8_SLACK bytes past an operand of codes and write as
// far past scratch memory, but store exactly their results.
#pragma once

#include "core/integer/program/program.h"

enum {
  GF_I8_LANES = 16,  // Channels in a block.
  GF_I8_SLACK = 64,
  GF_I8_WINOGRAD_OUTPUT = 4,  // A tile's outputs along each axis,
  GF_I8_WINOGRAD_INPUT = 6,   // and its inputs.
  GF_I8_WINOGRAD_POINTS = GF_I8_WINOGRAD_INPUT * GF_I8_WINOGRAD_INPUT,
  GF_I8_WINOGRAD_LIMIT = 1 << 25,  // Sums of smaller magnitude come out exact.
  GF_I8_LINE_POINTS = 8,           // With more, transformed weights would not fit 16 bits.
  GF_I8_LINE_LOST_BITS = 3,
  GF_I8_LINE_LIMIT = 1 << (31 - GF_I8_LINE_LOST_BITS),
};

// Where a block keeps a channel's 32-bit values. In this order AVX2 narrows them without a shuffle.
static inline int gf_i8_lane(int channel) {
  return (channel & 3) | (channel & 4) << 1 | (channel & 8) >> 1;
}

// A block's gf_qscaling.
typedef struct GF_NAMED_FIELDS gf_i8_scaling {
  int32_t bias[GF_I8_LANES], left[GF_I8_LANES], right[GF_I8_LANES];  // By gf_i8_lane.
  int16_t multiplier[GF_I8_LANES];
} gf_i8_scaling;

// How sums become codes, and where they go.
typedef struct GF_NAMED_FIELDS gf_i8_output {
  const gf_qop *op;
  const gf_i8_scaling *scaling;
  bool shifts_left;
  const uint8_t *residual;  // Laid out as `data`; may be null.
  void *data;               // For GF_Q_CONV_SUMS, the biased sums themselves.
  ptrdiff_t stride;         // In elements, between pixels.
  int channels;
} gf_i8_output;

// One 32-bit word of a product's operand holds two 16-bit values, or four bytes.
typedef enum gf_i8_format { GF_I8_PAIRS, GF_I8_QUADS } gf_i8_format;

// Copies the windows of some output pixels into rows. Pairs are codes less `zero`; quads are codes.
typedef struct GF_NAMED_FIELDS gf_i8_gather_job {
  gf_i8_format format;
  const gf_qwindow *window;  // Null if the rows are the input's own pixels, end to end.
  const int32_t *input_dims, *output_dims;
  const uint8_t *input;
  int zero;
  int32_t first, count;
  uint8_t *rows;
  ptrdiff_t row_bytes;
} gf_i8_gather_job;

// Multiplies rows by one panel of weights, [words, GF_I8_LANES] words.
typedef struct GF_NAMED_FIELDS gf_i8_product_job {
  gf_i8_format format;
  const uint8_t *rows;
  ptrdiff_t row_bytes;
  int row_count, words;
  const int32_t *panel;  // The next one follows it, and is prefetched.
  gf_i8_output output;
} gf_i8_product_job;

// Winograd's method along one axis of the image. The other axis's taps count as channels.
typedef struct GF_NAMED_FIELDS gf_i8_line {
  int axis, points, outputs, taps;
  int16_t input[GF_I8_LINE_POINTS][GF_I8_LINE_POINTS];   // [point][input]
  int filter[GF_I8_LINE_POINTS][GF_I8_LINE_POINTS];      // [tap][point]
  int32_t output[GF_I8_LINE_POINTS][GF_I8_LINE_POINTS];  // [output][point]
} gf_i8_line;

// A run of the tiles of a convolution, which are numbered by image, row and column.
typedef struct GF_NAMED_FIELDS gf_i8_winograd_job {
  const gf_i8_line *line;  // Null for a 3x3 filter that is transformed along both axes.
  const gf_qwindow *window;
  const int32_t *input_dims, *output_dims;
  const uint8_t *input;
  int zero;
  int32_t first, count;
  int16_t *points;  // [point, count, depth]
  int depth;        // With room to write each tap's channels in whole blocks.
  // For the output only.
  int words;
  const int32_t *panels;  // One for each point.
  int32_t *sums;          // Scratch: [count, point, GF_I8_LANES].
  gf_i8_output output;
} gf_i8_winograd_job;

// Output pixels whose taps all move `step` bytes from one to the next.
typedef struct GF_NAMED_FIELDS gf_i8_taps_job {
  const uint8_t *const *taps;
  int pairs;  // Of taps.
  int pixels;
  ptrdiff_t step;
  // [blocks, pairs, GF_I8_LANES] words, with a scaling for each block. If `is_uniform`, one block's
  // words and one scaling serve throughout.
  const int32_t *weights;
  bool is_uniform;
  gf_i8_output output;
} gf_i8_taps_job;

// GF_Q_ADD or GF_Q_MULTIPLY on rows of `output.channels` codes. A stride of zero repeats a row.
typedef struct GF_NAMED_FIELDS gf_i8_binary_job {
  const uint8_t *operands[2];
  ptrdiff_t strides[2];
  int rows;
  gf_i8_output output;
} gf_i8_binary_job;

typedef struct GF_NAMED_FIELDS gf_i8_kernels {
  const char *name;
  int quad_limit;     // The largest magnitude of weights that quads take without saturating.
  int quad_speed_up;  // Over pairs.
  int pair_rate;      // Multiply-adds a cycle.
  int tile_rows;
  void (*gather)(const gf_i8_gather_job *job);
  void (*product)(const gf_i8_product_job *job);
  void (*winograd_input)(const gf_i8_winograd_job *job);
  void (*winograd_output)(const gf_i8_winograd_job *job);
  void (*weigh_taps)(const gf_i8_taps_job *job);
  void (*max_taps)(const gf_i8_taps_job *job);
  void (*binary)(const gf_i8_binary_job *job);
  void (*quantize)(const gf_qop *op, const float *values, ptrdiff_t count, uint8_t *codes);
  void (*look_up)(const uint8_t *table, const uint8_t *input, ptrdiff_t count, uint8_t *output);
} gf_i8_kernels;
