// A batch, run a few samples at a time. One thread takes a *shard* of the batch through many steps,
// so the shard stays in that core's cache, and no barrier or other core is involved. Steps have
// chosen their algorithms by then, so sharding changes no result.
#pragma once

#include "executors/cpu/plan/plan.h"

// Where it pays, replaces consecutive steps that treat each of `batch` samples apart by one whole
// step, which has a plan for one shard.
gf_status gf_shard_batch(const gf_context *context, const gf_preparation *preparation, int threads,
                         int64_t batch, gf_steps *steps);
