#include "core/graph/same_attrs.h"

// Weights nearly always differ within this many elements, so most are never read in full.
enum { SAMPLED_ELEMENTS = 16 };

static bool is_annotation(const gf_attr *attr) {
  return gf_streq(attr->name, "_class") || gf_streq(attr->name, "_output_shapes");
}

static uint64_t hash_shape(uint64_t hash, const gf_shape *shape) {
  return gf_hash(hash + (uint64_t)shape->rank, shape->dims,
                 (size_t)GF_MAX(shape->rank, 0) * sizeof *shape->dims);
}

// Equal for equal values however they are stored, by leaving out the repeats at the end.
static uint64_t hash_constant(uint64_t hash, const gf_constant *value, bool in_full) {
  static const gf_bytes zero[1];
  size_t size = gf_dtype_size(value->dtype);
  const char *data = value->stored > 0 ? value->data : (const void *)zero;
  size_t count = (size_t)GF_MAX(value->stored, 1);
  count = in_full ? count : GF_MIN(count, SAMPLED_ELEMENTS);
  hash = hash_shape(hash + value->dtype, &value->shape);
  if (value->dtype == GF_STRING) {
    const gf_bytes *strings = (const void *)data;
    for (size_t i = 0; i < count; i++) {
      if (i == 0 || !gf_bytes_equal(strings[i], strings[i - 1])) {
        hash = gf_hash(hash + i, strings[i].data, strings[i].size);
      }
    }
    return hash;
  }
  while (count > 1 && memcmp(data + (count - 1) * size, data + (count - 2) * size, size) == 0) {
    count--;
  }
  return gf_hash(hash, data, count * size);
}

static uint64_t hash_attr(const gf_attr *attr, bool in_full) {
  static const size_t sizes[] = {[GF_ATTR_INT] = sizeof(int64_t),
                                 [GF_ATTR_FLOAT] = sizeof(float),
                                 [GF_ATTR_BOOL] = sizeof(bool),
                                 [GF_ATTR_TYPE] = sizeof(gf_dtype)};
  uint64_t hash = gf_hash(0, attr->name, strlen(attr->name));
  int count = attr->is_list ? attr->count : 1;
  switch (attr->kind) {
    case GF_ATTR_INT:
    case GF_ATTR_FLOAT:
    case GF_ATTR_BOOL:
    case GF_ATTR_TYPE:
      return count == 0 ? hash
                        : gf_hash(hash, attr->is_list ? attr->integers : &attr->integer,
                                  (size_t)count * sizes[attr->kind]);
    case GF_ATTR_TENSOR:
      return hash_constant(hash, attr->tensor, in_full);
    case GF_ATTR_SHAPE:
      for (int i = 0; i < count; i++) {
        hash = hash_shape(hash, &attr->shapes[i]);
      }
      return hash;
    default:
      for (int i = 0; i < count; i++) {
        gf_bytes text = attr->is_list ? attr->strings[i] : attr->string;
        hash = gf_hash(hash, text.data, text.size);
      }
      return hash;
  }
}

uint64_t gf_node_hash_attrs(const gf_node *node, bool in_full) {
  uint64_t hash = 0;
  for (int i = 0; i < node->attr_count; i++) {
    hash += is_annotation(&node->attrs[i]) ? 0 : hash_attr(&node->attrs[i], in_full);
  }
  return hash;
}

bool gf_nodes_have_same_attrs(const gf_node *a, const gf_node *b) {
  int unmatched = 0;
  for (int i = 0; i < b->attr_count; i++) {
    unmatched += !is_annotation(&b->attrs[i]);
  }
  for (int i = 0; i < a->attr_count; i++) {
    if (!is_annotation(&a->attrs[i])) {
      const gf_attr *other = gf_attrs_find(b->attrs, b->attr_count, a->attrs[i].name);
      if (!other || !gf_attr_equal(&a->attrs[i], other)) {
        return false;
      }
      unmatched--;
    }
  }
  return unmatched == 0;
}
