#include "core/ops/table/lookup.h"
#include "executors/cpu/generic/kernel.h"

static const uint8_t *element(const gf_tensor *tensor, int64_t index) {
  return (const uint8_t *)tensor->data + (size_t)index * gf_dtype_size(tensor->dtype);
}

static gf_bytes key_at(const gf_tensor *keys, int64_t index) {
  return keys->dtype == GF_STRING ? ((const gf_bytes *)keys->data)[index]
                                  : (gf_bytes){element(keys, index), gf_dtype_size(keys->dtype)};
}

// The map holds the keys wanted, which are usually far fewer than the table's.
static gf_status look_up(const gf_kernel_call *call) {
  const gf_tensor *table = &call->inputs[0], *wanted = &call->inputs[1];
  int64_t count = gf_tensor_elements(wanted);
  gf_strmap first_with_key = {.arena = call->scratch};
  const uint8_t **found;
  GF_NEW_UNSET(found, call->scratch, count);
  GF_TRY(gf_strmap_reserve_polled(call->context, &first_with_key, (size_t)count + 1));
  for (int64_t i = count; i-- > 0;) {
    GF_TRY(gf_context_poll_every(call->context, i));
    GF_TRY(gf_strmap_set(&first_with_key, key_at(wanted, i), i));
    found[i] = call->inputs[2].data;
  }
  for (int64_t row = 0, rows = gf_tensor_elements(table); row < rows; row++) {
    GF_TRY(gf_context_poll_every(call->context, row));
    int64_t first = gf_strmap_get(&first_with_key, key_at(table, row));
    if (first != GF_NOT_MAPPED) {
      found[first] = element(&call->inputs[3], row);
    }
  }
  size_t size = gf_dtype_size(call->outputs[0].dtype);
  GF_POLLED_FOR(call->context, i, 0, count) {
    memcpy((char *)call->outputs[0].data + (size_t)i * size,
           found[gf_strmap_get(&first_with_key, key_at(wanted, i))], size);
  }
  return GF_OK;
}

static const gf_kernel rows[] = {{GF_LIST_LOOKUP_OP, look_up}};

GF_KERNEL_FAMILY(lookup, rows);
