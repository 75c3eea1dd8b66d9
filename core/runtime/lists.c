#include "core/runtime/lists.h"

#include "core/graph/signature.h"
#include "core/ops/array/array_infer.h"
#include "core/ops/control/list.h"
#include "core/ops/variant.h"
#include "core/runtime/container.h"

typedef struct GF_NAMED_FIELDS list_call {
  const gf_context *context;
  const gf_node *node;
  gf_runtime_value *inputs, *outputs;
  gf_container *container;  // Of input 0, or of output 0 once the op has made or taken that.
} list_call;

static gf_status read_int(const list_call *call, int input, int64_t *value) {
  const gf_tensor *tensor = &call->inputs[input].tensor;
  GF_REQUIRE(gf_tensor_elements(tensor) == 1, "input %d has shape %s, but must be one number",
             input, GF_SHAPE_TEXT(&tensor->shape));
  *value = gf_tensor_int(tensor, 0);
  return GF_OK;
}

static gf_status read_shape(const list_call *call, int input, gf_shape *shape) {
  gf_fact fact = gf_fact_of(&call->inputs[input].tensor);
  return gf_read_element_shape(&fact, shape);
}

static gf_status output_numbers(const list_call *call, int port, gf_shape shape,
                                const int64_t *numbers) {
  gf_tensor *tensor = &call->outputs[port].tensor;
  gf_dtype dtype = gf_node_output_type(call->node, port);
  GF_REQUIRE(gf_dtype_in(dtype, GF_PLAIN_TYPES), "output %d must hold numbers", port);
  GF_TRY(gf_tensor_create(call->context->budget, dtype, &shape, tensor));
  for (int64_t i = 0; i < gf_tensor_elements(tensor); i++) {
    gf_tensor_set_int(tensor, i, numbers[i]);
  }
  return GF_OK;
}

static gf_status output_container(list_call *call, gf_container model) {
  call->outputs->tensor =
      (gf_tensor){.dtype = gf_node_output_type(call->node, 0),
                  .shape = model.kind == GF_TENSOR_ARRAY ? GF_SHAPE(2) : GF_SCALAR_SHAPE};
  GF_TRY(gf_container_create(call->context, &model, call->outputs));
  return gf_container_of(call->outputs, model.kind, &call->container);
}

static gf_status output_count(list_call *call) {
  return output_numbers(call, 0, GF_SCALAR_SHAPE, &call->container->count);
}

// ---- TensorArrays, which change in place. Reading never clears one. ----

static gf_status create_array(list_call *call) {
  const gf_node *node = call->node;
  int64_t size;
  GF_TRY(read_int(call, 0, &size));
  GF_TRY(output_container(
      call, (gf_container){.kind = GF_TENSOR_ARRAY,
                           .dtype = gf_attr_type(node, "dtype"),
                           .element_shape = gf_attr_shape(node, "element_shape"),
                           .limit = gf_attr_bool(node, "dynamic_size") ? INT32_MAX : size,
                           .identical_shapes = gf_attr_bool(node, "identical_element_shapes")}));
  GF_TRY(gf_container_resize(call->container, size));
  return gf_node_output_count(node) > 1 ? output_numbers(call, 1, GF_SCALAR_SHAPE, &(int64_t){0})
                                        : GF_OK;
}

// The flow only orders the ops.
static gf_status pass_flow(const list_call *call) {
  call->outputs[0] = gf_value_retain(&call->inputs[3]);
  return GF_OK;
}

static gf_status write_array(list_call *call) {
  int64_t index;
  GF_TRY(read_int(call, 1, &index));
  GF_TRY(gf_container_set(call->context, call->container, index, &call->inputs[2]));
  return pass_flow(call);
}

static gf_status read_array(list_call *call) {
  int64_t index;
  GF_TRY(read_int(call, 1, &index));
  return gf_container_get(call->context, call->container, index, GF_UNKNOWN_SHAPE, call->outputs);
}

