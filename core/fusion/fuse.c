#include "core/fusion/fuse.h"

#include "core/base/report.h"
#include "core/fusion/annotations.h"
#include "core/fusion/job.h"
#include "core/graph/fused.h"
#include "core/graph/prune.h"

// TensorFlow refuses a graph with any other name, and ':' or '^' would change an edge's meaning.
static gf_status check_node_name(const char *name) {
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
  GF_REQUIRE(strspn(name, ALPHANUMERIC ".") > 0 && !name[strspn(name, ALPHANUMERIC "._/-")],
             "the node name '%s' must start with a letter, digit or '.', and go on with those, "
             "'_', '-' or '/'",
             name);
  return GF_OK;
}

static gf_status start_job(gf_fusion_job *job) {
  static const gf_executors no_executors;
  gf_fuse_options *options = &job->options;
  options->executors = options->executors ? options->executors : &no_executors;
  options->executor = options->executor ? options->executor : "cpu";
  options->node_name = options->node_name ? options->node_name : GF_DEFAULT_FUSED_NODE_NAME;
  GF_REQUIRE(options->executor[0], "the executor's name is empty");
  GF_REQUIRE(!options->require_shapes || !options->without_shapes,
             "require_shapes needs shapes to be inferred or found by a dry run");
  job->node_count = job->graph->node_count;
  GF_NEW(job->selected, job->arena, job->node_count);
  GF_NEW(job->kept_out, job->arena, job->node_count);
  GF_NEW(job->reasons, job->arena, job->node_count);
  GF_NEW(job->was_present, job->arena, job->node_count);
  GF_FOR_EACH_NODE(node, job->graph) {
    job->was_present[node->id] = true;
  }
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    job->kept_out[job->interface.inputs.items[i].edge.node] = true;
  }
  return GF_OK;
}

// Comes before pruning, so that naming a node that is not needed is no error.
static gf_status select_as_told(gf_fusion_job *job) {
  if (job->options.selector == GF_SELECT_PLACED) {
    GF_TRY(gf_read_placed_arguments(job));
  } else {
    GF_TRY(gf_select_by_names(job));
  }
  gf_executor *executor = gf_executors_find(job->options.executors, job->options.executor);
  if (job->options.selector == GF_SELECT_BY_EXECUTOR) {
    GF_TRY(gf_executors_require(job->options.executors, job->options.executor, &executor));
    gf_executor_info info = gf_executor_describe(executor);
    if (!info.enabled) {
      GF_TRY_ALLOC(job->declined = gf_arena_printf(job->arena, "the executor '%s' is disabled%s%s",
                                                   job->options.executor, info.reason ? ": " : "",
                                                   info.reason ? info.reason : ""));
    }
  }
  job->executor = executor;
  if (job->declined) {
    return GF_OK;
  }
  GF_TRY(check_node_name(job->options.node_name));
  return job->options.selector == GF_SELECT_BORDER ? gf_select_enclosed(job) : GF_OK;
}

static void keep_needed_edges(const gf_fusion_job *job, gf_edge_list *edges) {
  size_t kept = 0;
  for (size_t i = 0; i < edges->count; i++) {
    if (job->needed[edges->items[i].node]) {
      edges->items[kept++] = edges->items[i];
    }
  }
  edges->count = kept;
}

static gf_status find_facts(gf_fusion_job *job, gf_inference_mode mode) {
  if (job->options.facts) {
    job->facts = *job->options.facts;
    job->has_untyped = true;
    return GF_OK;
  }
  GF_TRY(gf_graph_infer(job->context, job->arena, job->graph, &job->interface, mode, &job->facts));
  GF_FOR_EACH_NODE(node, job->graph) {
    gf_node_facts *facts = &job->facts.nodes[node->id];
    job->has_untyped |= !node->def || facts->output_count == 0;
    for (int port = 0; port < facts->output_count; port++) {
      // An earlier tool may have known an op that is unknown here.
      if (facts->outputs[port].dtype == GF_UNKNOWN_TYPE) {
        facts->outputs[port] = gf_annotated_fact(job->graph, (gf_edge){node->id, port});
        job->has_untyped = true;
      }
    }
  }
  return GF_OK;
}

static gf_status analyse(gf_fusion_job *job) {
  GF_TRY(gf_graph_mark_needed(job->context, job->arena, job->graph, &job->interface, &job->needed));
  GF_TRY(gf_graph_prune(job->context, job->graph, &job->interface));
  for (size_t i = 0; i < job->interface.inputs.count; i++) {
    job->needed[job->interface.inputs.items[i].edge.node] = true;
  }
  keep_needed_edges(job, &job->border_inputs);
  keep_needed_edges(job, &job->border_outputs);
  GF_TRY(find_facts(job, job->options.without_shapes ? GF_INFER_LENIENT : GF_INFER_STRICT));
  GF_TRY(gf_graph_regions(job->context, job->arena, job->graph, &job->interface, &job->regions));
  job->facts.order = job->regions.order;  // That of a dry run has the pruned nodes too.
  GF_TRY(gf_consult_executor(job));
  for (gf_node_id id = 0; id < job->node_count; id++) {
    job->selected[id] &= job->needed[id];
  }
  return GF_OK;
}

