#include "core/tensor/tensor.h"

#include "core/tensor/convert.h"
#include "core/tensor/polled.h"

gf_status gf_tensor_size_of(gf_dtype dtype, const gf_shape *shape, size_t *bytes) {
  int64_t element_size = (int64_t)gf_dtype_size(dtype);
  if (element_size == 0) {
    return gf_unimplemented("tensors of type %s are not supported here", gf_dtype_name(dtype));
  }
  GF_REQUIRE(gf_shape_is_known(shape), "shape %s is not fully known", GF_SHAPE_TEXT(shape));
  // An empty tensor's other sizes count too, so that no product of some of them overflows.
  int64_t extent = element_size;
  for (int i = 0; i < shape->rank; i++) {
    extent = gf_saturating_mul(extent, GF_MAX(shape->dims[i], 1));
  }
  if (extent > INT64_MAX / 64) {
    return gf_error(GF_RESOURCE_EXHAUSTED,
                    "a tensor of shape %s is past any limit on memory (--max-request-memory)",
                    GF_SHAPE_TEXT(shape));
  }
  *bytes = (size_t)(gf_shape_elements(shape) * element_size);
  return GF_OK;
}

static gf_status prepare_storage(const gf_context *context, const gf_tensor *tensor) {
  if (!tensor->data) {
    return gf_status_prefix(gf_no_memory(), "a %s tensor of shape %s", gf_dtype_name(tensor->dtype),
                            GF_SHAPE_TEXT(&tensor->shape));
  }
  return tensor->dtype == GF_STRING
             ? gf_set_polled(context, tensor->data, 0, gf_tensor_bytes(tensor))
             : GF_OK;
}

gf_status gf_tensor_create_polled(const gf_context *context, gf_dtype dtype, const gf_shape *shape,
                                  gf_tensor *tensor) {
  size_t bytes;
  GF_TRY(gf_tensor_size_of(dtype, shape, &bytes));
  gf_blob *blob = gf_blob_create(context->budget, bytes);
  const gf_tensor created = {
      .dtype = dtype, .shape = *shape, .data = blob ? blob->data : NULL, .owner = blob};
  gf_status status = prepare_storage(context, &created);
  if (status) {
    gf_blob_release(blob);
    return status;
  }
  *tensor = created;
  return GF_OK;
}

gf_status gf_tensor_in_arena_polled(const gf_context *context, gf_arena *arena, gf_dtype dtype,
                                    const gf_shape *shape, gf_tensor *tensor) {
  size_t bytes;
  GF_TRY(gf_tensor_size_of(dtype, shape, &bytes));
  const gf_tensor created = {.dtype = dtype, .shape = *shape, .data = gf_arena_alloc(arena, bytes)};
  GF_TRY(prepare_storage(context, &created));
  *tensor = created;
  return GF_OK;
}

gf_status gf_tensor_copy_polled(const gf_context *context, const gf_tensor *source,
                                gf_tensor *copy) {
  size_t bytes = gf_tensor_bytes(source);
  int64_t string_count = source->dtype == GF_STRING ? gf_tensor_elements(source) : 0;
  int64_t total = (int64_t)bytes;
  GF_POLLED_FOR(context, i, 0, string_count) {
    total = gf_saturating_add(total, (int64_t)((const gf_bytes *)source->data)[i].size);
  }
  GF_AUTO_BLOB(blob);
  GF_TRY_ALLOC(blob = gf_blob_create(context->budget, (size_t)total));
  GF_TRY(gf_copy_polled(context, blob->data, source->data, bytes));
  uint8_t *text = blob->data + bytes;
  GF_POLLED_FOR(context, i, 0, string_count) {
    gf_bytes *string = (gf_bytes *)blob->data + i;
    GF_TRY(gf_copy_polled(context, text, string->data, string->size));
    string->data = text;
    text += string->size;
  }
  *copy = (gf_tensor){
      .dtype = source->dtype, .shape = source->shape, .data = blob->data, .owner = blob};
  blob = NULL;
  return GF_OK;
}

gf_status gf_tensor_create(gf_budget *budget, gf_dtype dtype, const gf_shape *shape,
                           gf_tensor *tensor) {
  return gf_tensor_create_polled(&(gf_context){.budget = budget}, dtype, shape, tensor);
}

gf_status gf_tensor_in_arena(gf_arena *arena, gf_dtype dtype, const gf_shape *shape,
                             gf_tensor *tensor) {
  return gf_tensor_in_arena_polled(&(gf_context){}, arena, dtype, shape, tensor);
}

gf_status gf_tensor_copy(gf_budget *budget, const gf_tensor *source, gf_tensor *copy) {
  return gf_tensor_copy_polled(&(gf_context){.budget = budget}, source, copy);
}

gf_status gf_tensor_own(gf_budget *budget, gf_tensor *tensor) {
  return tensor->owner ? GF_OK : gf_tensor_copy(budget, tensor, tensor);
}

void gf_tensor_release(gf_tensor *tensor) {
  gf_blob_release(tensor->owner);
  tensor->owner = NULL;
  tensor->data = NULL;
}

void gf_tensors_release(gf_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    gf_tensor_release(&tensors[i]);
  }
}

typedef struct tensor_array {
  size_t count;
  gf_tensor *tensors;
} tensor_array;

static void release_array(void *object) {
  tensor_array *array = object;
  gf_tensors_release(array->tensors, array->count);
}

gf_tensor *gf_tensors_in_arena(gf_arena *arena, size_t count) {
  tensor_array *array = gf_arena_alloc(arena, sizeof *array);
  gf_tensor *tensors = array ? gf_arena_zeroed(arena, count, sizeof *tensors) : NULL;
  if (!tensors) {
    return NULL;
  }
  *array = (tensor_array){count, tensors};
  gf_status status = gf_arena_defer(arena, release_array, array);
  tensors = status ? NULL : tensors;
  gf_status_free(status);
  return tensors;
}

static void *element(const gf_tensor *tensor, int64_t index) {
  return (char *)tensor->data + (size_t)index * gf_dtype_size(tensor->dtype);
}

int64_t gf_tensor_int(const gf_tensor *tensor, int64_t index) {
  if (tensor->dtype == GF_INT32) {
    return ((const int32_t *)tensor->data)[index];
  }
  int64_t value = 0;
  gf_convert(GF_INT64, &value, tensor->dtype, element(tensor, index), 1);
  return value;
}

double gf_tensor_real(const gf_tensor *tensor, int64_t index) {
  double value = 0;
  gf_convert(GF_DOUBLE, &value, tensor->dtype, element(tensor, index), 1);
  return value;
}

void gf_tensor_set_int(gf_tensor *tensor, int64_t index, int64_t value) {
  gf_convert(tensor->dtype, element(tensor, index), GF_INT64, &value, 1);
}

void gf_tensor_set_real(gf_tensor *tensor, int64_t index, double value) {
  gf_convert(tensor->dtype, element(tensor, index), GF_DOUBLE, &value, 1);
}

bool gf_tensor_equal(const gf_tensor *a, const gf_tensor *b) {
  if (a->dtype != b->dtype || !gf_shape_equal(&a->shape, &b->shape)) {
    return false;
  }
  if (a->dtype != GF_STRING) {
    size_t size = gf_tensor_bytes(a);
    return gf_bytes_equal((gf_bytes){a->data, size}, (gf_bytes){b->data, size});
  }
  for (int64_t i = gf_tensor_elements(a) - 1; i >= 0; i--) {
    if (!gf_bytes_equal(((const gf_bytes *)a->data)[i], ((const gf_bytes *)b->data)[i])) {
      return false;
    }
  }
  return true;
}