// What it is told of the elements' shape holds for later reads too.
static gf_status gather_array(list_call *call) {
  gf_shape shape = gf_attr_shape(call->node, "element_shape");
  GF_TRY(gf_shape_unify(&call->container->element_shape, &shape, "the shapes of the elements"));
  return gf_container_stack(call->context, call->container, &call->inputs[1].tensor, shape,
                            &call->outputs->tensor);
}

static gf_status scatter_array(list_call *call) {
  GF_TRY(gf_container_unstack(call->context, call->container, &call->inputs[2].tensor,
                              &call->inputs[1].tensor));
  return pass_flow(call);
}

static gf_status concat_array(list_call *call) {
  gf_shape shape = gf_attr_shape(call->node, "element_shape_except0");
  GF_TRY(gf_shape_insert(&shape, 0, GF_UNKNOWN));
  return gf_container_concat(call->context, call->container, shape, NULL, &call->outputs[0].tensor,
                             &call->outputs[1].tensor);
}

static gf_status split_array(list_call *call) {
  GF_TRY(gf_container_split(call->context, call->container, &call->inputs[1].tensor,
                            &call->inputs[2].tensor));
  return pass_flow(call);
}

// An array goes with the last reference to it.
static gf_status close_array(list_call *call) {
  (void)call;
  return GF_OK;
}

// ---- TensorLists, which are values: an op that changes one gives a new one. ----

static gf_status create_list(list_call *call, int shape_input) {
  gf_container list = {.kind = GF_TENSOR_LIST,
                       .dtype = gf_attr_type(call->node, "element_dtype"),
                       .limit = INT32_MAX};
  GF_REQUIRE(list.dtype, "attribute 'element_dtype' is missing");
  GF_TRY(read_shape(call, shape_input, &list.element_shape));
  return output_container(call, list);
}

static gf_status take_list(list_call *call) {
  call->outputs[0] = gf_value_take(&call->inputs[0]);
  GF_TRY(gf_container_unshare(call->context, call->outputs));
  return gf_container_of(call->outputs, GF_TENSOR_LIST, &call->container);
}

static gf_status resize_to(const list_call *call, int input) {
  int64_t count;
  GF_TRY(read_int(call, input, &count));
  return gf_container_resize(call->container, count);
}

// max_num_elements is only a hint for compilers that need fixed sizes.
static gf_status empty_list(list_call *call) {
  return create_list(call, 0);
}

static gf_status reserve_list(list_call *call) {
  GF_TRY(create_list(call, 0));
  return resize_to(call, 1);
}

static gf_status list_from_tensor(list_call *call) {
  GF_TRY(create_list(call, 1));
  return gf_container_unstack(call->context, call->container, &call->inputs[0].tensor, NULL);
}

static gf_status scatter_list(list_call *call) {
  int64_t count = 0;
  GF_TRY(create_list(call, 2));
  GF_TRY(call->node->input_count > 3 ? read_int(call, 3, &count) : GF_OK);
  GF_TRY(gf_container_resize(call->container, GF_MAX(count, 0)));
  return gf_container_unstack(call->context, call->container, &call->inputs[0].tensor,
                              &call->inputs[1].tensor);
}

static gf_status split_list(list_call *call) {
  GF_TRY(create_list(call, 1));
  // A stated length need not hold for every element.
  call->container->element_shape.dims[0] = GF_UNKNOWN;
  return gf_container_split(call->context, call->container, &call->inputs[0].tensor,
                            &call->inputs[2].tensor);
}

static gf_status set_item(list_call *call) {
  int64_t index;
  GF_TRY(read_int(call, 1, &index));
  if (index >= call->container->count &&
      !gf_attr_bool(call->node, "resize_if_index_out_of_bounds")) {
    return gf_container_check_index(call->container, index);
  }
  GF_TRY(take_list(call));
  return gf_container_set(call->context, call->container, index, &call->inputs[2]);
}

