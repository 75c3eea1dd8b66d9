// AttrValue, both ways. Whatever gf_attr cannot hold whole stays serialized.
#include "core/formats/graphdef_parts.h"
#include "core/graph/fused.h"

// Attributes are found by linear search, and real nodes have a few dozen at most.
enum { MOST_ATTRS = 256 };

static gf_status read_text(gf_arena *arena, ProtobufCBinaryData data, gf_bytes *text) {
  *text = (gf_bytes){data.data, data.len};
  GF_TRY_ALLOC(text->data = (const uint8_t *)gf_arena_text(arena, *text));
  return GF_OK;
}

static gf_status read_function(gf_reader reader, const Tf__NameAttrList *message,
                               gf_function_ref *function) {
  GF_TRY_ALLOC(function->name = gf_arena_text(reader.arena, gf_bytes_of(message->name)));
  return gf_read_attrs(reader, message->attr, message->n_attr, &function->attrs,
                       &function->attr_count);
}

static gf_status read_item(gf_reader reader, const Tf__AttrValue__ListValue *list, size_t index,
                           void *items, gf_attr *attr) {
  switch (attr->kind) {
    case GF_ATTR_STRING:
      return read_text(reader.arena, list->s[index], (gf_bytes *)items + index);
    case GF_ATTR_INT:
      ((int64_t *)items)[index] = list->i[index];
      break;
    case GF_ATTR_FLOAT:
      ((float *)items)[index] = list->f[index];
      break;
    case GF_ATTR_BOOL:
      ((bool *)items)[index] = list->b[index] != 0;
      break;
    case GF_ATTR_TYPE:
      ((gf_dtype *)items)[index] = (gf_dtype)list->type[index];
      break;
    case GF_ATTR_SHAPE:
      attr->kind = gf_read_shape(list->shape[index], (gf_shape *)items + index) ? GF_ATTR_SHAPE
                                                                                : GF_ATTR_OPAQUE;
      break;
    case GF_ATTR_FUNCTION:
      return read_function(reader, list->func[index], (gf_function_ref *)items + index);
    default:
      break;
  }
  return GF_OK;
}

static gf_status read_list(gf_reader reader, const Tf__AttrValue__ListValue *list, gf_attr *attr) {
  const size_t counts[] = {[GF_ATTR_OPAQUE] = list->n_tensor + list->base.n_unknown_fields,
                           [GF_ATTR_STRING] = list->n_s,
                           [GF_ATTR_INT] = list->n_i,
                           [GF_ATTR_FLOAT] = list->n_f,
                           [GF_ATTR_BOOL] = list->n_b,
                           [GF_ATTR_TYPE] = list->n_type,
                           [GF_ATTR_SHAPE] = list->n_shape,
                           [GF_ATTR_FUNCTION] = list->n_func};
  size_t count = 0;
  attr->kind = GF_ATTR_INT;
  for (size_t kind = 0; kind < GF_COUNT_OF(counts); kind++) {
    attr->kind = counts[kind] == 0 ? attr->kind : count == 0 ? (gf_attr_kind)kind : GF_ATTR_OPAQUE;
    count += counts[kind];
  }
  void *items = gf_arena_zeroed(reader.arena, count, gf_attr_item_size(attr->kind));
  GF_TRY_ALLOC(attr->strings = items);
  attr->is_list = true;
  attr->count = (int)count;
  for (size_t i = 0; i < count; i++) {
    GF_TRY(read_item(reader, list, i, items, attr));
  }
  return GF_OK;
}

