// Runs graphs on the samples: the float one for its ranges, and both for the error.
#include <math.h>

#include "core/base/report.h"
#include "core/inspect/compare.h"
#include "core/quantize/job.h"
#include "core/runtime/session.h"

enum { MEASURED_RUNS = 64, LANES = 8 };

static int64_t batch_size_of(const gf_quantizer *job, const gf_feed *feed) {
  const gf_graph *graph = job->module->graph;
  const gf_node *node = graph->nodes[feed->edge.node];
  gf_shape declared =
      gf_node_is_placeholder(node) ? gf_placeholder_shape(graph, node) : GF_UNKNOWN_SHAPE;
  if (job->options->batch_size) {
    return job->options->batch_size;
  }
  return declared.rank > 0 && declared.dims[0] > 0 ? declared.dims[0] : 1;
}

static gf_status cut(gf_quantizer *job, gf_tensor stack, int64_t size, gf_samples *batches) {
  int64_t total = stack.shape.rank > 0 ? stack.shape.dims[0] : 0;
  if (gf_tensor_elements(&stack) == 0 || total == 0) {
    GF_REQUIRE(stack.shape.rank == 0, "its samples, of shape %s, hold no values",
               GF_SHAPE_TEXT(&stack.shape));
    GF_PUSH(job->arena, *batches, stack);
  }
  for (int64_t first = 0; first < total; first += size) {
    stack.shape.dims[0] = GF_MIN(size, total - first);
    GF_PUSH(job->arena, *batches, stack);
    stack.data = (char *)stack.data + gf_tensor_bytes(&stack);
  }
  return GF_OK;
}

gf_status gf_quantizer_cut_batches(gf_quantizer *job) {
  size_t inputs = job->interface.inputs.count;
  GF_NEW(job->batches, job->arena, inputs);
  for (size_t i = 0; i < inputs; i++) {
    const gf_feed *feed = &job->interface.inputs.items[i];
    const gf_samples *samples = &job->options->samples[i];
    for (size_t j = 0; j < samples->count; j++) {
      GF_TRY(
          gf_status_prefix(cut(job, samples->items[j], batch_size_of(job, feed), &job->batches[i]),
                           "input '%.200s'", feed->name));
    }
    job->run_count = GF_MAX(job->run_count, job->batches[i].count);
  }
  for (size_t i = 0; job->run_count && i < inputs; i++) {
    size_t count = job->batches[i].count;
    GF_REQUIRE(count == 1 || count == job->run_count,
               "input '%.200s' has samples for %zu runs, but another has them for %zu; give each "
               "as many, or one for all runs",
               job->interface.inputs.items[i].name, count, job->run_count);
  }
  return GF_OK;
}

// A session that fetches the marked tensors, and then maybe the graph's outputs.
typedef struct GF_NAMED_FIELDS probe {
  gf_session *session;
  gf_tensor *inputs, *results;
  size_t result_count;
} probe;

static void close_probe(probe *self) {
  gf_tensors_release(self->results, self->results ? self->result_count : 0);
  gf_session_destroy(self->session);
}

static gf_status open_probe(gf_quantizer *job, gf_module *module, bool rounded, bool with_outputs,
                            probe *self) {
  gf_interface interface = {.inputs = job->interface.inputs};
  for (size_t i = 0; i < job->marks.count; i++) {
    gf_edge edge = rounded ? job->marks.items[i].rounded : job->marks.items[i].tensor;
    GF_PUSH(job->arena, interface.outputs, (gf_fetch){module->graph->nodes[edge.node]->name, edge});
  }
  for (size_t i = 0; with_outputs && i < job->interface.outputs.count; i++) {
    if (job->interface.outputs.items[i].edge.port != GF_NO_PORT) {
      GF_PUSH(job->arena, interface.outputs, job->interface.outputs.items[i]);
    }
  }
  self->result_count = interface.outputs.count;
  GF_NEW(self->results, job->arena, self->result_count);
  GF_NEW(self->inputs, job->arena, interface.inputs.count);
  gf_session_options options = {.executors = job->options->executors, .fall_back = true};
  return gf_session_create(job->context, module, &interface, &options, &self->session);
}

