#include "core/executor/registry.h"

#include "core/base/suggest.h"

gf_status gf_executors_add(gf_executors *executors, gf_executor *executor) {
  gf_status status = GF_OK;
  if (gf_executors_find(executors, executor->name)) {
    status = gf_invalid("there is already an executor called '%s'", executor->name);
  } else if (executors->count == GF_MAX_EXECUTORS) {
    status = gf_invalid("there can be at most %d executors", GF_MAX_EXECUTORS);
  }
  if (status) {
    executor->type->destroy(executor);
    return status;
  }
  executors->items[executors->count++] = executor;
  return GF_OK;
}

void gf_executors_destroy(gf_executors *executors) {
  while (executors->count > 0) {
    gf_executor *executor = executors->items[--executors->count];
    executor->type->destroy(executor);
  }
}

gf_executor *gf_executors_find(const gf_executors *executors, const char *name) {
  for (int i = 0; i < executors->count; i++) {
    gf_executor *executor = executors->items[i];
    if (gf_streq(executor->name, name) || (executor->alias && gf_streq(executor->alias, name))) {
      return executor;
    }
  }
  return NULL;
}

gf_status gf_executors_require(const gf_executors *executors, const char *name,
                               gf_executor **executor) {
  *executor = gf_executors_find(executors, name);
  if (*executor) {
    return GF_OK;
  }
  gf_suggestions suggestions = {.wanted = name};
  for (int i = 0; i < executors->count; i++) {
    gf_suggestions_offer(&suggestions, executors->items[i]->name);
  }
  return gf_invalid("there is no executor called '%s'%s", name, gf_suggestions_text(&suggestions));
}

gf_executor *gf_executors_host(const gf_executors *executors) {
  for (int i = 0; i < executors->count; i++) {
    if (executors->items[i]->type->is_host) {
      return executors->items[i];
    }
  }
  return NULL;
}

gf_executor_info gf_executor_describe(const gf_executor *executor) {
  gf_executor_info info = {};
  executor->type->describe(executor, &info);
  return info;
}
