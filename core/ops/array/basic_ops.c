// Constants, placeholders, identities and debugging ops.
#include "core/ops/control/control.h"
#include "core/ops/op_table.h"
#include "core/ops/scope.h"

static gf_status infer_constant(gf_inference *inference) {
  const gf_constant *value = gf_node_constant(inference->node);
  GF_REQUIRE(value->dtype == inference->outputs[0].dtype, "its value is %s, but its dtype is %s",
             gf_dtype_name(value->dtype), gf_dtype_name(inference->outputs[0].dtype));
  inference->outputs[0].shape = value->shape;
  return GF_OK;
}

static gf_status infer_placeholder(gf_inference *inference) {
  if (inference->scope) {
    inference->outputs[0].shape = gf_placeholder_shape(inference->scope->graph, inference->node);
  }
  return GF_OK;
}

static gf_status infer_identities(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = inference->inputs[i].shape;
  }
  return GF_OK;
}

// Anyone may feed it later, so only what it declares holds, and never the default's value.
static gf_status infer_default(gf_inference *inference) {
  gf_shape declared = gf_attr_shape(inference->node, "shape"), merged = declared;
  if (!gf_shape_merge(&merged, &inference->inputs[0].shape)) {
    gf_shape_relax(&declared, &inference->inputs[0].shape);
  }
  inference->outputs[0].shape = declared;
  return GF_OK;
}

static gf_status infer_assert(gf_inference *inference) {
  int64_t count = gf_shape_elements(&inference->inputs[0].shape);
  GF_REQUIRE(count == GF_UNKNOWN || count == 1, "its condition has shape %s, but must be one bool",
             GF_SHAPE_TEXT(&inference->inputs[0].shape));
  return GF_OK;
}

#define IDENTITY(name, attrs) \
  { name, "input:T", "output:T", attrs, infer_identities, GF_OP_ALIAS }

static gf_op rows[] = {
    {"Const", "", "output:dtype", "value:tensor", infer_constant},
    {"Placeholder", "", "output:dtype", "shape:shape=?", infer_placeholder, GF_OP_RUNTIME,
     .variant = GF_CONTROL_PLACEHOLDER},
    {"PlaceholderV2", "", "output:dtype", "shape:shape", infer_placeholder, GF_OP_RUNTIME,
     .variant = GF_CONTROL_PLACEHOLDER},
    {"PlaceholderWithDefault", "input:dtype", "output:dtype", "shape:shape", infer_default,
     GF_OP_RUNTIME, .variant = GF_CONTROL_DEFAULT},
    IDENTITY("Identity", ""),
    IDENTITY("RefIdentity", ""),
    IDENTITY("Snapshot", ""),
    IDENTITY("StopGradient", ""),
    IDENTITY("PreventGradient", "message=''"),
    IDENTITY("GuaranteeConst", ""),
    IDENTITY("DebugGradientIdentity", ""),
    {"DeepCopy", "x:T", "y:T", "", infer_identities, GF_OP_ALIAS},
    {"IdentityN", "input:*T", "output:*T", "", infer_identities, GF_OP_ALIAS},
    {"NoOp", "", "", ""},
    {"Assert", "condition:bool data:*T", "", "summarize=3", infer_assert, GF_OP_STATEFUL},
    // A graph may not write to the server's log, so these print nothing.
    {"Print", "input:T data:*U", "output:T", "message='' first_n=-1 summarize=3", infer_identities,
     GF_OP_ALIAS | GF_OP_STATEFUL},
    {"PrintV2", "input:string", "", "output_stream='stderr' end='\n'", NULL, GF_OP_STATEFUL},
};

GF_OP_FAMILY(basic, rows);
