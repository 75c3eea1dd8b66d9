// TensorProto and TensorShapeProto, both ways.
#include <inttypes.h>

#include "core/formats/graphdef_parts.h"
#include "core/tensor/convert.h"

// Where a TensorProto lists values of a type.
typedef struct GF_TABLE_ROW value_list {
  size_t count_offset, items_offset;
  gf_dtype item_type;  // As protobuf-c holds them.
  gf_dtype element_type;
  size_t items_per_element;
} value_list;

#define FIELD(name) offsetof(Tf__TensorProto, n_##name), offsetof(Tf__TensorProto, name)

static value_list list_for(gf_dtype dtype) {
  switch (dtype) {
    case GF_FLOAT:
      return (value_list){FIELD(float_val), GF_FLOAT, GF_FLOAT, 1};
    case GF_DOUBLE:
      return (value_list){FIELD(double_val), GF_DOUBLE, GF_DOUBLE, 1};
    case GF_COMPLEX64:
      return (value_list){FIELD(scomplex_val), GF_FLOAT, GF_FLOAT, 2};
    case GF_COMPLEX128:
      return (value_list){FIELD(dcomplex_val), GF_DOUBLE, GF_DOUBLE, 2};
    case GF_INT64:
      return (value_list){FIELD(int64_val), GF_INT64, GF_INT64, 1};
    case GF_UINT32:
      return (value_list){FIELD(uint32_val), GF_UINT32, GF_UINT32, 1};
    case GF_UINT64:
      return (value_list){FIELD(uint64_val), GF_UINT64, GF_UINT64, 1};
    case GF_BOOL:
      return (value_list){FIELD(bool_val), GF_INT32, GF_BOOL, 1};
    case GF_HALF:
    case GF_BFLOAT16:
      return (value_list){FIELD(half_val), GF_INT32, GF_UINT16, 1};
    default:
      return (value_list){FIELD(int_val), GF_INT32, dtype, 1};
  }
}

bool gf_read_shape(const Tf__TensorShapeProto *message, gf_shape *shape) {
  *shape = GF_SCALAR_SHAPE;
  if (!message) {
    return true;
  }
  bool whole = message->base.n_unknown_fields == 0 &&
               message->n_dim <= (message->unknown_rank ? 0 : GF_MAX_RANK);
  for (size_t i = 0; whole && i < message->n_dim; i++) {
    shape->dims[shape->rank++] = message->dim[i]->size;
    whole = !message->dim[i]->name[0] && message->dim[i]->base.n_unknown_fields == 0;
  }
  shape->rank = whole && !message->unknown_rank ? shape->rank : GF_UNKNOWN;
  return whole;
}

gf_status gf_keep_bytes(gf_arena *arena, ProtobufCBinaryData data, gf_bytes *kept) {
  *kept = (gf_bytes){data.data, data.len};
  if (data.len < GF_WIRE_SLICES_FROM) {
    GF_TRY_ALLOC(kept->data = gf_arena_copy(arena, data.data, data.len));
  }
  return GF_OK;
}

// As tensor_content, strings are all their lengths and then all their bytes.
static gf_status split_strings(gf_arena *arena, gf_bytes content, gf_constant *constant) {
  gf_bytes *strings;
  GF_REQUIRE((uint64_t)constant->stored <= content.size, "a string tensor's content is cut short");
  GF_NEW(strings, arena, constant->stored);
  for (int64_t i = 0; i < constant->stored; i++) {
    uint64_t size;
    GF_REQUIRE(gf_wire_read_varint(&content, &size), "a string tensor's content is cut short");
    strings[i].size = size;
  }
  for (int64_t i = 0; i < constant->stored; i++) {
    GF_REQUIRE(strings[i].size <= content.size, "a string tensor's content is cut short");
    strings[i].data = content.data;
    content = (gf_bytes){content.data + strings[i].size, content.size - strings[i].size};
  }
  constant->data = strings;
  return GF_OK;
}

static gf_status read_content(gf_arena *arena, const Tf__TensorProto *message,
                              gf_constant *constant) {
  gf_bytes content;
  GF_TRY(gf_keep_bytes(arena, message->tensor_content, &content));
  constant->stored = gf_shape_elements(&constant->shape);
  if (constant->dtype == GF_STRING) {
    return split_strings(arena, content, constant);
  }
  int64_t needed = gf_saturating_mul(constant->stored, (int64_t)gf_dtype_size(constant->dtype));
  GF_REQUIRE((uint64_t)needed == content.size,
             "a %s tensor of shape %s needs %" PRId64 " bytes, but holds %zu",
             gf_dtype_name(constant->dtype), GF_SHAPE_TEXT(&constant->shape), needed, content.size);
  constant->data = content.data;
  if (constant->dtype == GF_BOOL) {
    void *normalized = gf_arena_alloc(arena, content.size);
    GF_TRY_ALLOC(constant->data = normalized);
    gf_convert(GF_BOOL, normalized, GF_UINT8, content.data, constant->stored);
  }
  return GF_OK;
}

