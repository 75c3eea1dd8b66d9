// TensorArrays, TensorLists and Optionals. A fact says nothing of what a list holds, so elements
// have the shape that the op which takes them out is told.
#include "core/ops/array/array_infer.h"
#include "core/ops/control/control.h"
#include "core/ops/control/list.h"
#include "core/ops/op_table.h"

gf_status gf_read_element_shape(const gf_fact *input, gf_shape *shape) {
  GF_REQUIRE(input->shape.rank <= 1 && (!input->dtype || gf_dtype_in(input->dtype, GF_INDEX_TYPES)),
             "an element_shape must be a vector of int32 or int64, or -1");
  GF_TRY(gf_shape_of_rank(gf_shape_dim(&input->shape, 0), shape));
  for (int i = 0; input->value && i < shape->rank; i++) {
    int64_t size = gf_tensor_int(input->value, i);
    GF_REQUIRE(size >= -1 || input->partial, "element_shape has the size %" PRId64, size);
    shape->dims[i] = GF_MAX(size, GF_UNKNOWN);
  }
  return GF_OK;
}

static gf_status set_stacked(gf_inference *inference, int64_t count, const gf_shape *element) {
  inference->outputs[0].shape = GF_SHAPE(GF_MAX(count, GF_UNKNOWN));
  return gf_shape_extend(&inference->outputs[0].shape, element, 0, element->rank);
}

static gf_status infer_array(gf_inference *inference) {
  GF_TRY(gf_infer_scalars(inference));
  inference->outputs[0].shape = GF_SHAPE(2);
  return GF_OK;
}

static gf_status infer_array_gather(gf_inference *inference) {
  gf_shape element = gf_attr_shape(inference->node, "element_shape");
  return set_stacked(inference, gf_shape_dim(&inference->inputs[1].shape, 0), &element);
}

static gf_status infer_array_concat(gf_inference *inference) {
  gf_shape row = gf_attr_shape(inference->node, "element_shape_except0");
  inference->outputs[1].shape = GF_SHAPE(GF_UNKNOWN);
  return set_stacked(inference, GF_UNKNOWN, &row);
}

// The last input is the shape of the last output.
static gf_status infer_item(gf_inference *inference) {
  GF_TRY(gf_infer_scalars(inference));
  return gf_read_element_shape(&inference->inputs[inference->input_count - 1],
                               &inference->outputs[inference->output_count - 1].shape);
}

static gf_status infer_stack(gf_inference *inference) {
  gf_shape element;
  GF_TRY(gf_read_element_shape(&inference->inputs[inference->input_count - 1], &element));
  bool gathers = inference->input_count == 3;
  return set_stacked(inference,
                     gathers ? gf_shape_dim(&inference->inputs[1].shape, 0)
                             : gf_attr_int(inference->node, "num_elements"),
                     &element);
}

static gf_status infer_concat(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = gf_attr_shape(inference->node, "element_shape");
  if (inference->input_count > 1) {
    GF_TRY(gf_read_element_shape(&inference->inputs[1], shape));
  }
  shape->dims[0] = GF_UNKNOWN;
  inference->outputs[1].shape = GF_SHAPE(GF_UNKNOWN);
  return GF_OK;
}

static gf_status infer_optional_value(gf_inference *inference) {
  gf_attr shapes = gf_attr_list(inference->node, "output_shapes", GF_ATTR_SHAPE);
  for (int i = 0; i < shapes.count && i < inference->output_count; i++) {
    inference->outputs[i].shape = shapes.shapes[i];
  }
  return GF_OK;
}

#define ON_LIST GF_OP_RUNTIME, .variant = GF_CONTROL_LIST
#define ON_ARRAY GF_OP_RUNTIME | GF_OP_STATEFUL, .variant = GF_CONTROL_LIST
#define ARRAY_ATTRS \
  "dtype:type element_shape:shape=? dynamic_size=false clear_after_read=true tensor_array_name=''"

// Version 2 of each op follows the other rows, in the same order.
#define ARRAY_OP(op, name, inputs, outputs, attrs, infer)                                       \
  [op] = {"TensorArray" name "V3", "handle:resource " inputs, outputs, attrs, infer, ON_ARRAY}, \
  [GF_LIST_OP_COUNT + (op)] = {                                                                 \
      "TensorArray" name "V2", "handle:string " inputs, outputs, attrs, infer, ON_ARRAY}

#define LIST_IN "input_handle:variant "
#define LIST_OUT "output_handle:variant"
#define ELEMENTS "tensor:element_dtype "
#define SHAPE "element_shape:shape_type "

