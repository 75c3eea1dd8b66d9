// Small models for tensorflow-text's fast tokenizers, as uint8 vectors in the arena.
#pragma once

#include "tests/support/testing.h"

// Its vocabulary is, by id: [UNK] a abc ##b ##d !
// A word may have eight bytes.
gf_tensor test_wordpiece_model(gf_arena *arena, bool splits_words);

// It turns "A" into "xy" and a NUL into "y", and drops "-".
gf_tensor test_normalizer_model(gf_arena *arena);