// Beside those that the executor names: work on constants alone, which is best done by its reader.
static gf_status find_bound_nodes(gf_fusion_job *job, bool **bound) {
  bool *constant;
  GF_NEW(constant, job->arena, job->node_count);
  GF_NEW(*bound, job->arena, job->node_count);
  for (gf_node_id i = 0; i < job->regions.order.count; i++) {
    const gf_node *node = job->graph->nodes[job->regions.order.ids[i]];
    bool fixed = !job->kept_out[node->id] && !gf_node_has(node, GF_OP_STATEFUL) &&
                 (node->input_count > 0 || gf_node_is(node, "Const") || gf_node_is(node, "NoOp"));
    for (int k = 0; fixed && k < node->input_count; k++) {
      fixed = constant[node->inputs[k].node];
    }
    constant[node->id] = fixed;
    (*bound)[node->id] = fixed || (job->verdicts && job->verdicts[node->id].with_consumers);
  }
  return GF_OK;
}

static int64_t tensor_bytes(gf_edge edge, const void *facts) {
  return gf_fact_bytes(gf_facts_at(facts, edge));
}

static gf_status partition_selected(gf_fusion_job *job) {
  bool *bound;
  GF_TRY(find_bound_nodes(job, &bound));
  // An executor that binds a computed constant to its readers needs it in each cluster of them.
  bool *computable;
  GF_NEW(computable, job->arena, job->node_count);
  for (gf_node_id id = 0; job->verdicts && id < job->node_count; id++) {
    computable[id] = job->selected[id] && job->verdicts[id].with_consumers;
  }
  gf_partition_options options = {
      .selected = job->selected,
      .kept_out = job->kept_out,
      .with_consumers = bound,
      .computable = computable,
      .whole_control_flow = !job->executor || job->executor->type->takes_control_flow,
      .tensor_bytes = tensor_bytes,
      .argument = &job->facts};
  // Leaving nodes out moves the borders. The thorough round leaves no untyped tensor in reach.
  enum { THOROUGH_ROUND = 3 };
  bool changed = true;
  for (int round = 1; changed; round++) {
    GF_TRY(gf_partition_graph(job->context, job->arena, job->graph, &job->interface, &job->regions,
                              &options, &job->partition));
    changed = false;
    GF_TRY(job->has_untyped ? gf_leave_out_untyped(job, round == THOROUGH_ROUND, &changed) : GF_OK);
  }
  return GF_OK;
}

static gf_status require_ranks(const gf_fused *fused, const gf_fused_port *ports, int count) {
  for (int i = 0; i < count; i++) {
    const gf_node *node = fused->graph->nodes[ports[i].edge.node];
    if (ports[i].shape.rank == GF_UNKNOWN) {
      return gf_status_at_node(
          gf_invalid("require_shapes is set, but the shape of the border tensor '%s:%d' is unknown;"
                     " give the inputs' shapes, or use a dry run",
                     node->name, ports[i].edge.port),
          node->name, node->op);
    }
  }
  return GF_OK;
}

static gf_status annotate_fused_node(gf_fusion_job *job, gf_annotator *annotator, gf_node *node) {
  const gf_fused *fused = gf_node_fused(node);
  if (job->options.require_shapes) {
    GF_TRY(require_ranks(fused, fused->inputs, fused->input_count));
    GF_TRY(require_ranks(fused, fused->outputs, fused->output_count));
  }
  gf_fact *facts;
  GF_NEW(facts, job->arena, fused->output_count);
  for (int i = 0; i < fused->output_count; i++) {
    facts[i] = (gf_fact){.dtype = fused->outputs[i].dtype, .shape = fused->outputs[i].shape};
  }
  return gf_annotate_node(annotator, node, facts, fused->output_count);
}

static gf_status annotate_new_nodes(gf_fusion_job *job) {
  gf_annotator annotator = {.graph = job->graph, .index = {.arena = job->arena}};
  GF_FOR_EACH_NODE(node, job->graph) {
    if (node->id >= job->node_count) {
      GF_TRY(annotate_fused_node(job, &annotator, node));
    } else if (job->partition.cluster_of[node->id] != GF_NO_CLUSTER) {
      const gf_node_facts *facts = &job->facts.nodes[node->id];
      GF_TRY(gf_annotate_node(&annotator, node, facts->outputs,
                              GF_MIN(node->input_count, facts->output_count)));
    }
  }
  return GF_OK;
}

