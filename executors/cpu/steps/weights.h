// Packed weights. Steps ask for them while a plan is built; then all that are new are folded and
// packed in one parallel pass, into one block. Plans of one program share what they have in common.
//
// A plan that runs once *streams* its weights instead: each stage's are packed just before it runs,
// into one buffer that all stages use in turn. That touches far fewer fresh pages.
#pragma once

#include "executors/cpu/steps/step.h"

typedef struct gf_packing gf_packing;

// Packs rows [first_row, end_row) of the source.
typedef void gf_packer(const gf_packing *packing, const gf_microkernels *simd, void *to,
                       int64_t first_row, int64_t end_row);

// Every field is a part of the key, the scale by its contents.
struct GF_NAMED_FIELDS gf_packing {
  gf_packer *pack;
  const void *source;
  const float *scale;  // groups * columns of them, padded; or null.
  int64_t groups, rows, columns, row_stride, column_stride, panel_columns;
  int64_t variant[4];  // The packer's own.
  size_t bytes;
};

// The plain packer: one packed matrix a group, from the source's columns side by side.
gf_packer gf_pack_panels;
gf_packing gf_panel_packing(const gf_microkernels *simd, gf_packing packing);

// A program's. Thread-safe.
typedef struct gf_weight_store gf_weight_store;
gf_status gf_weight_store_create(gf_arena *arena, gf_weight_store **store);

// A plan's. It keeps its weights until its arena is freed.
typedef struct gf_weights gf_weights;
gf_status gf_weights_create(gf_arena *arena, gf_weight_store *store, gf_weights **weights);

// `*packed` is set by gf_weights_pack at the latest. Only a `lasting` source, one that lives as
// long as the program, is shared with other plans.
gf_status gf_weights_request(gf_weights *weights, const gf_packing *packing, bool lasting,
                             const void **packed);

// Notes that the requests since the last call are this step's.
void gf_weights_assign(gf_weights *weights, gf_step *step);

// Weights that are packed together.
typedef struct gf_packing_list gf_packing_list;
gf_status gf_packing_list_run(gf_packing_list *list, const gf_context *context);

// Moves what it can of a step's weights to a list, which it creates if that is null. They are then
// valid from the time the list has run until another does.
gf_status gf_weights_stream(gf_weights *weights, const gf_step *step, gf_packing_list **list);

// Packs all that is not streamed.
gf_status gf_weights_pack(gf_weights *weights, const gf_context *context,
                          const gf_microkernels *simd);