static gf_status read_value(gf_reader reader, const Tf__AttrValue *value, gf_attr *attr) {
  gf_shape *shape;
  gf_function_ref *function;
  switch (value->base.n_unknown_fields ? TF__ATTR_VALUE__VALUE__NOT_SET : value->value_case) {
    case TF__ATTR_VALUE__VALUE_LIST:
      return read_list(reader, value->list, attr);
    case TF__ATTR_VALUE__VALUE_S:
      if (gf_streq(attr->name, GF_FUSED_ATTR)) {
        gf_bytes bytes;
        GF_TRY(gf_keep_bytes(reader.arena, value->s, &bytes));
        return gf_read_fused(reader, bytes, attr);
      }
      attr->kind = GF_ATTR_STRING;
      return read_text(reader.arena, value->s, &attr->string);
    case TF__ATTR_VALUE__VALUE_I:
      *attr = GF_INT_ATTR(attr->name, value->i);
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_F:
      *attr = GF_FLOAT_ATTR(attr->name, value->f);
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_B:
      *attr = GF_BOOL_ATTR(attr->name, value->b != 0);
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_TYPE:
      *attr = GF_TYPE_ATTR(attr->name, (gf_dtype)value->type);
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_SHAPE:
      GF_NEW(shape, reader.arena, 1);
      attr->shape = shape;
      attr->kind = gf_read_shape(value->shape, shape) ? GF_ATTR_SHAPE : GF_ATTR_OPAQUE;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_TENSOR:
      GF_TRY(gf_read_tensor(reader.arena, value->tensor, &attr->tensor));
      attr->kind = attr->tensor ? GF_ATTR_TENSOR : GF_ATTR_OPAQUE;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_PLACEHOLDER:
      attr->kind = GF_ATTR_PLACEHOLDER;
      return read_text(
          reader.arena,
          (ProtobufCBinaryData){strlen(value->placeholder), (uint8_t *)value->placeholder},
          &attr->string);
    case TF__ATTR_VALUE__VALUE_FUNC:
      GF_NEW(function, reader.arena, 1);
      *attr = (gf_attr){.name = attr->name, .kind = GF_ATTR_FUNCTION, .function = function};
      return read_function(reader, value->func, function);
    default:
      return GF_OK;
  }
}

static gf_status read_attr(gf_reader reader, const Tf__AttrEntry *entry, gf_attr *attr) {
  static const Tf__AttrValue empty = TF__ATTR_VALUE__INIT;
  const Tf__AttrValue *value = entry->value ? entry->value : &empty;
  *attr = (gf_attr){.name = gf_arena_text(reader.arena, gf_bytes_of(entry->key)),
                    .kind = GF_ATTR_OPAQUE};
  GF_TRY_ALLOC(attr->name);
  GF_TRY(gf_status_prefix(read_value(reader, value, attr), "attribute '%.100s'", entry->key));
  if (attr->kind == GF_ATTR_OPAQUE) {
    uint8_t *bytes;
    GF_NEW(bytes, reader.arena, tf__attr_value__get_packed_size(value) + 1);
    *attr = (gf_attr){.name = attr->name,
                      .kind = GF_ATTR_OPAQUE,
                      .string = {bytes, tf__attr_value__pack(value, bytes)}};
  }
  return GF_OK;
}

gf_status gf_read_attrs(gf_reader reader, Tf__AttrEntry *const *entries, size_t entry_count,
                        const gf_attr **attrs, int *count) {
  if (entry_count > MOST_ATTRS) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "it has %zu attributes, past the fixed limit of %d",
                    entry_count, MOST_ATTRS);
  }
  gf_attr *read;
  GF_NEW(read, reader.arena, entry_count);
  *attrs = read;
  *count = 0;
  for (size_t i = 0; i < entry_count; i++) {
    // As in any protobuf map, the last entry for a key wins.
    const gf_attr *earlier = gf_attrs_find(read, *count, entries[i]->key);
    GF_TRY(read_attr(reader, entries[i], &read[earlier ? earlier - read : (*count)++]));
  }
  return GF_OK;
}

