// The ops that Grappler's remapper makes of several. They have no kernels, since they are taken
// apart again before they run: see core/graph/composite.h.
#include "core/graph/composite.h"
#include "core/ops/control/control.h"
#include "core/ops/infer.h"
#include "core/ops/op_table.h"

// What follows the first op keeps its shapes.
static gf_status infer_composite(gf_inference *inference) {
  const gf_op *first = gf_op_find(gf_composite_first_op(inference->node));
  inference->variant = first->variant;
  return first->infer(inference);
}

#define ARGUMENTS " args:num_args*T"
#define EPILOGUE " num_args=0 fused_ops:strings=[] epsilon=0.0001 leakyrelu_alpha=0.2"
#define WINDOW "strides:ints padding:string "
#define COMPOSITE \
  infer_composite, GF_OP_RUNTIME, .types = GF_FLOAT_TYPES, .variant = GF_CONTROL_COMPOSITE

static gf_op rows[] = {
    {"_FusedMatMul", "a:T b:T" ARGUMENTS, "product:T",
     "transpose_a=false transpose_b=false" EPILOGUE, COMPOSITE},
    {"_FusedConv2D", "input:T filter:T" ARGUMENTS " host_args:num_host_args*float", "output:T",
     WINDOW "explicit_paddings:ints=[] data_format='NHWC' filter_format='HWIO' dilations=[1,1,1,1] "
            "num_host_args=0" EPILOGUE,
     COMPOSITE},
    {"_FusedConv3D", "input:T filter:T" ARGUMENTS, "output:T",
     WINDOW "data_format='NDHWC' dilations=[1,1,1,1,1] padding_list:ints=[]" EPILOGUE, COMPOSITE},
    {"_FusedDepthwiseConv2dNative", "input:T filter:T" ARGUMENTS, "output:T",
     WINDOW "data_format='NHWC' dilations=[1,1,1,1]" EPILOGUE, COMPOSITE},
    {"_FusedBatchNormEx", "x:T scale:U offset:U mean:U variance:U side_input:num_side_inputs*T",
     "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U",
     "epsilon=0.0001 exponential_avg_factor=1.0 num_side_inputs=0 activation_mode='Identity' "
     "data_format='NHWC' is_training=true",
     COMPOSITE},
};

GF_OP_FAMILY(composite, rows);
