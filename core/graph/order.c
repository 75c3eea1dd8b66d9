#include "core/graph/order.h"

#include "core/base/buffer.h"

enum { UNSEEN, OPEN, DONE };
enum { NODES_SHOWN_OF_A_CYCLE = 12 };

typedef struct GF_NAMED_FIELDS visit {
  gf_node_id node;
  int next;  // Counts inputs, then control inputs.
} visit;

bool gf_is_back_edge(const gf_graph *graph, const gf_node *consumer, gf_node_id producer) {
  const gf_node *source = graph->nodes[producer];
  return (gf_node_is(consumer, "Merge") || gf_node_is(consumer, "RefMerge")) &&
         (gf_node_is(source, "NextIteration") || gf_node_is(source, "RefNextIteration"));
}

// The stack runs from consumers to producers, so reading it downwards follows the data.
static gf_status cycle_error(const gf_context *context, const gf_graph *graph, const visit *stack,
                             gf_node_id depth, gf_node_id repeated) {
  GF_AUTO_BUFFER path = gf_buffer_make(context->budget, SIZE_MAX, "a message");
  const char *start = graph->nodes[repeated]->name;
  for (int shown = 0; stack[--depth].node != repeated; shown++) {
    if (shown <= NODES_SHOWN_OF_A_CYCLE) {
      gf_buffer_printf(
          &path, "%.200s -> ",
          shown < NODES_SHOWN_OF_A_CYCLE ? graph->nodes[stack[depth].node]->name : "...");
    }
  }
  gf_buffer_append(&path, "", 1);
  GF_TRY(gf_buffer_status(&path));
  return gf_blame(gf_invalid("the graph has a cycle: %.200s -> %s%.200s", start, path.data, start),
                  graph->nodes[repeated]);
}

gf_status gf_graph_order(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         gf_order *order) {
  GF_SCRATCH(scratch, context);
  uint8_t *state;
  visit *stack;
  *order = (gf_order){0};
  GF_NEW(order->ids, arena, graph->node_count);
  GF_NEW(state, &scratch, graph->node_count);
  GF_NEW(stack, &scratch, graph->node_count);
  GF_FOR_EACH_NODE(root, graph) {
    gf_node_id depth = 0;
    if (state[root->id] == UNSEEN) {
      state[root->id] = OPEN;
      stack[depth++] = (visit){.node = root->id, .next = 0};
    }
    while (depth > 0) {
      const gf_node *node = graph->nodes[stack[depth - 1].node];
      int next = stack[depth - 1].next++;
      if (next == node->input_count + node->control_count) {
        GF_TRY(gf_context_poll_every(context, order->count));
        state[node->id] = DONE;
        order->ids[order->count++] = node->id;
        depth--;
        continue;
      }
      bool is_data = next < node->input_count;
      gf_node_id producer =
          is_data ? node->inputs[next].node : node->controls[next - node->input_count];
      if (state[producer] == DONE || (is_data && gf_is_back_edge(graph, node, producer))) {
        continue;
      }
      if (state[producer] == OPEN) {
        return cycle_error(context, graph, stack, depth, producer);
      }
      if (graph->nodes[producer]->removed) {
        return gf_blame(
            gf_error(GF_INTERNAL, "it reads '%s', which was removed", graph->nodes[producer]->name),
            node);
      }
      state[producer] = OPEN;
      stack[depth++] = (visit){.node = producer, .next = 0};
    }
  }
  return GF_OK;
}
