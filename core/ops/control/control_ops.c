// Control flow in both of TensorFlow's dialects, calls and fused nodes.
#include "core/graph/fused.h"
#include "core/ops/control/control.h"
#include "core/ops/op_table.h"
#include "core/ops/scope.h"

// Passes over a loop's body before its shapes are given up as unknown.
enum { WHILE_PASSES = 3 };

// Values do not pass: a constant in a Switch's place would never be dead.
static gf_status infer_switch(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = inference->inputs[0].shape;
  }
  return GF_OK;
}

static gf_status infer_merge(gf_inference *inference) {
  inference->outputs[0].shape = inference->inputs[0].shape;
  for (int i = 1; i < inference->input_count; i++) {
    gf_shape_relax(&inference->outputs[0].shape, &inference->inputs[i].shape);
  }
  inference->outputs[1].shape = GF_SCALAR_SHAPE;
  return GF_OK;
}

static gf_status infer_enter(gf_inference *inference) {
  if (gf_attr_bool(inference->node, "is_constant")) {
    inference->outputs[0].value = inference->inputs[0].value;
    inference->outputs[0].partial = inference->inputs[0].partial;
  }
  return gf_infer_unchanged(inference);
}

// Adds one branch to what holds for all of them. The cost is the dearest branch's.
static gf_status infer_branch(gf_inference *inference, const gf_function_ref *branch, bool first) {
  GF_SCRATCH(scratch, inference->context);
  gf_fact *results = gf_arena_copy(&scratch, inference->outputs,
                                   (size_t)inference->output_count * sizeof *results);
  GF_TRY_ALLOC(results);
  int64_t dearest = inference->macs;
  inference->macs = 0;
  GF_TRY(gf_infer_function(inference, branch, inference->inputs + 1, inference->input_count - 1,
                           results, inference->output_count));
  inference->macs = GF_MAX(inference->macs, dearest);
  for (int i = 0; i < inference->output_count; i++) {
    if (first) {
      inference->outputs[i].shape = results[i].shape;
    }
    gf_shape_relax(&inference->outputs[i].shape, &results[i].shape);
  }
  return GF_OK;
}

static gf_status infer_if(gf_inference *inference) {
  GF_TRY(infer_branch(inference, gf_node_attr(inference->node, "then_branch")->function, true));
  return infer_branch(inference, gf_node_attr(inference->node, "else_branch")->function, false);
}

static gf_status infer_case(gf_inference *inference) {
  gf_attr branches = gf_attr_list(inference->node, "branches", GF_ATTR_FUNCTION);
  GF_REQUIRE(branches.count > 0, "it has no branches");
  for (int i = 0; i < branches.count; i++) {
    GF_TRY(infer_branch(inference, &branches.functions[i], i == 0));
  }
  return GF_OK;
}

static gf_status infer_while(gf_inference *inference) {
  GF_SCRATCH(scratch, inference->context);
  const gf_function_ref *body = gf_node_attr(inference->node, "body")->function;
  int count = inference->output_count;
  gf_fact *state = inference->outputs;
  gf_fact *next = gf_arena_copy(&scratch, state, (size_t)count * sizeof *next);
  GF_TRY_ALLOC(next);
  for (int i = 0; i < count; i++) {
    state[i].shape = inference->inputs[i].shape;
  }
  for (int pass = 0; pass < WHILE_PASSES; pass++) {
    inference->macs = 0;
    GF_TRY(gf_infer_function(inference, body, state, count, next, count));
    bool settled = true;
    for (int i = 0; i < count; i++) {
      gf_shape_relax(&next[i].shape, &state[i].shape);
      settled &= gf_shape_equal(&next[i].shape, &state[i].shape);
      state[i].shape = next[i].shape;
    }
    if (settled) {
      return GF_OK;
    }
  }
  for (int i = 0; i < count; i++) {
    state[i].shape = GF_UNKNOWN_SHAPE;
  }
  return GF_OK;
}

static gf_status infer_fused(gf_inference *inference) {
  const gf_fused *fused = gf_node_fused(inference->node);
  GF_REQUIRE(fused->input_count == inference->input_count &&
                 fused->output_count == inference->output_count,
             "its subgraph takes %d tensors and gives %d, but the node has %d and %d",
             fused->input_count, fused->output_count, inference->input_count,
             inference->output_count);
  GF_SCRATCH(scratch, inference->context);
  gf_edge *edges;
  GF_NEW(edges, &scratch, fused->input_count + fused->output_count);
  gf_edge *outputs = edges + fused->input_count;
  for (int i = 0; i < fused->input_count; i++) {
    edges[i] = fused->inputs[i].edge;
  }
  for (int i = 0; i < fused->output_count; i++) {
    outputs[i] = fused->outputs[i].edge;
  }
  gf_body body = {.graph = fused->graph,
                  .inputs = edges,
                  .outputs = outputs,
                  .input_count = fused->input_count,
                  .output_count = fused->output_count};
  return gf_infer_body(inference, &body, inference->inputs, inference->outputs);
}

