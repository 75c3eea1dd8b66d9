// The CTC decoders: each item of the batch is decoded apart, and then the paths are listed.
#include <inttypes.h>

#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/nn/beam_search.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS decoding {
  const gf_kernel_call *call;
  int64_t steps, batch, classes, paths;
  bool merges_repeats;
  gf_span *spans;   // [batch, paths]: where in `labels` each path is.
  int32_t *labels;  // [batch, paths, steps]
} decoding;

static int64_t steps_of(const decoding *job, int64_t item) {
  return ((const int32_t *)job->call->inputs[1].data)[item];
}

static const void *logits_at(const decoding *job, int64_t step, int64_t item) {
  const gf_tensor *logits = job->call->inputs;
  return (const char *)logits->data +
         (step * job->batch + item) * job->classes * gf_dtype_size(logits->dtype);
}

static void give_score(const decoding *job, int64_t slot, double score) {
  gf_tensor_set_real(&job->call->outputs[3 * job->paths], slot, score);
}

// Adds the first greatest logit to `sum`.
#define DEFINE_CHOICE(name, T)                                                                \
  static gf_status name(const decoding *job, const void *step, int32_t *label, double *sum) { \
    const T *logits = step;                                                                   \
    T best = logits[0];                                                                       \
    int64_t chosen = 0;                                                                       \
    GF_POLLED_FOR(job->call->context, i, 0, job->classes) {                                   \
      if (__builtin_expect(logits[i] > best, 0)) {                                            \
        best = logits[i];                                                                     \
        chosen = i;                                                                           \
      }                                                                                       \
    }                                                                                         \
    *label = (int32_t)chosen;                                                                 \
    *sum += best;                                                                             \
    return GF_OK;                                                                             \
  }
DEFINE_CHOICE(choose_float, float)
DEFINE_CHOICE(choose_double, double)

static gf_status decode_greedily(void *argument, int64_t begin, int64_t end,
                                 __attribute__((unused)) int thread) {
  const decoding *job = argument;
  const int64_t blank = (gf_attr_int(job->call->node, "blank_index") + job->classes) % job->classes;
  const bool is_float = job->call->inputs->dtype == GF_FLOAT;
  for (int64_t item = begin; item < end; item++) {
    gf_span path = {.first = item * job->steps};
    double sum = 0;
    int32_t label = -1;
    for (int64_t step = 0; step < steps_of(job, item); step++) {
      const int32_t previous = label;
      GF_TRY(
          (is_float ? choose_float : choose_double)(job, logits_at(job, step, item), &label, &sum));
      if (label != blank && !(job->merges_repeats && label == previous)) {
        job->labels[path.first + path.count++] = label;
      }
    }
    job->spans[item] = path;
    give_score(job, item, 0 - sum);
  }
  return GF_OK;
}

// A prefix is read from its end, so its labels lie at the end of their room.
static gf_status keep_path(const decoding *job, int64_t slot, const gf_prefix *prefix) {
  gf_span path = {.first = (slot + 1) * job->steps};
  give_score(job, slot, prefix->total);
  for (; prefix->parent; prefix = prefix->parent) {
    if (!job->merges_repeats || prefix->label != prefix->parent->label) {
      job->labels[--path.first] = prefix->label;
      path.count++;
    }
    GF_TRY(gf_poll_after(job->call->context, 1));
  }
  job->spans[slot] = path;
  return GF_OK;
}

static gf_status search_item(const decoding *job, int64_t item) {
  const gf_context *context = job->call->context;
  const gf_dtype dtype = job->call->inputs->dtype;
  GF_SCRATCH(arena, context);
  gf_beam beam = {.context = context,
                  .arena = &arena,
                  .width = gf_attr_int(job->call->node, "beam_width"),
                  .classes = job->classes};
  double *logits;
  GF_NEW_UNSET(logits, &arena, job->classes);
  GF_TRY(gf_beam_start(&beam));
  for (int64_t step = 0; step < steps_of(job, item); step++) {
    const char *given = logits_at(job, step, item);
    GF_FOR_EACH_SPAN(context, span, job->classes, 1) {
      gf_convert_aligned(GF_DOUBLE, logits + span.first, dtype,
                         given + span.first * gf_dtype_size(dtype), span.count);
    }
    GF_TRY(gf_beam_step(&beam, logits));
  }
  GF_TRY(gf_beam_rank(&beam));
  GF_REQUIRE((int64_t)beam.ranked.count >= job->paths,
             "top_paths is %" PRId64 ", but sequence %" PRId64 " has only %zu", job->paths, item,
             beam.ranked.count);
  for (int64_t path = 0; path < job->paths; path++) {
    GF_TRY(keep_path(job, item * job->paths + path, beam.ranked.items[path]));
  }
  return GF_OK;
}

