#include "tests/support/op_check.h"

#include "core/graph/signature.h"
#include "core/ops/infer.h"
#include "executors/cpu/generic/dispatch.h"
#include "tests/support/graph_builder.h"

enum { MOST_TENSORS = 16 };

typedef struct GF_NAMED_FIELDS op_call {
  const gf_node *node;
  gf_tensor inputs[MOST_TENSORS];
  gf_tensor *outputs;
} op_call;

// Reads the tensors in [text, end), and gives their number.
static int read_tensors(gf_arena *arena, const char *text, const char *end, gf_tensor *tensors) {
  int count = 0;
  for (; text < end; count++) {
    assert_true(count < MOST_TENSORS);
    int length = (int)GF_MIN((ptrdiff_t)strcspn(text, ";"), end - text);
    gf_module *module = test_module("c = Const() %.*s", length, text);
    assert_ok(gf_arena_hold_module(arena, module));
    gf_module_release(module);
    const gf_constant *value = gf_node_constant(module->graph->nodes[0]);
    assert_ok(gf_constant_in_arena(arena, value, &tensors[count]));
    text += length + 1;
  }
  return count;
}

static gf_status run_call(const gf_context *context, gf_arena *arena, const char *text,
                          op_call *call) {
  const char *open = strchr(text, '('), *close = strrchr(text, ')');
  int count = read_tensors(arena, open + 1, close, call->inputs);
  const char *feeds = "", *names = "";
  for (int i = 0; i < count; i++) {
    feeds = gf_arena_printf(arena, "%sx%d = Placeholder() dtype=%s\n", feeds, i,
                            gf_dtype_name(call->inputs[i].dtype));
    names = gf_arena_printf(arena, "%s%sx%d", names, i > 0 ? ", " : "", i);
  }
  gf_module *module = test_module("%sy = %.*s(%s%s", feeds, (int)(open - text), text, names, close);
  assert_ok(gf_arena_hold_module(arena, module));
  gf_module_release(module);
  call->node = module->graph->nodes[count];
  assert_non_null(call->node->def);
  call->outputs = gf_tensors_in_arena(arena, gf_node_output_count(call->node));
  return gf_cpu_evaluator.evaluate(context, call->node, call->inputs, call->outputs);
}

typedef enum hidden { VALUE, SIZES, RANK, HIDDEN_COUNT } hidden;

static void check_inference(gf_arena *arena, const op_call *call, int input, hidden what,
                            const char *file, int line) {
  gf_fact facts[MOST_TENSORS];
  for (int i = 0; i < call->node->input_count; i++) {
    facts[i] = gf_fact_of(&call->inputs[i]);
  }
  facts[input].value = NULL;
  if (what != VALUE) {
    gf_shape *shape = &facts[input].shape;
    assert_ok(gf_shape_of_rank(what == RANK ? GF_UNKNOWN : shape->rank, shape));
  }
  gf_inference inference = {
      .context = test_context(), .arena = arena, .node = call->node, .inputs = facts};
  test_check_status(gf_infer_node(&inference), GF_CODE_OK, "", file, line);
  for (int i = 0; i < inference.output_count; i++) {
    gf_shape *inferred = &inference.outputs[i].shape;
    if (!gf_shape_merge(inferred, &call->outputs[i].shape)) {
      print_error("with input %d hidden, output %d is inferred as %s\n", input, i,
                  GF_SHAPE_TEXT(inferred));
      _fail(file, line);
    }
  }
}

void test_check_op(const char *call, const char *results, const char *file, int line) {
  GF_SCRATCH(arena, test_context());
  op_call run;
  gf_tensor expected[MOST_TENSORS];
  test_check_status(run_call(test_context(), &arena, call, &run), GF_CODE_OK, "", file, line);
  int count = read_tensors(&arena, results, results + strlen(results), expected);
  assert_in_range(count, 1, gf_node_output_count(run.node));
  for (int i = 0; i < count; i++) {
    bool is_float = gf_dtype_in(expected[i].dtype, GF_FLOAT_TYPES);
    test_check_tensors(&run.outputs[i], &expected[i], is_float ? 1e-5 : 0, file, line);
  }
  for (int i = 0; i < run.node->input_count; i++) {
    for (hidden what = VALUE; what < HIDDEN_COUNT; what++) {
      check_inference(&arena, &run, i, what, file, line);
    }
  }
}

gf_status test_try_op(const gf_context *context, const char *call) {
  GF_SCRATCH(arena, test_context());
  op_call run;
  return run_call(context, &arena, call, &run);
}

gf_tensor *test_run_op(gf_arena *arena, const char *call) {
  op_call run;
  assert_ok(run_call(test_context(), arena, call, &run));
  return run.outputs;
}
