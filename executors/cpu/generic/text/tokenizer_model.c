#include "executors/cpu/generic/text/tokenizer_model.h"

enum { OFFSET = sizeof(uint32_t), SHORT_OFFSET = sizeof(uint16_t) };

static gf_bytes part_at(gf_tokenizer_model *model, size_t at, size_t size) {
  if (at > model->bytes.size || size > model->bytes.size - at) {
    model->is_damaged = true;
    return (gf_bytes){0};
  }
  return (gf_bytes){model->bytes.data + at, size};
}

static uint32_t number_at(gf_tokenizer_model *model, size_t at, size_t size) {
  const gf_bytes part = part_at(model, at, size);
  uint32_t number = 0;
  gf_copy(&number, part.data, part.size);
  return number;
}

// A table starts with the distance back to a list: its own size, the table's, and then where each
// field lies in the table.
gf_tokenizer_model gf_tokenizer_model_open(const gf_tensor *tensor) {
  gf_tokenizer_model model = {.bytes = {tensor->data, gf_tensor_bytes(tensor)}};
  model.table = number_at(&model, 0, OFFSET);
  const size_t list = model.table - (size_t)(int32_t)number_at(&model, model.table, OFFSET);
  model.field_offsets = part_at(&model, list, number_at(&model, list, SHORT_OFFSET));
  return model;
}

// Zero if the field is left out.
static size_t place_of(const gf_tokenizer_model *model, int field) {
  const size_t at = (size_t)(field + 2) * SHORT_OFFSET;
  uint16_t offset = 0;
  if (at + SHORT_OFFSET <= model->field_offsets.size) {
    memcpy(&offset, model->field_offsets.data + at, SHORT_OFFSET);
  }
  return offset ? model->table + offset : 0;
}

uint32_t gf_model_number(gf_tokenizer_model *model, int field, size_t size) {
  const size_t at = place_of(model, field);
  return at ? number_at(model, at, size) : 0;
}

// At `at` is the distance to a count, which the items follow.
static gf_bytes vector_from(gf_tokenizer_model *model, size_t at, size_t item_size) {
  at += number_at(model, at, OFFSET);
  return part_at(model, at + OFFSET, number_at(model, at, OFFSET) * item_size);
}

gf_bytes gf_model_vector(gf_tokenizer_model *model, int field, size_t item_size) {
  const size_t at = place_of(model, field);
  return at ? vector_from(model, at, item_size) : (gf_bytes){0};
}

gf_bytes gf_model_string_at(gf_tokenizer_model *model, gf_bytes strings, size_t index) {
  if (index >= strings.size / OFFSET) {
    model->is_damaged = true;
    return (gf_bytes){0};
  }
  return vector_from(model, (size_t)(strings.data - model->bytes.data) + index * OFFSET, 1);
}
