// A GraphDef has one name for a node, but a signature may give an input and an output one key. The
// input's node then has the key for its name, and the output's has this after it. Fetching the key
// gives the output.
#pragma once

#define GF_OUTPUT_SUFFIX "/as_output"
