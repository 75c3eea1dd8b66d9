#include "core/quantize/quantizer.h"
#include "server/service/verbs/graph_reply.h"
#include "server/service/verbs/verbs.h"

static const gf_field fields[] = {
    {"batch_size", GF_FIELD_COUNT, "samples a calibration run (default: the input's, else 1)"},
    {"weight_bits", GF_FIELD_COUNT, "from 2 to 8 (default 8)"},
    {"exclude", GF_FIELD_NAMES, "nodes to leave in float"},
    GF_REWRITE_FIELDS,
    {0}};

typedef GF_LIST(const gf_part *) part_list;

// An input takes one part; further ones of the same name are more samples.
static gf_status set_repeats_aside(gf_call *call, part_list *repeats) {
  gf_strmap seen = {.arena = &call->arena};
  for (size_t i = 0; i < call->parts.count; i++) {
    gf_part *part = &call->parts.items[i];
    int64_t *first = gf_strmap_entry(&seen, gf_bytes_of(part->name));
    GF_TRY_ALLOC(first);
    if (*first != GF_NOT_MAPPED && !part->taken && !gf_streq(part->name, "graph")) {
      part->taken = true;
      GF_PUSH(&call->arena, *repeats, part);
    }
    *first = 0;
  }
  return GF_OK;
}

static gf_status add_repeat(gf_call *call, const gf_rewrite *rewrite, const gf_part *part,
                            gf_samples *samples) {
  gf_tensor_names names = {};
  gf_interface named;
  GF_PUSH(&call->arena, names.inputs, (gf_input){.name = part->name, .shape = GF_UNKNOWN_SHAPE});
  GF_TRY(gf_names_resolve(call, &names, rewrite->module, &named));
  for (size_t i = 0; i < rewrite->interface.inputs.count; i++) {
    const gf_feed *feed = &rewrite->interface.inputs.items[i];
    if (feed->data && (!*part->name || gf_edge_equal(feed->edge, named.inputs.items[0].edge))) {
      gf_input input = {.name = feed->name, .shape = GF_UNKNOWN_SHAPE, .file = part};
      GF_TRY(gf_input_read(call, &input, feed->data->dtype));
      GF_PUSH(&call->arena, samples[i], *input.data);
      break;
    }
  }
  return GF_OK;
}

static gf_status quantize(gf_call *call) {
  const cJSON *bits = gf_json_member(call->spec, "weight_bits");
  const cJSON *batch_size = gf_json_member(call->spec, "batch_size");
  GF_REQUIRE(!bits || (bits->valueint >= 2 && bits->valueint <= 8),
             "'weight_bits' must be from 2 to 8");
  part_list repeats = {0};
  gf_names excluded = {0};
  gf_rewrite rewrite;
  GF_TRY(gf_spec_names(call, call->spec, "exclude", &excluded));
  GF_TRY(set_repeats_aside(call, &repeats));
  GF_TRY(gf_rewrite_open(call, &rewrite));
  gf_samples *samples;
  GF_NEW(samples, &call->arena, rewrite.interface.inputs.count);
  for (size_t i = 0; i < rewrite.interface.inputs.count; i++) {
    if (rewrite.interface.inputs.items[i].data) {
      GF_PUSH(&call->arena, samples[i], *rewrite.interface.inputs.items[i].data);
    }
  }
  for (size_t i = 0; i < repeats.count; i++) {
    GF_TRY(add_repeat(call, &rewrite, repeats.items[i], samples));
  }
  gf_quantize_options options = {.executors = &call->service->executors,
                                 .samples = samples,
                                 .batch_size = batch_size ? batch_size->valueint : 0,
                                 .weight_bits = bits ? bits->valueint : 8,
                                 .excluded = excluded.items,
                                 .excluded_count = excluded.count,
                                 .measures_error = gf_rewrite_needs_report(call)};
  GF_TRY(gf_quantize(&call->context, rewrite.module, &rewrite.interface, &options, rewrite.report));
  return gf_rewrite_reply(call, &rewrite);
}

const gf_verb gf_quantize_verb = {fields, quantize};
