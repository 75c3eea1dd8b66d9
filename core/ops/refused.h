// What to tell someone whose graph needs an op that never runs here.
#pragma once

// Sentences without the last full stop that say what such a model is, and any way around it. Null
// for most ops.
const char *gf_advice_on_op(const char *op);
