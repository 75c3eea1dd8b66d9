#include "core/formats/saved_model/signature_tensors.h"

#include "core/formats/saved_model/shape_proto.h"

enum { SPARSE_SPEC = 1, RAGGED_SPEC = 3 };  // Of TypeSpecProto's classes.

static const char *const sparse_parts[] = {"indices", "values", "dense_shape"};

static gf_status add_alias(gf_module *module, gf_alias alias, const char *tensor) {
  GF_TRY_ALLOC(alias.key);
  GF_REQUIRE(*tensor, "'%s' in the signature names no tensor", alias.key);
  GF_TRY(gf_graph_resolve(module->graph, "signature tensor", tensor, &alias.edge));
  GF_PUSH(&module->arena, module->aliases, alias);
  return GF_OK;
}

static gf_status describe(const Tf__TensorInfo *info, gf_alias *alias) {
  alias->dtype = (gf_dtype)(info->dtype % 100);  // Reference types are numbered from 100 up.
  alias->shape = GF_UNKNOWN_SHAPE;
  return info->tensor_shape ? gf_shape_from_proto(info->tensor_shape, &alias->shape) : GF_OK;
}

static gf_status add_sparse(gf_module *module, const gf_alias *whole,
                            const Tf__TensorInfo__CooSparse *sparse) {
  const char *tensors[] = {sparse->indices_tensor_name, sparse->values_tensor_name,
                           sparse->dense_shape_tensor_name};
  const gf_dtype types[] = {GF_INT64, whole->dtype, GF_INT64};
  const gf_shape shapes[] = {GF_SHAPE(GF_UNKNOWN, whole->shape.rank), GF_SHAPE(GF_UNKNOWN),
                             GF_SHAPE(whole->shape.rank)};
  for (size_t i = 0; i < GF_COUNT_OF(tensors); i++) {
    const char *key = gf_arena_printf(&module->arena, "%s/%s", whole->key, sparse_parts[i]);
    GF_TRY(add_alias(
        module,
        (gf_alias){
            .key = key, .is_output = whole->is_output, .dtype = types[i], .shape = shapes[i]},
        tensors[i]));
  }
  return GF_OK;
}

static const char *part_key(gf_arena *arena, const char *key,
                            const Tf__TensorInfo__CompositeTensor *composite, size_t index) {
  const int kind = composite->type_spec ? composite->type_spec->type_spec_class : 0;
  if (kind == SPARSE_SPEC && index < GF_COUNT_OF(sparse_parts)) {
    return gf_arena_printf(arena, "%s/%s", key, sparse_parts[index]);
  }
  if (kind == RAGGED_SPEC) {
    return index == 0 ? gf_arena_printf(arena, "%s/values", key)
                      : gf_arena_printf(arena, "%s/row_splits_%zu", key, index - 1);
  }
  return gf_arena_printf(arena, "%s/%zu", key, index);
}

gf_status gf_add_signature_tensor(gf_module *module, const char *key, const Tf__TensorInfo *info,
                                  bool is_output) {
  GF_REQUIRE(info, "'%s' in the signature names no tensor", key);
  gf_alias alias = {.key = key, .is_output = is_output};
  const Tf__TensorInfo__CompositeTensor *composite = info->composite_tensor;
  if (!composite) {
    GF_TRY(describe(info, &alias));
    return info->coo_sparse ? add_sparse(module, &alias, info->coo_sparse)
                            : add_alias(module, alias, info->name);
  }
  for (size_t i = 0; i < composite->n_components; i++) {
    alias.key = part_key(&module->arena, key, composite, i);
    GF_TRY(describe(composite->components[i], &alias));
    GF_TRY(add_alias(module, alias, composite->components[i]->name));
  }
  return GF_OK;
}
