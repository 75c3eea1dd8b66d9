#include "core/plugin/loader.h"

#include <dlfcn.h>

#include "core/plugin/call.h"

int gf_plugin_result(graphfuse_call *call, gf_status status) {
  if (!status) {
    return 0;
  }
  if (call->failure) {
    gf_status_free(status);
  } else {
    call->failure = status;
  }
  return 1;
}

gf_status gf_plugin_outcome(graphfuse_call *call, int result, const char *plugin) {
  gf_status failure = call->failure;
  call->failure = GF_OK;
  if (failure) {
    return gf_status_prefix(failure, "plug-in '%s'", plugin);
  }
  return result ? gf_error(GF_INTERNAL, "plug-in '%s' failed without saying why", plugin) : GF_OK;
}

void gf_plugin_copy_struct(void *to, const void *from) {
  size_t size = GF_MIN(*(size_t *)to, *(const size_t *)from);
  if (size > sizeof size) {
    memcpy((size_t *)to + 1, (const size_t *)from + 1, size - sizeof size);
  }
}

gf_status gf_plugins_load(const char *path, gf_executors *executors, gf_passes *passes) {
  const gf_context context = {.limits = &gf_default_limits};
  GF_SCRATCH(arena, &context);
  // Without a slash, dlopen would search the system's folders instead.
  const char *file = strchr(path, '/') ? path : gf_arena_printf(&arena, "./%s", path);
  GF_TRY_ALLOC(file);
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): plug-ins are loaded before any thread starts.
  GF_REQUIRE(library, "cannot load the plug-in: %s", dlerror());
  __typeof__(graphfuse_plugin_init) *init = dlsym(library, "graphfuse_plugin_init");
  if (!init) {
    dlclose(library);
    return gf_invalid("'%s' is not a plug-in: it exports no graphfuse_plugin_init", path);
  }
  graphfuse_call call = {
      .context = &context, .arena = &arena, .executors = executors, .passes = passes};
  return gf_plugin_outcome(&call, init(&gf_plugin_api, &call), path);
}