static gf_op rows[] = {
    [GF_ARRAY_CREATE] = {"TensorArrayV3", "size:int32", "handle:resource flow:float",
                         ARRAY_ATTRS " identical_element_shapes=false", infer_array, ON_ARRAY},
    [GF_LIST_OP_COUNT + GF_ARRAY_CREATE] = {"TensorArrayV2", "size:int32", "handle:string",
                                            ARRAY_ATTRS, infer_array, ON_ARRAY},
    ARRAY_OP(GF_ARRAY_WRITE, "Write", "index:int32 value:T flow_in:float", "flow_out:float", "",
             gf_infer_scalars),
    ARRAY_OP(GF_ARRAY_READ, "Read", "index:int32 flow_in:float", "value:dtype", "", NULL),
    ARRAY_OP(GF_ARRAY_GATHER, "Gather", "indices:int32 flow_in:float", "value:dtype",
             "element_shape:shape=?", infer_array_gather),
    ARRAY_OP(GF_ARRAY_SCATTER, "Scatter", "indices:int32 value:T flow_in:float", "flow_out:float",
             "", gf_infer_scalars),
    ARRAY_OP(GF_ARRAY_CONCAT, "Concat", "flow_in:float", "value:dtype lengths:int64",
             "element_shape_except0:shape=?", infer_array_concat),
    ARRAY_OP(GF_ARRAY_SPLIT, "Split", "value:T lengths:int64 flow_in:float", "flow_out:float", "",
             gf_infer_scalars),
    ARRAY_OP(GF_ARRAY_SIZE, "Size", "flow_in:float", "size:int32", "", gf_infer_scalars),
    ARRAY_OP(GF_ARRAY_CLOSE, "Close", "", "", "", NULL),
    [GF_LIST_EMPTY] = {"EmptyTensorList", SHAPE "max_num_elements:int32", "handle:variant",
                       "element_dtype:type", gf_infer_scalars, ON_LIST},
    [GF_LIST_RESERVE] = {"TensorListReserve", SHAPE "num_elements:int32", "handle:variant",
                         "element_dtype:type", gf_infer_scalars, ON_LIST},
    [GF_LIST_FROM_TENSOR] = {"TensorListFromTensor", ELEMENTS SHAPE, LIST_OUT, "", gf_infer_scalars,
                             ON_LIST},
    [GF_LIST_SCATTER] = {"TensorListScatter", ELEMENTS "indices:int32 " SHAPE, LIST_OUT, "",
                         gf_infer_scalars, ON_LIST},
    [GF_LIST_SCATTER_V2] = {"TensorListScatterV2",
                            ELEMENTS "indices:int32 " SHAPE "num_elements:int32", LIST_OUT, "",
                            gf_infer_scalars, ON_LIST},
    [GF_LIST_SPLIT] = {"TensorListSplit", ELEMENTS SHAPE "lengths:int64", LIST_OUT, "",
                       gf_infer_scalars, ON_LIST},
    [GF_LIST_SET_ITEM] = {"TensorListSetItem", LIST_IN "index:int32 item:element_dtype", LIST_OUT,
                          "resize_if_index_out_of_bounds=false", gf_infer_scalars, ON_LIST},
    [GF_LIST_PUSH_BACK] = {"TensorListPushBack", LIST_IN ELEMENTS, LIST_OUT, "", gf_infer_scalars,
                           ON_LIST},
    [GF_LIST_POP_BACK] = {"TensorListPopBack", LIST_IN "element_shape:int32", LIST_OUT " " ELEMENTS,
                          "", infer_item, ON_LIST},
    [GF_LIST_SCATTER_INTO] = {"TensorListScatterIntoExistingList", LIST_IN ELEMENTS "indices:int32",
                              LIST_OUT, "", gf_infer_scalars, ON_LIST},
    [GF_LIST_RESIZE] = {"TensorListResize", LIST_IN "size:int32", LIST_OUT, "", gf_infer_scalars,
                        ON_LIST},
    [GF_LIST_GET_ITEM] = {"TensorListGetItem", LIST_IN "index:int32 element_shape:int32",
                          "item:element_dtype", "", infer_item, ON_LIST},
    [GF_LIST_STACK] = {"TensorListStack", LIST_IN "element_shape:int32", ELEMENTS,
                       "num_elements=-1", infer_stack, ON_LIST},
    [GF_LIST_GATHER] = {"TensorListGather", LIST_IN "indices:int32 element_shape:int32",
                        "values:element_dtype", "", infer_stack, ON_LIST},
    [GF_LIST_CONCAT] = {"TensorListConcat", LIST_IN, ELEMENTS "lengths:int64",
                        "element_shape:shape=?", infer_concat, ON_LIST},
    [GF_LIST_CONCAT_V2] = {"TensorListConcatV2", LIST_IN SHAPE "leading_dims:int64",
                           ELEMENTS "lengths:int64", "", infer_concat, ON_LIST},
    [GF_LIST_LENGTH] = {"TensorListLength", LIST_IN, "length:int32", "", gf_infer_scalars, ON_LIST},
    [GF_LIST_ELEMENT_SHAPE] = {"TensorListElementShape", LIST_IN, SHAPE, "", NULL, ON_LIST},
    [GF_OPTIONAL_NONE] = {"OptionalNone", "", "optional:variant", "", gf_infer_scalars, ON_LIST},
    [GF_OPTIONAL_FROM_VALUE] = {"OptionalFromValue", "components:*Toutput_types",
                                "optional:variant", "", gf_infer_scalars, ON_LIST},
    [GF_OPTIONAL_HAS_VALUE] = {"OptionalHasValue", "optional:variant", "has_value:bool", "",
                               gf_infer_scalars, ON_LIST},
    [GF_OPTIONAL_GET_VALUE] = {"OptionalGetValue", "optional:variant", "components:*output_types",
                               "output_shapes:shapes", infer_optional_value, ON_LIST},
};

GF_OP_FAMILY(list, rows);

gf_list_op gf_list_op_of(const gf_node *node) {
  return (gf_list_op)((node->def - rows) % GF_LIST_OP_COUNT);
}
