// Finds whole loops and conditionals. A construct is a set of nodes tied together by edges that lie
// deeper in control flow than some depth. It can be one node if, seen from outside, it acts as one:
// all its results are dead exactly when one of its arguments is.
#include "core/fusion/dependencies.h"
#include "core/fusion/sets.h"

// Each depth costs a pass over the graph, so constructs are sought only this far down.
enum { MAX_DEPTH = 12 };

typedef struct GF_NAMED_FIELDS construct {
  bool refused, has_flow, has_result, has_deciding_argument;
  gf_region region;      // Of its results.
  const gf_node *first;  // The member that stands for it.
} construct;

typedef struct GF_NAMED_FIELDS search {
  gf_dependencies *d;
  bool *members;
  int depth;
  int *entry_depths;    // By frame: of the deepest tensor that enters it.
  gf_node_id *entries;  // By frame: one of its Enters.
  int32_t *sets;
  construct *constructs;  // By the node that leads a set.
} search;

static bool is_inner_frame(const search *s, int32_t frame) {
  return frame != GF_ROOT_FRAME && s->entry_depths[frame] >= s->depth;
}

static void tie_nodes(search *s) {
  const gf_regions *regions = s->d->regions;
  gf_sets_reset(s->sets, s->d->graph->node_count);
  GF_FOR_EACH_NODE(node, s->d->graph) {
    int32_t frame = regions->nodes[node->id].frame;
    if (is_inner_frame(s, frame)) {
      gf_sets_join(s->sets, node->id, s->entries[frame]);
    }
    for (int i = 0; i < node->input_count + node->control_count; i++) {
      gf_edge edge = gf_node_incoming(node, i);
      gf_region region = gf_edge_region(regions, edge);
      if (is_inner_frame(s, region.frame) ||
          gf_predicate_depth(regions, region.predicate) > s->depth) {
        gf_sets_join(s->sets, node->id, edge.node);
      }
    }
  }
}

static construct *construct_of(search *s, gf_node_id node) {
  return &s->constructs[gf_sets_find(s->sets, node)];
}

static void note_result(search *s, gf_edge edge) {
  construct *from = construct_of(s, edge.node);
  gf_region region = gf_edge_region(s->d->regions, edge);
  from->refused |= from->has_result && !gf_region_equal(from->region, region);
  from->has_result = true;
  from->region = region;
}

static void check_members_and_results(search *s) {
  const gf_dependencies *d = s->d;
  GF_FOR_EACH_NODE(node, d->graph) {
    construct *own = construct_of(s, node->id);
    own->has_flow |= d->regions->roles[node->id] != GF_FLOW_NONE;
    own->refused |=
        s->members[node->id] || !(d->selected[node->id] || gf_is_carried(d->carried, node->id));
    for (int i = 0; i < node->input_count + node->control_count; i++) {
      gf_edge edge = gf_node_incoming(node, i);
      construct *from = construct_of(s, edge.node);
      if (from != own) {
        bool closes_loop = gf_is_back_edge(d->graph, node, edge.node);
        own->refused |= closes_loop;
        from->refused |= closes_loop;
        note_result(s, edge);
      }
    }
  }
  for (size_t i = 0; d->interface && i < d->interface->outputs.count; i++) {
    gf_edge edge = d->interface->outputs.items[i].edge;
    note_result(s, edge);
    // The node's lower ports leave the cluster too, and a Switch has one dead.
    construct_of(s, edge.node)->refused |= d->regions->roles[edge.node] == GF_FLOW_SWITCH;
  }
  for (size_t i = 0; d->interface && i < d->interface->targets.count; i++) {
    note_result(s, (gf_edge){d->interface->targets.items[i], GF_NO_PORT});
  }
}

static void check_arguments(search *s) {
  const gf_regions *regions = s->d->regions;
  GF_FOR_EACH_NODE(node, s->d->graph) {
    construct *own = construct_of(s, node->id);
    for (int i = 0; own->has_flow && i < node->input_count + node->control_count; i++) {
      gf_edge edge = gf_node_incoming(node, i);
      if (construct_of(s, edge.node) != own) {
        gf_region region = gf_edge_region(regions, edge);
        own->refused |= region.frame != own->region.frame ||
                        !gf_predicate_implies(regions, own->region.predicate, region.predicate);
        own->has_deciding_argument |= gf_region_equal(region, own->region);
      }
    }
  }
}

// Returns whether any selected node with a flow role is still outside.
static bool join_constructs(search *s) {
  gf_dependencies *d = s->d;
  bool left = false;
  GF_FOR_EACH_NODE(node, d->graph) {
    construct *own = construct_of(s, node->id);
    bool whole = own->has_flow && own->has_result && own->has_deciding_argument && !own->refused;
    if (whole && d->selected[node->id]) {
      own->first = own->first ? own->first : node;
      s->members[node->id] = true;
      d->vertex_of[node->id] = own->first->id;
      d->region_of[node->id] =
          own->first == node ? own->region : (gf_region){.frame = GF_OUTSIDE, .predicate = 0};
    }
    left |= d->selected[node->id] && d->regions->roles[node->id] && !s->members[node->id];
  }
  return left;
}

gf_status gf_join_whole_constructs(const gf_context *context, gf_dependencies *dependencies,
                                   bool *members) {
  GF_SCRATCH(scratch, context);
  const gf_graph *graph = dependencies->graph;
  const gf_regions *regions = dependencies->regions;
  search s = {.d = dependencies};
  s.members = members;
  GF_NEW(s.entry_depths, &scratch, regions->frames.count);
  GF_NEW(s.entries, &scratch, regions->frames.count);
  GF_NEW(s.sets, &scratch, graph->node_count);
  GF_NEW(s.constructs, &scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    gf_region region = regions->nodes[node->id];
    if (regions->roles[node->id] == GF_FLOW_ENTER) {
      // An Enter for one turn adds a condition of its own.
      int depth =
          gf_predicate_depth(regions, region.predicate) - !gf_attr_bool(node, "is_constant");
      s.entry_depths[region.frame] = GF_MAX(s.entry_depths[region.frame], depth);
      s.entries[region.frame] = node->id;
    }
  }
  for (bool left = true; left && s.depth < MAX_DEPTH; s.depth++) {
    GF_TRY(gf_context_poll(context));
    memset(s.constructs, 0, (size_t)graph->node_count * sizeof *s.constructs);
    tie_nodes(&s);
    check_members_and_results(&s);
    check_arguments(&s);
    left = join_constructs(&s);
  }
  return GF_OK;
}
