// How a struct may be initialised. Every struct of three fields or more has one of these marks, as
// does a pair whose order is not obvious; scripts/check_structs.py checks the first.
#pragma once

// An initialiser that does not name its fields is a compile error, so adding or moving a field
// cannot send a value to its neighbour. Write `{}` for all zeros: `{0}` names no field.
#if __has_attribute(designated_init)
#define GF_NAMED_FIELDS __attribute__((designated_init))
#else
#define GF_NAMED_FIELDS
#endif

// The rows of a table, which read best as columns.
#define GF_TABLE_ROW