static gf_status run_probe(const gf_quantizer *job, probe *self, size_t run) {
  gf_tensors_release(self->results, self->result_count);
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    self->inputs[i] = job->batches[i].items[job->batches[i].count > 1 ? run : 0];
  }
  return gf_status_prefix(
      gf_session_run(self->session, job->context, self->inputs, self->results, NULL),
      "calibration run %zu", run + 1);
}

// False if a value is not finite. Separate lanes let the loop vectorise.
static bool widen_range(gf_mark *mark, const float *values, int64_t count) {
  float least[LANES] = {0}, most[LANES] = {0}, zeros[LANES] = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    float tail[LANES] = {0};
    const float *block =
        count - i < LANES ? memcpy(tail, values + i, (count - i) * sizeof *tail) : values + i;
    for (int lane = 0; lane < LANES; lane++) {
      least[lane] = GF_MIN(least[lane], block[lane]);
      most[lane] = GF_MAX(most[lane], block[lane]);
      zeros[lane] += block[lane] * 0;
    }
  }
  bool finite = true;
  for (int lane = 0; lane < LANES; lane++) {
    mark->min = GF_MIN(mark->min, least[lane]);
    mark->max = GF_MAX(mark->max, most[lane]);
    finite &= zeros[lane] == 0;
  }
  return finite && isfinite(mark->max - mark->min);
}

gf_status gf_quantizer_find_ranges(gf_quantizer *job) {
  GF_CLEANUP(close_probe) probe floats = {};
  GF_TRY(open_probe(job, job->module, false, false, &floats));
  for (size_t run = 0; run < job->run_count; run++) {
    GF_TRY(run_probe(job, &floats, run));
    for (size_t i = 0; i < job->marks.count; i++) {
      gf_mark *mark = &job->marks.items[i];
      if (!widen_range(mark, floats.results[i].data, gf_tensor_elements(&floats.results[i]))) {
        return gf_blame(gf_invalid("it gives NaN or infinite values in calibration run %zu, which "
                                   "eight bits cannot hold; check the samples",
                                   run + 1),
                        job->module->graph->nodes[mark->tensor.node]);
      }
    }
  }
  return GF_OK;
}

gf_status gf_quantizer_measure(gf_quantizer *job, gf_module *original, cJSON *layers,
                               cJSON *report) {
  GF_CLEANUP(close_probe) probe floats = {};
  GF_CLEANUP(close_probe) probe rounded = {};
  GF_TRY(open_probe(job, original, false, true, &floats));
  GF_TRY(open_probe(job, job->module, true, true, &rounded));
  gf_errors *errors;
  GF_NEW(errors, job->arena, floats.result_count);
  for (size_t run = 0; run < GF_MIN(job->run_count, MEASURED_RUNS); run++) {
    GF_TRY(run_probe(job, &floats, run));
    GF_TRY(run_probe(job, &rounded, run));
    for (size_t i = 0; i < floats.result_count; i++) {
      gf_errors_add(&errors[i], &floats.results[i], &rounded.results[i]);
    }
  }
  cJSON *entry;
  cJSON_ArrayForEach(entry, layers) {
    GF_TRY(gf_errors_report(errors++, entry));
    cJSON_DeleteItemFromObject(entry, "top1_agreement");
  }
  cJSON *outputs = cJSON_AddArrayToObject(report, "outputs");
  for (size_t i = 0; i < job->interface.outputs.count; i++) {
    const gf_fetch *fetch = &job->interface.outputs.items[i];
    if (fetch->edge.port != GF_NO_PORT) {
      GF_TRY(gf_report_append_object(outputs, &entry));
      GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", fetch->name));
      GF_TRY(gf_errors_report(errors++, entry));
    }
  }
  return GF_OK;
}
