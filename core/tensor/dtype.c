#include "core/tensor/dtype.h"

#include <strings.h>

#include "core/base/fields.h"

typedef struct GF_TABLE_ROW dtype_row {
  const char *name, *protocol_name, *numpy_name;
  size_t size;
  gf_dtype storage;
} dtype_row;

static const dtype_row rows[GF_DTYPE_COUNT] = {
    [GF_UNKNOWN_TYPE] = {"unknown", "UNKNOWN", NULL, 0, 0},
    [GF_FLOAT] = {"float", "FP32", "float32", 4, 0},
    [GF_DOUBLE] = {"double", "FP64", "float64", 8, 0},
    [GF_INT32] = {"int32", "INT32", NULL, 4, 0},
    [GF_UINT8] = {"uint8", "UINT8", NULL, 1, 0},
    [GF_INT16] = {"int16", "INT16", NULL, 2, 0},
    [GF_INT8] = {"int8", "INT8", NULL, 1, 0},
    [GF_STRING] = {"string", "BYTES", NULL, sizeof(gf_bytes), 0},
    [GF_COMPLEX64] = {"complex64", "COMPLEX64", NULL, 8, 0},
    [GF_INT64] = {"int64", "INT64", NULL, 8, 0},
    [GF_BOOL] = {"bool", "BOOL", NULL, 1, 0},
    [GF_QINT8] = {"qint8", "QINT8", NULL, 1, GF_INT8},
    [GF_QUINT8] = {"quint8", "QUINT8", NULL, 1, GF_UINT8},
    [GF_QINT32] = {"qint32", "QINT32", NULL, 4, GF_INT32},
    [GF_BFLOAT16] = {"bfloat16", "BF16", NULL, 2, 0},
    [GF_QINT16] = {"qint16", "QINT16", NULL, 2, GF_INT16},
    [GF_QUINT16] = {"quint16", "QUINT16", NULL, 2, GF_UINT16},
    [GF_UINT16] = {"uint16", "UINT16", NULL, 2, 0},
    [GF_COMPLEX128] = {"complex128", "COMPLEX128", NULL, 16, 0},
    [GF_HALF] = {"half", "FP16", "float16", 2, 0},
    [GF_RESOURCE] = {"resource", "RESOURCE", NULL, 0, 0},
    [GF_VARIANT] = {"variant", "VARIANT", NULL, 0, 0},
    [GF_UINT32] = {"uint32", "UINT32", NULL, 4, 0},
    [GF_UINT64] = {"uint64", "UINT64", NULL, 8, 0},
};

static const dtype_row *row_of(gf_dtype dtype) {
  return &rows[(unsigned)dtype < GF_DTYPE_COUNT ? dtype : GF_UNKNOWN_TYPE];
}

size_t gf_dtype_size(gf_dtype dtype) {
  return row_of(dtype)->size;
}

gf_dtype gf_dtype_storage(gf_dtype dtype) {
  return row_of(dtype)->storage ? row_of(dtype)->storage : dtype;
}

const char *gf_dtype_name(gf_dtype dtype) {
  return row_of(dtype)->name;
}

const char *gf_dtype_protocol_name(gf_dtype dtype) {
  return row_of(dtype)->protocol_name;
}

gf_dtype gf_dtype_parse(const char *name) {
  if (strncasecmp(name, "DT_", 3) == 0) {
    name += 3;
  }
  for (gf_dtype dtype = GF_FLOAT; dtype < GF_DTYPE_COUNT; dtype++) {
    const dtype_row *row = &rows[dtype];
    if (!strcasecmp(name, row->protocol_name) || !strcasecmp(name, row->name) ||
        (row->numpy_name && !strcasecmp(name, row->numpy_name))) {
      return dtype;
    }
  }
  return GF_UNKNOWN_TYPE;
}