static gf_status push_back(list_call *call) {
  GF_TRY(take_list(call));
  return gf_container_set(call->context, call->container, call->container->count, &call->inputs[1]);
}

static gf_status pop_back(list_call *call) {
  int64_t last = call->container->count - 1;
  gf_shape shape;
  GF_REQUIRE(last >= 0, "the list is empty");
  GF_TRY(read_shape(call, 1, &shape));
  GF_TRY(gf_container_get(call->context, call->container, last, shape, &call->outputs[1]));
  GF_TRY(take_list(call));
  return gf_container_resize(call->container, last);
}

static gf_status scatter_into_list(list_call *call) {
  GF_TRY(take_list(call));
  return gf_container_unstack(call->context, call->container, &call->inputs[1].tensor,
                              &call->inputs[2].tensor);
}

static gf_status resize_list(list_call *call) {
  GF_TRY(take_list(call));
  return resize_to(call, 1);
}

static gf_status get_item(list_call *call) {
  int64_t index;
  gf_shape shape;
  GF_TRY(read_int(call, 1, &index));
  GF_TRY(read_shape(call, 2, &shape));
  return gf_container_get(call->context, call->container, index, shape, call->outputs);
}

static gf_status stack_list(list_call *call) {
  int64_t count = gf_attr_int(call->node, "num_elements");
  gf_shape shape;
  GF_TRY(gf_infer_same_dim(&count, call->container->count, "num_elements and the list's length"));
  GF_TRY(read_shape(call, 1, &shape));
  return gf_container_stack(call->context, call->container, NULL, shape, &call->outputs->tensor);
}

static gf_status gather_list(list_call *call) {
  gf_shape shape;
  GF_TRY(read_shape(call, 2, &shape));
  return gf_container_stack(call->context, call->container, &call->inputs[1].tensor, shape,
                            &call->outputs->tensor);
}

static gf_status concat_list(list_call *call) {
  bool is_v2 = call->node->input_count > 1;
  gf_shape shape = gf_attr_shape(call->node, "element_shape");
  GF_TRY(is_v2 ? read_shape(call, 1, &shape) : GF_OK);
  return gf_container_concat(call->context, call->container, shape,
                             is_v2 ? &call->inputs[2].tensor : NULL, &call->outputs[0].tensor,
                             &call->outputs[1].tensor);
}

static gf_status output_element_shape(list_call *call) {
  const gf_shape *shape = &call->container->element_shape;
  return shape->rank < 0 ? output_numbers(call, 0, GF_SCALAR_SHAPE, &(int64_t){GF_UNKNOWN})
                         : output_numbers(call, 0, GF_SHAPE(shape->rank), shape->dims);
}

// ---- Optionals, which hold their components or nothing. ----

static gf_status create_optional(list_call *call) {
  GF_TRY(output_container(call, (gf_container){.kind = GF_OPTIONAL,
                                               .element_shape = GF_UNKNOWN_SHAPE,
                                               .limit = call->node->input_count}));
  for (int i = 0; i < call->node->input_count; i++) {
    GF_TRY(gf_container_set(call->context, call->container, i, &call->inputs[i]));
  }
  return GF_OK;
}

static gf_status open_optional(list_call *call) {
  int count = gf_node_output_count(call->node);
  GF_REQUIRE(call->container->count == count, "the Optional holds %" PRId64 " values, not %d",
             call->container->count, count);
  for (int i = 0; i < count; i++) {
    call->outputs[i] = gf_value_retain(gf_container_item(call->container, i));
  }
  return GF_OK;
}

enum { MAKES_ITS_OWN = -1 };