static gf_status search_items(void *argument, int64_t begin, int64_t end,
                              __attribute__((unused)) int thread) {
  for (int64_t item = begin; item < end; item++) {
    GF_TRY(search_item(argument, item));
  }
  return GF_OK;
}

static gf_status list_path(const decoding *job, int path) {
  const gf_kernel_call *call = job->call;
  const int indices = path, values = path + (int)job->paths, shape = values + (int)job->paths;
  int64_t total = 0, longest = 0;
  GF_POLLED_FOR(call->context, item, 0, job->batch) {
    total += job->spans[item * job->paths + path].count;
    longest = GF_MAX(longest, job->spans[item * job->paths + path].count);
  }
  GF_TRY(gf_kernel_allocate(call, indices, &GF_SHAPE(total, 2)));
  GF_TRY(gf_kernel_allocate(call, values, &GF_SHAPE(total)));
  GF_TRY(gf_kernel_allocate(call, shape, &GF_SHAPE(2)));
  gf_tensor_set_int(&call->outputs[shape], 0, job->batch);
  gf_tensor_set_int(&call->outputs[shape], 1, longest);
  int64_t *coordinates = call->outputs[indices].data, *labels = call->outputs[values].data;
  GF_POLLED_FOR(call->context, item, 0, job->batch) {
    const gf_span span = job->spans[item * job->paths + path];
    GF_POLLED_FOR(call->context, i, 0, span.count) {
      *coordinates++ = item;
      *coordinates++ = i;
      *labels++ = job->labels[span.first + i];
    }
  }
  return GF_OK;
}

// `work` is for one logit, in simple operations.
static gf_status decode(const gf_kernel_call *call, gf_fallible_body *decode_items, int64_t work) {
  const int64_t *sizes = call->inputs->shape.dims;
  decoding job = {.call = call,
                  .steps = sizes[0],
                  .batch = sizes[1],
                  .classes = sizes[2],
                  .paths = call->output_count / 3,
                  .merges_repeats = gf_attr_bool(call->node, "merge_repeated")};
  GF_POLLED_FOR(call->context, item, 0, job.batch) {
    GF_REQUIRE(steps_of(&job, item) <= job.steps,
               "sequence %" PRId64 " has length %" PRId64 ", but the logits have %" PRId64 " steps",
               item, steps_of(&job, item), job.steps);
  }
  GF_TRY(gf_kernel_allocate(call, call->output_count - 1, &GF_SHAPE(job.batch, job.paths)));
  GF_NEW_UNSET(job.spans, call->scratch, job.batch * job.paths);
  GF_NEW_UNSET(job.labels, call->scratch, gf_saturating_mul(job.batch * job.paths, job.steps));
  GF_TRY(gf_parallel_try(call->context, job.batch,
                         gf_grain_for(gf_saturating_mul((job.steps + 1) * job.classes, work)),
                         decode_items, &job));
  for (int path = 0; path < job.paths; path++) {
    GF_TRY(list_path(&job, path));
  }
  return GF_OK;
}

static gf_status run_greedy(const gf_kernel_call *call) {
  return decode(call, decode_greedily, 1);
}

static gf_status run_beam_search(const gf_kernel_call *call) {
  return decode(call, search_items, 32);
}

static const gf_kernel rows[] = {{"CTCGreedyDecoder", run_greedy},
                                 {"CTCBeamSearchDecoder", run_beam_search}};

GF_KERNEL_FAMILY(ctc, rows);
