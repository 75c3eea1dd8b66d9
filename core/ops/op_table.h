// The op table. Each file named FAMILY_ops.c below this folder ends with GF_OP_FAMILY(FAMILY,
// rows), and the build lists it here. See core/graph/op.h for a row, and gf_op_find.
#pragma once

#include "core/graph/op.h"

typedef struct GF_NAMED_FIELDS gf_op_family {
  const char *name;
  gf_op *ops;
  size_t count;
} gf_op_family;

#define GF_OP_FAMILY(family, table)        \
  const gf_op_family gf_##family##_ops = { \
      .name = #family, .ops = table, .count = GF_COUNT_OF(table)}

const gf_op_family *const *gf_op_families(size_t *count);

// Why the table could not be built: a malformed signature or a repeated name. Null if all is well.
const char *gf_op_table_problem(void);