static ProtobufCBinaryData binary(gf_bytes bytes) {
  return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static gf_status write_function(gf_writer writer, const gf_function_ref *function,
                                Tf__NameAttrList **message) {
  GF_WRITER_NEW(*message, writer, 1);
  tf__name_attr_list__init(*message);
  (*message)->name = (char *)function->name;
  (*message)->n_attr = (size_t)function->attr_count;
  GF_WRITER_NEW((*message)->attr, writer, function->attr_count);
  for (int i = 0; i < function->attr_count; i++) {
    GF_TRY(gf_write_attr(writer, &function->attrs[i], &(*message)->attr[i]));
  }
  return GF_OK;
}

static gf_status write_list(gf_writer writer, const gf_attr *attr, Tf__AttrValue__ListValue *list) {
  size_t count = (size_t)attr->count;
  tf__attr_value__list_value__init(list);
  // Every kind's array fits in one of the widest.
  ProtobufCBinaryData *items;
  GF_WRITER_NEW(items, writer, count);
  for (size_t i = 0; i < count; i++) {
    switch (attr->kind) {
      case GF_ATTR_STRING:
        (list->s = items)[list->n_s++] = binary(attr->strings[i]);
        break;
      case GF_ATTR_INT:
        (list->i = (void *)items)[list->n_i++] = attr->integers[i];
        break;
      case GF_ATTR_FLOAT:
        (list->f = (void *)items)[list->n_f++] = attr->reals[i];
        break;
      case GF_ATTR_BOOL:
        (list->b = (void *)items)[list->n_b++] = attr->booleans[i];
        break;
      case GF_ATTR_TYPE:
        (list->type = (void *)items)[list->n_type++] = (Tf__DataType)attr->types[i];
        break;
      case GF_ATTR_SHAPE:
        GF_TRY(gf_write_shape(writer, &attr->shapes[i],
                              &(list->shape = (void *)items)[list->n_shape++]));
        break;
      default:
        GF_TRY(write_function(writer, &attr->functions[i],
                              &(list->func = (void *)items)[list->n_func++]));
    }
  }
  return GF_OK;
}

static gf_status write_value(gf_writer writer, const gf_attr *attr, Tf__AttrValue *value) {
  static const Tf__AttrValue__ValueCase cases[] = {
      [GF_ATTR_STRING] = TF__ATTR_VALUE__VALUE_S,
      [GF_ATTR_INT] = TF__ATTR_VALUE__VALUE_I,
      [GF_ATTR_FLOAT] = TF__ATTR_VALUE__VALUE_F,
      [GF_ATTR_BOOL] = TF__ATTR_VALUE__VALUE_B,
      [GF_ATTR_TYPE] = TF__ATTR_VALUE__VALUE_TYPE,
      [GF_ATTR_SHAPE] = TF__ATTR_VALUE__VALUE_SHAPE,
      [GF_ATTR_TENSOR] = TF__ATTR_VALUE__VALUE_TENSOR,
      [GF_ATTR_FUNCTION] = TF__ATTR_VALUE__VALUE_FUNC,
      [GF_ATTR_PLACEHOLDER] = TF__ATTR_VALUE__VALUE_PLACEHOLDER,
      [GF_ATTR_FUSED] = TF__ATTR_VALUE__VALUE__NOT_SET};
  tf__attr_value__init(value);
  value->value_case = attr->is_list ? TF__ATTR_VALUE__VALUE_LIST : cases[attr->kind];
  switch (value->value_case) {
    case TF__ATTR_VALUE__VALUE_LIST:
      GF_WRITER_NEW(value->list, writer, 1);
      return write_list(writer, attr, value->list);
    case TF__ATTR_VALUE__VALUE_S:
      value->s = binary(attr->string);
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_I:
      value->i = attr->integer;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_F:
      value->f = attr->real;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_B:
      value->b = attr->boolean;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_TYPE:
      value->type = (Tf__DataType)attr->type;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_SHAPE:
      return gf_write_shape(writer, attr->shape, &value->shape);
    case TF__ATTR_VALUE__VALUE_TENSOR:
      return gf_write_tensor(writer, attr->tensor, &value->tensor);
    case TF__ATTR_VALUE__VALUE_PLACEHOLDER:
      value->placeholder = (char *)attr->string.data;
      return GF_OK;
    case TF__ATTR_VALUE__VALUE_FUNC:
      return write_function(writer, attr->function, &value->func);
    default:
      return gf_invalid("attribute '%s' holds a subgraph, which only a node can", attr->name);
  }
}

gf_status gf_write_attr(gf_writer writer, const gf_attr *attr, Tf__AttrEntry **entry) {
  GF_WRITER_NEW(*entry, writer, 1);
  tf__attr_entry__init(*entry);
  (*entry)->key = (char *)attr->name;
  if (attr->kind == GF_ATTR_OPAQUE && !attr->is_list) {
    return gf_wire_unpack(writer.context, writer.rope->arena, &tf__attr_value__descriptor,
                          attr->string, 0, &(*entry)->value);
  }
  GF_WRITER_NEW((*entry)->value, writer, 1);
  return write_value(writer, attr, (*entry)->value);
}
