#include "core/base/report.h"
#include "core/integer/lowering.h"
#include "core/passes/transform_string.h"
#include "core/quantize/job.h"

#define FLATTENING "function pruning"
#define FOLDING \
  FLATTENING " fold_constants flatten_atrous_conv fold_batch_norms fold_old_batch_norms pruning"

// Folding a graph from quantization-aware training would take its weights off their grids.
static gf_status simplify(gf_quantizer *job) {
  gf_pipeline pipeline = {};
  bool is_marked = gf_quant_has_marks(job->module->graph);
  GF_TRY(gf_parse_transforms(job->arena, NULL, is_marked ? FLATTENING : FOLDING, &pipeline));
  GF_CLEANUP(gf_report_cleanup) cJSON *unread = cJSON_CreateObject();
  GF_TRY_ALLOC(unread);
  return gf_pipeline_run(job->context, NULL, &pipeline, job->module, &job->interface, unread);
}

// With the shapes of the first run, if there is one.
static gf_status infer(gf_quantizer *job, const gf_facts **result) {
  gf_interface shaped = job->interface;
  gf_facts *facts;
  GF_NEW(facts, job->arena, 1);
  GF_NEW(shaped.inputs.items, job->arena, shaped.inputs.count);
  for (size_t i = 0; i < shaped.inputs.count; i++) {
    shaped.inputs.items[i] = job->interface.inputs.items[i];
    if (job->run_count) {
      shaped.inputs.items[i].shape = job->batches[i].items[0].shape;
    }
  }
  *result = facts;
  return gf_graph_infer(job->context, job->arena, job->module->graph, &shaped, GF_INFER_STRICT,
                        facts);
}

static gf_status mark(gf_quantizer *job, gf_module **original) {
  const gf_facts *facts;
  GF_TRY(infer(job, &facts));
  GF_TRY(gf_view_open(job->context, job->arena, job->module->graph, &job->interface, facts,
                      &job->view));
  GF_TRY(gf_quantizer_place_marks(job));
  GF_TRY(job->marks.count ? gf_quantizer_find_ranges(job) : GF_OK);
  GF_TRY(gf_module_copy(job->context, job->module, original));
  return gf_quantizer_write_marks(job);
}

static gf_status report_layers(const gf_quantizer *job, cJSON *layers) {
  const gf_graph *graph = job->module->graph;
  for (size_t i = 0; i < job->marks.count; i++) {
    const gf_mark *layer = &job->marks.items[i];
    const char *name = gf_edge_name(job->arena, graph, layer->tensor);
    cJSON *entry;
    GF_TRY(gf_report_append_object(layers, &entry));
    GF_TRY_ALLOC(name && cJSON_AddStringToObject(entry, "name", name) &&
                 cJSON_AddStringToObject(entry, "op", graph->nodes[layer->tensor.node]->op) &&
                 cJSON_AddNumberToObject(entry, "min", layer->min) &&
                 cJSON_AddNumberToObject(entry, "max", layer->max));
  }
  return GF_OK;
}

// Asks the lowering, so that the report says what will really run as integers.
static gf_status report_coverage(gf_quantizer *job, cJSON *report) {
  const gf_graph *graph = job->module->graph;
  const gf_facts *facts;
  gf_verdict *verdicts;
  GF_TRY(infer(job, &facts));
  GF_NEW(verdicts, job->arena, graph->node_count);
  GF_TRY(gf_quant_assess(job->context, job->arena, graph, &job->interface, facts, verdicts));
  cJSON *left_out = cJSON_AddArrayToObject(report, "left_out");
  cJSON *warnings = cJSON_AddArrayToObject(report, "warnings");
  double all = 0, taken = 0;
  GF_FOR_EACH_NODE(node, graph) {
    double macs = (double)facts->nodes[node->id].macs;
    all += macs;
    taken += verdicts[node->id].takes ? macs : 0;
    if (macs > 0 && !verdicts[node->id].takes) {
      cJSON *entry;
      GF_TRY(gf_report_append_object(left_out, &entry));
      GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "node", node->name) &&
                   cJSON_AddStringToObject(entry, "reason", verdicts[node->id].reason));
    }
  }
  GF_TRY_ALLOC(left_out && warnings &&
               cJSON_AddNumberToObject(report, "integer_share", all > 0 ? taken / all : 0));
  return taken > 0 ? GF_OK
                   : gf_report_append_line(warnings,
                                           "nothing was quantized: that takes an NHWC Conv2D or a "
                                           "MatMul with constant float weights, outside loops");
}

static gf_status start(gf_quantizer *job, const gf_interface *interface) {
  job->interface = *interface;
  GF_NEW(job->interface.inputs.items, job->arena, interface->inputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    gf_feed feed = interface->inputs.items[i];
    feed.shape = feed.data ? GF_UNKNOWN_SHAPE : feed.shape;
    feed.data = NULL;
    job->interface.inputs.items[i] = feed;
  }
  for (size_t i = 0; i < job->options->excluded_count; i++) {
    GF_TRY(gf_graph_resolve(job->module->graph, "excluded node", job->options->excluded[i],
                            &(gf_edge){0}));
  }
  GF_TRY(gf_quantizer_cut_batches(job));
  GF_REQUIRE(job->run_count > 0 || gf_quant_has_marks(job->module->graph),
             "there are no calibration samples: give each input typical data, such as a .npy file "
             "with the samples stacked along the first axis");
  return GF_OK;
}

gf_status gf_quantize(const gf_context *context, gf_module *module, const gf_interface *interface,
                      const gf_quantize_options *options, cJSON *report) {
  GF_AUTO_MODULE(original);
  GF_SCRATCH(scratch, context);
  gf_quantizer job = {.context = context, .arena = &scratch, .module = module, .options = options};
  GF_TRY(start(&job, interface));
  GF_TRY(simplify(&job));
  GF_TRY(job.run_count ? mark(&job, &original) : GF_OK);
  GF_TRY_ALLOC(cJSON_AddNumberToObject(report, "runs", (double)job.run_count));
  cJSON *layers = cJSON_AddArrayToObject(report, "layers");
  GF_TRY_ALLOC(layers);
  GF_TRY(report_layers(&job, layers));
  if (!options->measures_error) {
    return GF_OK;
  }
  GF_TRY(report_coverage(&job, report));
  return original ? gf_quantizer_measure(&job, original, layers, report) : GF_OK;
}
