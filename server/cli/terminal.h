// Writing for a person at a terminal.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/base/fields.h"

// Writes text that came from a graph or a request, with control characters made visible.
void gf_print_text(FILE *stream, const char *text);
void gf_print_line(FILE *stream, const char *prefix, const char *text);

// Shows on standard error, if that is a terminal, how long slow work has taken so far.
typedef struct GF_NAMED_FIELDS gf_progress {
  const char *label;
  bool is_shown;
  pthread_t thread;
  sem_t finished;
} gf_progress;

void gf_progress_start(gf_progress *progress, const char *label);
void gf_progress_stop(gf_progress *progress);
