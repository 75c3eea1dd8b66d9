#include "core/passes/registry.h"

#include "core/base/suggest.h"

#define FAMILY(name) extern const gf_pass_family gf_##name##_transforms;
#include "transforms.inc"
#undef FAMILY
#define FAMILY(name) extern const gf_pass_family gf_##name##_optimizers;
#include "optimizers.inc"
#undef FAMILY

static const struct {
  const gf_pass_family *family;
  const char *kind;
} built_in[] = {
#define FAMILY(name) {&gf_##name##_transforms, "transform"},
#include "transforms.inc"
#undef FAMILY
#define FAMILY(name) {&gf_##name##_optimizers, "optimizer"},
#include "optimizers.inc"
#undef FAMILY
};

// The built-in passes and then the plug-ins; null past the last.
static const gf_pass *pass_at(const gf_passes *plugins, size_t index, const char **kind) {
  for (size_t i = 0; i < GF_COUNT_OF(built_in); i++) {
    if (index < built_in[i].family->count) {
      *kind = built_in[i].kind;
      return &built_in[i].family->passes[index];
    }
    index -= built_in[i].family->count;
  }
  *kind = "plugin";
  return plugins && index < (size_t)plugins->count ? plugins->items[index] : NULL;
}

const gf_pass *gf_passes_find(const gf_passes *plugins, const char *name) {
  const char *kind;
  for (size_t i = 0;; i++) {
    const gf_pass *pass = pass_at(plugins, i, &kind);
    if (!pass || gf_streq(pass->name, name)) {
      return pass;
    }
  }
}

gf_status gf_passes_add(gf_passes *plugins, const gf_pass *pass) {
  GF_REQUIRE(!gf_passes_find(plugins, pass->name), "there is a pass called '%s' already",
             pass->name);
  GF_REQUIRE(plugins->count < GF_MAX_PLUGIN_PASSES, "plug-ins may add at most %d passes",
             GF_MAX_PLUGIN_PASSES);
  plugins->items[plugins->count++] = pass;
  return GF_OK;
}

gf_status gf_passes_require(const gf_passes *plugins, const char *role, const char *name,
                            const gf_pass **pass) {
  *pass = gf_passes_find(plugins, name);
  if (*pass) {
    return GF_OK;
  }
  gf_suggestions suggestions = {.wanted = name};
  const char *kind;
  for (size_t i = 0; pass_at(plugins, i, &kind); i++) {
    gf_suggestions_offer(&suggestions, pass_at(plugins, i, &kind)->name);
  }
  return gf_invalid("unknown %s '%s'%s", role, name, gf_suggestions_text(&suggestions));
}

static gf_status describe_pass(gf_arena *arena, const gf_pass *pass, const char *kind,
                               cJSON *array) {
  cJSON *entry = cJSON_CreateObject(), *names;
  GF_TRY_ALLOC(cJSON_AddItemToArray(array, entry));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", pass->name));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "kind", kind));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "summary", pass->summary ? pass->summary : ""));
  GF_TRY_ALLOC(names = cJSON_AddArrayToObject(entry, "parameters"));
  gf_parameter_names parameters;
  GF_TRY(gf_pass_parameter_names(arena, pass, &parameters));
  for (size_t i = 0; i < parameters.count; i++) {
    GF_TRY_ALLOC(cJSON_AddItemToArray(names, cJSON_CreateString(parameters.items[i])));
  }
  return GF_OK;
}

gf_status gf_passes_describe(const gf_passes *plugins, cJSON *array) {
  GF_CLEANUP(gf_arena_free) gf_arena scratch = {};
  const char *kind;
  for (size_t i = 0;; i++) {
    const gf_pass *pass = pass_at(plugins, i, &kind);
    if (!pass) {
      return GF_OK;
    }
    GF_TRY(describe_pass(&scratch, pass, kind, array));
  }
}