static gf_status rewrite(gf_fusion_job *job) {
  const char **notes;
  GF_NEW(notes, job->arena, job->node_count);
  for (gf_node_id id = 0; job->verdicts && id < job->node_count; id++) {
    notes[id] = job->verdicts[id].border_note;
  }
  bool with_shapes = !job->options.without_shapes;
  gf_rewrite_options options = {
      .executor = job->options.executor,
      .node_name = job->options.node_name,
      .unnumbered = job->options.selector == GF_SELECT_BORDER,
      .outline = {.facts = &job->facts, .with_shapes = with_shapes, .border_notes = notes}};
  if (job->partition.cluster_count == 1) {
    options.outline.first_inputs = job->border_inputs.items;
    options.outline.first_input_count = job->border_inputs.count;
    options.outline.first_outputs = job->border_outputs.items;
    options.outline.first_output_count = job->border_outputs.count;
  } else if (options.unnumbered && job->partition.cluster_count > 1) {
    GF_FUSION_WARN(job, "nodes that had to be left out cut the border's region into %d clusters",
                   job->partition.cluster_count);
  }
  // The marks describe the graph as it was.
  GF_TRY(gf_clear_placed_arguments(job->graph));
  GF_TRY(with_shapes ? gf_annotate_graph(job->context, job->graph, &job->facts) : GF_OK);
  GF_NEW(job->fused_nodes, job->arena, job->partition.cluster_count);
  GF_TRY(gf_rewrite_clusters(job->context, job->graph, &job->interface, &job->partition, &options,
                             job->fused_nodes));
  return with_shapes ? annotate_new_nodes(job) : GF_OK;
}

static gf_status require_share(const gf_fusion_job *job) {
  if (job->offloaded_share >= job->options.min_offloaded_share) {
    return GF_OK;
  }
  const char *cause = job->declined ? job->declined : "nothing was fused";
  const gf_node *heaviest = NULL;
  for (gf_node_id id = 0; !job->declined && id < job->node_count; id++) {
    if (job->needed[id] && job->partition.cluster_of[id] == GF_NO_CLUSTER && !job->kept_out[id] &&
        !gf_is_carried(job->partition.carried, id) &&
        (!heaviest || job->facts.nodes[id].macs > job->facts.nodes[heaviest->id].macs)) {
      heaviest = job->graph->nodes[id];
    }
  }
  if (heaviest) {
    GF_TRY_ALLOC(cause = gf_arena_printf(job->arena, "the heaviest node left out is '%s': %s",
                                         heaviest->name, gf_reason_left_out(job, heaviest)));
  }
  return gf_unimplemented("the share offloaded to '%s' is %.4g, below min_offloaded_share %g; %s",
                          job->options.executor, job->offloaded_share,
                          job->options.min_offloaded_share, cause);
}

gf_status gf_fuse(const gf_context *context, gf_graph *graph, const gf_interface *interface,
                  const gf_fuse_options *options, cJSON **report) {
  GF_SCRATCH(arena, context);
  gf_fusion_job job = {.context = context,
                       .arena = &arena,
                       .graph = graph,
                       .interface = *interface,
                       .options = *options};
  GF_TRY(start_job(&job));
  GF_TRY(select_as_told(&job));
  if (!job.declined) {
    GF_TRY(analyse(&job));
    GF_TRY(partition_selected(&job));
    bool weight_matters = (report && !options->reports_only_warnings) ||
                          options->max_clusters > 0 || options->min_offloaded_share > 0 ||
                          job.options.selector == GF_SELECT_BY_EXECUTOR;
    GF_TRY(weight_matters ? gf_weigh_clusters(&job) : GF_OK);
  }
  GF_TRY(require_share(&job));
  GF_TRY(job.declined ? GF_OK : rewrite(&job));
  if (job.partition.cluster_count == 0) {
    GF_FUSION_WARN(&job, "nothing was fused%s%s", job.declined ? ": " : "",
                   job.declined ? job.declined : "");
  }
  if (report) {
    GF_AUTO_REPORT(made);
    GF_TRY_ALLOC(made = cJSON_CreateObject());
    GF_TRY(gf_fusion_report(&job, made));
    *report = made;
    made = NULL;
  }
  return GF_OK;
}

gf_status gf_place_arguments(const gf_context *context, gf_graph *graph,
                             const gf_interface *interface, const gf_fuse_options *options) {
  GF_REQUIRE(options->selector != GF_SELECT_BY_EXECUTOR && options->selector != GF_SELECT_PLACED,
             "placing arguments needs nodes, op types or a border");
  GF_SCRATCH(arena, context);
  gf_fusion_job job = {.context = context,
                       .arena = &arena,
                       .graph = graph,
                       .interface = *interface,
                       .options = *options};
  GF_TRY(start_job(&job));
  GF_TRY(select_as_told(&job));
  if (!options->without_shapes) {
    GF_TRY(find_facts(&job, GF_INFER_LENIENT));
    GF_TRY(gf_annotate_graph(context, graph, &job.facts));
  }
  return gf_write_placed_arguments(&job);
}