static gf_status read_listed(gf_arena *arena, const Tf__TensorProto *message,
                             gf_constant *constant) {
  value_list list = list_for(constant->dtype);
  size_t listed =
      constant->dtype == GF_STRING
          ? message->n_string_val
          : *(const size_t *)((const char *)message + list.count_offset) / list.items_per_element;
  constant->listed = true;
  constant->stored = GF_MIN((int64_t)listed, gf_shape_elements(&constant->shape));
  void *elements = gf_arena_alloc(arena, (size_t)constant->stored * gf_dtype_size(constant->dtype));
  GF_TRY_ALLOC(constant->data = elements);
  if (constant->dtype != GF_STRING) {
    const void *items = *(void *const *)((const char *)message + list.items_offset);
    gf_convert(list.element_type, elements, list.item_type, items,
               constant->stored * (int64_t)list.items_per_element);
    return GF_OK;
  }
  for (int64_t i = 0; i < constant->stored; i++) {
    GF_TRY(gf_keep_bytes(arena, message->string_val[i], (gf_bytes *)elements + i));
  }
  return GF_OK;
}

gf_status gf_read_tensor(gf_arena *arena, const Tf__TensorProto *message,
                         const gf_constant **constant) {
  gf_constant value = {.dtype = (gf_dtype)message->dtype};
  *constant = NULL;
  if (!gf_dtype_size(value.dtype) || message->base.n_unknown_fields > 0 ||
      !gf_read_shape(message->tensor_shape, &value.shape)) {
    return GF_OK;
  }
  GF_REQUIRE(gf_shape_is_known(&value.shape), "a tensor has the shape %s",
             GF_SHAPE_TEXT(&value.shape));
  size_t bytes;
  GF_TRY(gf_tensor_size_of(value.dtype, &value.shape, &bytes));
  GF_TRY(message->tensor_content.len > 0 ? read_content(arena, message, &value)
                                         : read_listed(arena, message, &value));
  GF_TRY_ALLOC(*constant = gf_arena_copy(arena, &value, sizeof value));
  return GF_OK;
}

gf_status gf_write_shape(gf_writer writer, const gf_shape *shape, Tf__TensorShapeProto **message) {
  GF_WRITER_NEW(*message, writer, 1);
  tf__tensor_shape_proto__init(*message);
  (*message)->unknown_rank = shape->rank == GF_UNKNOWN;
  (*message)->n_dim = (size_t)GF_MAX(shape->rank, 0);
  GF_WRITER_NEW((*message)->dim, writer, (*message)->n_dim);
  for (int i = 0; i < shape->rank; i++) {
    GF_WRITER_NEW((*message)->dim[i], writer, 1);
    tf__tensor_shape_proto__dim__init((*message)->dim[i]);
    (*message)->dim[i]->size = shape->dims[i];
  }
  return GF_OK;
}

gf_status gf_write_tensor(gf_writer writer, const gf_constant *constant,
                          Tf__TensorProto **message) {
  Tf__TensorProto *tensor;
  GF_WRITER_NEW(tensor, writer, 1);
  tf__tensor_proto__init(*message = tensor);
  tensor->dtype = (Tf__DataType)constant->dtype;
  GF_TRY(gf_write_shape(writer, &constant->shape, &tensor->tensor_shape));
  size_t count = (size_t)constant->stored;
  if (constant->dtype == GF_STRING) {
    GF_WRITER_NEW(tensor->string_val, writer, count);
    for (const gf_bytes *string = constant->data; tensor->n_string_val < count; string++) {
      tensor->string_val[tensor->n_string_val++] =
          (ProtobufCBinaryData){string->size, (uint8_t *)string->data};
    }
  } else if (!constant->listed && gf_constant_is_dense(constant)) {
    tensor->tensor_content =
        (ProtobufCBinaryData){count * gf_dtype_size(constant->dtype), (uint8_t *)constant->data};
  } else {
    value_list list = list_for(constant->dtype);
    count *= list.items_per_element;
    void *items = gf_writer_alloc(writer, count, gf_dtype_size(list.item_type));
    GF_TRY_ALLOC(items);
    gf_convert(list.item_type, items, list.element_type, constant->data, (int64_t)count);
    *(size_t *)((char *)tensor + list.count_offset) = count;
    *(void **)((char *)tensor + list.items_offset) = items;
  }
  return GF_OK;
}
