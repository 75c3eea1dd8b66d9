// For each row of a sparse tensor of ids, combines those rows of a table. Negative ids are left
// out, and a row without any gives zeros.
#include <inttypes.h>
#include <math.h>

#include "core/ops/sparse/embedding.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/generic/sparse/sparse.h"

// Sets each entry's row, or -1, and counts the entries in each row.
static gf_status place_ids(const gf_context *context, const gf_sparse *ids, const gf_tensor *table,
                           int64_t *places, int64_t *counts) {
  const int64_t rows = ids->shape.dims[0], words = table->shape.dims[0];
  const int64_t width = table->shape.dims[1], *values = ids->values->data;
  GF_POLLED_FOR(context, i, 0, ids->indices.count) {
    const int64_t row = *gf_index_at(ids->indices, i);
    places[i] = values[i] < 0 ? -1 : row;
    if (values[i] >= 0) {
      GF_REQUIRE(row >= 0 && row < rows, "row %" PRId64 " is outside [0, %" PRId64 ")", row, rows);
      GF_REQUIRE(values[i] < words, "id %" PRId64 " is outside [0, %" PRId64 ")", values[i], words);
      __builtin_prefetch((const float *)table->data + values[i] * width);
      counts[row]++;
    }
  }
  return GF_OK;
}

static gf_status run_bag(const gf_kernel_call *call) {
  const gf_tensor *table = &call->inputs[3];
  const int64_t combiner = gf_attr_int(call->node, "combiner"), width = table->shape.dims[1];
  gf_sparse ids;
  int64_t *places, *counts;
  GF_TRY(gf_read_sparse(call->inputs, 1, &ids));
  const int64_t rows = ids.shape.dims[0];
  GF_NEW_UNSET(places, call->scratch, ids.indices.count);
  GF_NEW_POLLED(call->context, counts, call->scratch, rows);
  GF_TRY(place_ids(call->context, &ids, table, places, counts));
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(rows, width)));
  float *sums = call->outputs->data;
  GF_TRY(gf_set_polled(call->context, sums, 0, gf_tensor_bytes(call->outputs)));
  GF_TRY(gf_combine(call->context, gf_combining_function(GF_BINARY_ADD, GF_FLOAT), sizeof *sums,
                    &(gf_combination){.out = sums,
                                      .in = table->data,
                                      .positions = places,
                                      .sources = ids.values->data,
                                      .count = width > 0 ? ids.indices.count : 0,
                                      .width = GF_MAX(width, 1)}));
  GF_POLLED_FOR(call->context, row, 0, combiner == GF_BAG_SUM ? 0 : rows) {
    const float divisor = combiner == GF_BAG_MEAN ? (float)counts[row] : sqrtf((float)counts[row]);
    GF_POLLED_FOR(call->context, i, 0, counts[row] > 1 ? width : 0) {
      sums[row * width + i] /= divisor;
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {{"_EmbeddingBag", run_bag}};

GF_KERNEL_FAMILY(embedding, kernels);
