// Memory that lives as long as a plan and is freed with it, all at once.
#pragma once

#include <stdint.h>

#include "core/base/fields.h"

#define GF_DSP_VECTOR 128

typedef struct GF_NAMED_FIELDS {
  void *chunks;  // each starts with a pointer to the one before
  uint8_t *cursor;
  uint32_t left;
  uint32_t used, limit;
} gf_dsp_pool;

// Uninitialised, aligned to a vector and rounded up to whole ones. NULL past the limit.
void *gf_dsp_pool_take(gf_dsp_pool *pool, uint64_t bytes);

void gf_dsp_pool_free(gf_dsp_pool pool);
