// Replaces RequantizationRange nodes with the ranges that they were seen to give. The log is what
//   insert_logging(op=RequantizationRange, show_name=true, message="__requant_min_max:")
// prints: lines with ";NAME__print__;__requant_min_max:[MIN][MAX]".
#include <math.h>
#include <stdlib.h>

#include "core/passes/pass.h"
#include "core/passes/rewriting/codes.h"

#define MARKER "__print__;__requant_min_max:"

typedef struct GF_NAMED_FIELDS observations {
  GF_LIST(float) mins, maxes;
} observations;

static bool read_bracketed(char **at, float *value) {
  char *start = *at + 1;
  if (**at != '[') {
    return false;
  }
  *value = strtof(start, at);
  return *at > start && isfinite(*value) && *(*at)++ == ']';
}

// Other lines, such as TensorFlow's own messages, are passed over.
static gf_status read_line(gf_pass_call *call, char *line, observations *by_node, bool *found) {
  char *marker = strstr(line, MARKER);
  char *at = marker ? marker + strlen(MARKER) : NULL;
  gf_qrange range;
  if (!marker || !read_bracketed(&at, &range.min) || !read_bracketed(&at, &range.max)) {
    return GF_OK;
  }
  *marker = '\0';
  const char *name = strrchr(line, ';') ? strrchr(line, ';') + 1 : line;
  const gf_node *node = gf_graph_find(call->graph, name);
  GF_REQUIRE(node, "the log names '%s', which is not in the graph", name);
  GF_REQUIRE(gf_node_is(node, "RequantizationRange") && node->input_count == 3,
             "the log names '%s', which is a %s rather than a RequantizationRange", name, node->op);
  GF_PUSH(call->scratch, by_node[node->id].mins, range.min);
  GF_PUSH(call->scratch, by_node[node->id].maxes, range.max);
  *found = true;
  return GF_OK;
}

static gf_status read_log(gf_pass_call *call, observations *by_node) {
  const char *name;
  gf_bytes log;
  GF_TRY(gf_parameter_required(&call->parameters, "min_max_log_file", &name));
  GF_TRY(gf_pass_read_file(call, name, &log));
  char *rest = gf_arena_text(call->scratch, log);
  GF_TRY_ALLOC(rest);
  bool found = false;
  for (int64_t turn = 0; rest; turn++) {
    GF_TRY(gf_context_poll_every(call->context, turn));
    GF_TRY(read_line(call, strsep(&rest, "\n"), by_node, &found));
  }
  GF_REQUIRE(found, "'%s' has no line like ;NAME" MARKER "[MIN][MAX]", name);
  return GF_OK;
}

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float percentile(float *values, size_t count, double percent) {
  qsort(values, count, sizeof *values, compare_floats);
  return values[GF_MIN((size_t)round((double)count * percent / 100), count - 1)];
}

static gf_status freeze_ranges(gf_pass_call *call) {
  double low = 5;
  double high = 5;
  GF_TRY(gf_parameter_real(&call->parameters, "min_percentile", &low));
  GF_TRY(gf_parameter_real(&call->parameters, "max_percentile", &high));
  GF_REQUIRE(low >= 0 && low <= 100 && high >= 0 && high <= 100,
             "min_percentile and max_percentile must be from 0 to 100");
  gf_node_id count = call->graph->node_count;
  observations *by_node;
  GF_NEW(by_node, call->scratch, count);
  GF_TRY(read_log(call, by_node));
  gf_editor editor;
  GF_TRY(gf_editor_open(call->context, call->scratch, call->graph, call->interface, &editor));
  gf_codes_writer writer = gf_codes_writer_for(&editor);
  for (gf_node_id id = 0; id < count; id++) {
    const observations *seen = &by_node[id];
    gf_node *node = call->graph->nodes[id];
    if (!seen->mins.count || node->removed || gf_editor_is_fed(&editor, id)) {
      continue;
    }
    gf_qrange range = {percentile(seen->mins.items, seen->mins.count, low),
                       percentile(seen->maxes.items, seen->maxes.count, 100 - high)};
    gf_codes frozen;
    GF_TRY(gf_codes_add_range(&writer, node, "/frozen_", range, node->inputs[0].node, &frozen));
    GF_TRY(gf_editor_replace(&editor, node, (const gf_edge[]){frozen.min, frozen.max},
                             (const gf_dtype[]){GF_FLOAT, GF_FLOAT}, 2));
  }
  return GF_OK;
}

GF_TRANSFORMS(freeze_ranges,
              {"freeze_requantization_ranges",
               "Replaces ranges that are found at run time with ones from a log.",
               "min_max_log_file min_percentile max_percentile", .run = freeze_ranges});
