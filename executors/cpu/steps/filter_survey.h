// What Winograd's guard must know of a filter. It is found once, as weights are packed.
#pragma once

#include "executors/cpu/steps/weights.h"

typedef struct gf_filter_survey {
  // False if every output must be a plain sum, whatever the input. That is so if a weight is not
  // finite or is huge; if an output channel's weights are small integers, or such times a power of
  // two, whose sums users expect to be exact; or if one is all but blind to a tap or to many input
  // channels, so that bright values there would hide what it does read from the guard.
  bool suits_tiles;
  // For each input channel, the square of how strongly it is read, up to one. Padded.
  _Alignas(GF_ALIGNMENT) float energy_weights[];
} gf_filter_survey;

// The packing that surveys the filter which `panels` packs. The weights are repeated for that many
// phases.
gf_packing gf_survey_packing(const gf_packing *panels, int64_t taps, int64_t phases);
