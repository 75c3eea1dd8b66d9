#include "core/passes/static_tables.h"

#include "core/ops/table/lookup.h"
#include "core/patterns/view.h"

#define TABLE_OPS "HashTable|HashTableV2"
#define FILLING_OPS "InitializeTable|InitializeTableV2|LookupTableImportV2"

// Inlining puts an Identity before a handle for each call that it passes through.
enum { MAX_IDENTITIES = 64 };

typedef struct table {
  gf_node *filler;
  int filler_count;
} table;

static gf_node_id table_of(const gf_graph *graph, const gf_node *user) {
  const gf_node *node = user->input_count == 3 ? gf_node_producer(graph, user, 0) : user;
  for (int i = 0; i < MAX_IDENTITIES && gf_node_is(node, "Identity") && node->input_count; i++) {
    node = gf_node_producer(graph, node, 0);
  }
  return gf_op_is_among(node->op, TABLE_OPS) ? node->id : GF_NO_NODE;
}

gf_status gf_inline_static_tables(const gf_context *context, gf_graph *graph) {
  GF_SCRATCH(scratch, context);
  table *tables = NULL;
  GF_FOR_EACH_NODE(node, graph) {
    gf_node_id id = gf_op_is_among(node->op, FILLING_OPS) ? table_of(graph, node) : GF_NO_NODE;
    if (id != GF_NO_NODE) {
      if (!tables) {
        GF_NEW(tables, &scratch, graph->node_count);
      }
      tables[id] = (table){node, tables[id].filler_count + 1};
    }
  }
  if (!tables) {
    return GF_OK;
  }
  GF_FOR_EACH_NODE(node, graph) {
    bool finds = gf_op_is_among(node->op, "LookupTableFind|LookupTableFindV2");
    gf_node_id id = finds ? table_of(graph, node) : GF_NO_NODE;
    if (id != GF_NO_NODE && tables[id].filler_count == 1) {
      const gf_edge *contents = tables[id].filler->inputs;
      gf_edge inputs[] = {contents[1], node->inputs[1], node->inputs[2], contents[2]};
      GF_TRY(gf_node_set_inputs(graph, node, inputs, GF_COUNT_OF(inputs)));
      gf_node_set_op(node, GF_LIST_LOOKUP_OP);
    }
  }
  for (gf_node_id id = 0; id < graph->node_count; id++) {
    if (tables[id].filler_count == 1) {
      tables[id].filler->input_count = 0;
      GF_TRY(gf_node_make_identity(graph, tables[id].filler, NULL, 0));
    }
  }
  return GF_OK;
}
