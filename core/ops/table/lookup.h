// The stateless op that a lookup in a table of fixed contents runs as. It never appears in a file.
#pragma once

// Its inputs: the table's keys, the keys wanted, the default, and the table's values.
#define GF_LIST_LOOKUP_OP "_ListLookup"
