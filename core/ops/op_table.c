#include "core/ops/op_table.h"

#include <pthread.h>

#include "core/graph/signature.h"

#define FAMILY(name) extern const gf_op_family gf_##name##_ops;
#include "op_families.inc"
#undef FAMILY

static const gf_op_family *const families[] = {
#define FAMILY(name) &gf_##name##_ops,
#include "op_families.inc"
#undef FAMILY
};

// Built once, and kept for the life of the process.
static gf_arena arena;
static gf_strmap by_name = {.arena = &arena};
static GF_LIST(const gf_op *) ops;
static gf_status problem;

static gf_status add_op(gf_op *op) {
  GF_REQUIRE(gf_strmap_get(&by_name, gf_bytes_of(op->name)) == GF_NOT_MAPPED, "it has two rows");
  gf_signature *signature;
  GF_NEW(signature, &arena, 1);
  GF_TRY(gf_signature_parse(&arena, op, signature));
  op->signature = signature;
  GF_PUSH(&arena, ops, op);
  return gf_strmap_set(&by_name, gf_bytes_of(op->name), (int64_t)ops.count - 1);
}

static void build(void) {
  for (size_t f = 0; f < GF_COUNT_OF(families); f++) {
    for (size_t i = 0; i < families[f]->count; i++) {
      gf_status status = add_op(&families[f]->ops[i]);
      if (status) {
        gf_status_free(problem);
        problem = gf_status_prefix(status, "op %s", families[f]->ops[i].name);
      }
    }
  }
}

static void build_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, build);
}

const gf_op *gf_op_find(const char *name) {
  build_once();
  int64_t index = gf_strmap_get(&by_name, gf_bytes_of(name));
  return index == GF_NOT_MAPPED ? NULL : ops.items[index];
}

const gf_op_family *const *gf_op_families(size_t *count) {
  build_once();
  *count = GF_COUNT_OF(families);
  return families;
}

const char *gf_op_table_problem(void) {
  build_once();
  return problem ? gf_status_message(problem) : NULL;
}