#define ROLE(role) GF_OP_RUNTIME, .variant = GF_CONTROL_##role
#define STATEFUL_ROLE(role) GF_OP_RUNTIME | GF_OP_STATEFUL, .variant = GF_CONTROL_##role
#define ENTER_ATTRS "frame_name:string is_constant=false parallel_iterations=10"
#define CALL_ATTRS "f:func config='' config_proto='' executor_type=''"
#define IF_ATTRS "then_branch:func else_branch:func output_shapes:shapes=[]"
#define CASE_ATTRS "branches:funcs output_shapes:shapes=[]"
#define WHILE_ATTRS "cond:func body:func output_shapes:shapes=[] parallel_iterations=10"

static gf_op rows[] = {
    {"Switch", "data:T pred:bool", "output_false:T output_true:T", "", infer_switch, ROLE(SWITCH)},
    {"RefSwitch", "data:T pred:bool", "output_false:T output_true:T", "", infer_switch,
     ROLE(SWITCH)},
    {"_SwitchN", "data:T output_index:int32", "outputs:num_outs*T", "", infer_switch, ROLE(SWITCH)},
    {"Merge", "inputs:N*T", "output:T value_index:int32", "", infer_merge, ROLE(MERGE)},
    {"RefMerge", "inputs:N*T", "output:T value_index:int32", "", infer_merge, ROLE(MERGE)},
    {"Enter", "data:T", "output:T", ENTER_ATTRS, infer_enter, ROLE(ENTER)},
    {"RefEnter", "data:T", "output:T", ENTER_ATTRS, infer_enter, ROLE(ENTER)},
    {"Exit", "data:T", "output:T", "", gf_infer_unchanged, ROLE(EXIT)},
    {"RefExit", "data:T", "output:T", "", gf_infer_unchanged, ROLE(EXIT)},
    {"NextIteration", "data:T", "output:T", "", gf_infer_unchanged, ROLE(NEXT_ITERATION)},
    {"RefNextIteration", "data:T", "output:T", "", gf_infer_unchanged, ROLE(NEXT_ITERATION)},
    {"LoopCond", "input:bool", "output:bool", "", gf_infer_unchanged, ROLE(LOOP_COND)},
    {"ControlTrigger", "", "", "", NULL, ROLE(TRIGGER)},
    {"PartitionedCall", "args:*Tin", "output:*Tout", CALL_ATTRS, gf_infer_call, ROLE(CALL)},
    {"StatefulPartitionedCall", "args:*Tin", "output:*Tout", CALL_ATTRS, gf_infer_call,
     STATEFUL_ROLE(CALL)},
    // The server's own batching takes the place of its queue.
    {"BatchFunction", "in_tensors:*Tin captured_tensors:*Tcaptured", "out_tensors:*Tout", "f:func",
     gf_infer_call, STATEFUL_ROLE(CALL)},
    {"If", "cond:Tcond input:*Tin", "output:*Tout", IF_ATTRS, infer_if, STATEFUL_ROLE(IF)},
    {"StatelessIf", "cond:Tcond input:*Tin", "output:*Tout", IF_ATTRS, infer_if, ROLE(IF)},
    {"Case", "branch_index:int32 input:*Tin", "output:*Tout", CASE_ATTRS, infer_case,
     STATEFUL_ROLE(CASE)},
    {"StatelessCase", "branch_index:int32 input:*Tin", "output:*Tout", CASE_ATTRS, infer_case,
     ROLE(CASE)},
    {"While", "input:*T", "output:*T", WHILE_ATTRS, infer_while, STATEFUL_ROLE(WHILE)},
    {"StatelessWhile", "input:*T", "output:*T", WHILE_ATTRS, infer_while, ROLE(WHILE)},
    // What it holds may be random, so it is never folded or merged.
    {GF_FUSED_OP, "inputs:*Tinputs", "outputs:*Toutputs", GF_FUSED_ATTR ":fused", infer_fused,
     STATEFUL_ROLE(FUSED)},
};

GF_OP_FAMILY(control, rows);