static const struct {
  gf_status (*run)(list_call *call);
  int reads;  // The gf_container_kind of input 0.
} handlers[GF_LIST_OP_COUNT] = {
    [GF_ARRAY_CREATE] = {create_array, MAKES_ITS_OWN},
    [GF_ARRAY_WRITE] = {write_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_READ] = {read_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_GATHER] = {gather_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_SCATTER] = {scatter_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_CONCAT] = {concat_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_SPLIT] = {split_array, GF_TENSOR_ARRAY},
    [GF_ARRAY_SIZE] = {output_count, GF_TENSOR_ARRAY},
    [GF_ARRAY_CLOSE] = {close_array, GF_TENSOR_ARRAY},
    [GF_LIST_EMPTY] = {empty_list, MAKES_ITS_OWN},
    [GF_LIST_RESERVE] = {reserve_list, MAKES_ITS_OWN},
    [GF_LIST_FROM_TENSOR] = {list_from_tensor, MAKES_ITS_OWN},
    [GF_LIST_SCATTER] = {scatter_list, MAKES_ITS_OWN},
    [GF_LIST_SCATTER_V2] = {scatter_list, MAKES_ITS_OWN},
    [GF_LIST_SPLIT] = {split_list, MAKES_ITS_OWN},
    [GF_LIST_SET_ITEM] = {set_item, GF_TENSOR_LIST},
    [GF_LIST_PUSH_BACK] = {push_back, GF_TENSOR_LIST},
    [GF_LIST_POP_BACK] = {pop_back, GF_TENSOR_LIST},
    [GF_LIST_SCATTER_INTO] = {scatter_into_list, GF_TENSOR_LIST},
    [GF_LIST_RESIZE] = {resize_list, GF_TENSOR_LIST},
    [GF_LIST_GET_ITEM] = {get_item, GF_TENSOR_LIST},
    [GF_LIST_STACK] = {stack_list, GF_TENSOR_LIST},
    [GF_LIST_GATHER] = {gather_list, GF_TENSOR_LIST},
    [GF_LIST_CONCAT] = {concat_list, GF_TENSOR_LIST},
    [GF_LIST_CONCAT_V2] = {concat_list, GF_TENSOR_LIST},
    [GF_LIST_LENGTH] = {output_count, GF_TENSOR_LIST},
    [GF_LIST_ELEMENT_SHAPE] = {output_element_shape, GF_TENSOR_LIST},
    [GF_OPTIONAL_NONE] = {create_optional, MAKES_ITS_OWN},
    [GF_OPTIONAL_FROM_VALUE] = {create_optional, MAKES_ITS_OWN},
    [GF_OPTIONAL_HAS_VALUE] = {output_count, GF_OPTIONAL},
    [GF_OPTIONAL_GET_VALUE] = {open_optional, GF_OPTIONAL},
};

static gf_status check_type(const char *side, int port, const gf_runtime_value *value,
                            gf_dtype declared) {
  GF_REQUIRE(!declared || gf_is_held_as(declared, value->tensor.dtype),
             "%s %d is %s, but must be %s", side, port, gf_dtype_name(value->tensor.dtype),
             gf_dtype_name(declared));
  return GF_OK;
}

static gf_status run_checked(list_call *call) {
  const gf_node *node = call->node;
  gf_list_op op = gf_list_op_of(node);
  for (int i = 0; i < node->input_count; i++) {
    GF_TRY(check_type("input", i, &call->inputs[i], gf_node_input_type(node, i)));
  }
  if (handlers[op].reads != MAKES_ITS_OWN) {
    GF_TRY(gf_container_of(call->inputs, handlers[op].reads, &call->container));
  }
  GF_TRY(handlers[op].run(call));
  // What a list holds is not checked before it runs.
  for (int i = 0, count = gf_node_output_count(node); i < count; i++) {
    GF_TRY(check_type("output", i, &call->outputs[i], gf_node_output_type(node, i)));
  }
  return GF_OK;
}

gf_status gf_run_list_op(const gf_context *context, const gf_node *node, gf_runtime_value *inputs,
                         gf_runtime_value *outputs) {
  return gf_blame(run_checked(&(list_call){
                      .context = context, .node = node, .inputs = inputs, .outputs = outputs}),
                  node);
}
