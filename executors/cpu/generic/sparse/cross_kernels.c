// Feature crosses. A cross is its values joined as text, or else a hash of them.
#include <inttypes.h>

#include "core/ops/sparse/cross.h"
#include "core/tensor/decimal.h"
#include "executors/cpu/generic/sparse/sparse.h"
#include "executors/cpu/generic/text/hashes.h"

typedef struct GF_NAMED_FIELDS column {
  gf_splits splits;
  const gf_bytes *texts;   // For each value, if the crosses are text.
  const uint64_t *hashes;  // If they are not.
  int64_t chosen;          // The value in the cross at hand.
} column;

typedef struct GF_NAMED_FIELDS crossing {
  const gf_kernel_call *call;
  column *columns;
  int count;
  gf_bytes separator;
  uint64_t key, buckets;
} crossing;

static gf_status read_rows(const gf_kernel_call *call, const gf_cross_column *from,
                           gf_splits *splits) {
  const gf_tensor *values = &call->inputs[from->values], *rows = &call->inputs[from->rows];
  if (from->layout == GF_RAGGED_LAYOUT) {
    return gf_read_splits(call, rows, values->shape.dims[0], splits);
  }
  if (from->layout == GF_SPARSE_LAYOUT) {
    gf_sparse sparse;
    GF_TRY(gf_read_sparse(rows, from->values - from->rows, &sparse));
    return gf_splits_of_rows(call, sparse.indices, sparse.shape.dims[0], splits);
  }
  return gf_even_splits(call, values->shape.dims[0], values->shape.dims[1], splits);
}

static gf_status spell_values(const gf_kernel_call *call, const gf_tensor *values, column *to) {
  const int64_t count = values->dtype == GF_STRING ? 0 : gf_tensor_elements(values);
  gf_bytes *texts;
  char *next;
  GF_NEW_UNSET(texts, call->scratch, count);
  GF_NEW_UNSET(next, call->scratch, count * GF_DECIMAL_SIZE);
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, GF_DECIMAL_SIZE) {
    const char *start = next;
    next = gf_write_signed(next, ((const int64_t *)values->data)[i]);
    texts[i] = (gf_bytes){(const uint8_t *)start, (size_t)(next - start)};
  }
  to->texts = values->dtype == GF_STRING ? values->data : texts;
  return GF_OK;
}

// A number is its own hash, except that SparseCrossHashed hashes the low half of a sparse one.
static gf_status hash_values(const gf_kernel_call *call, const gf_cross_column *from, column *to) {
  const gf_tensor *values = &call->inputs[from->values];
  const gf_tensor *salt = &call->inputs[call->input_count - 1];
  const bool salted = call->variant == GF_CROSS_SALTED;
  const bool strong = salted && gf_tensor_int(salt - 1, 0);
  if (values->dtype == GF_INT64 && !strong && !(salted && from->layout == GF_SPARSE_LAYOUT)) {
    to->hashes = values->data;
    return GF_OK;
  }
  uint64_t *hashes;
  GF_NEW_UNSET(hashes, call->scratch, gf_tensor_elements(values));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(values)) {
    const gf_bytes bytes =
        values->dtype == GF_STRING
            ? ((const gf_bytes *)values->data)[i]
            : (gf_bytes){(const uint8_t *)values->data + i * sizeof(int64_t), sizeof(int32_t)};
    GF_TRY(strong ? gf_siphash(call->context, salt->data, bytes, &hashes[i])
                  : gf_fingerprint(call->context, bytes, &hashes[i]));
  }
  to->hashes = hashes;
  return GF_OK;
}

static gf_status read_columns(crossing *job, gf_dtype result) {
  const gf_kernel_call *call = job->call;
  const gf_cross_params *params = call->params;
  job->count = params->count;
  GF_NEW(job->columns, call->scratch, job->count + 1);
  for (int i = 0; i < job->count; i++) {
    const gf_cross_column *from = &params->columns[i];
    column *to = &job->columns[i];
    GF_TRY(read_rows(call, from, &to->splits));
    GF_REQUIRE(to->splits.rows == job->columns->splits.rows,
               "the columns have %" PRId64 " and %" PRId64 " rows", job->columns->splits.rows,
               to->splits.rows);
    GF_TRY(result == GF_STRING ? spell_values(call, &call->inputs[from->values], to)
                               : hash_values(call, from, to));
  }
  return GF_OK;
}

static gf_status count_crosses(const crossing *job, gf_splits *splits) {
  int64_t *at;
  *splits = (gf_splits){.rows = job->columns->splits.rows};
  GF_NEW_POLLED(job->call->context, at, job->call->scratch, splits->rows + 1);
  GF_POLLED_FOR_ROWS(job->call->context, row, 0, splits->rows, job->count) {
    int64_t crosses = 1;
    for (const column *each = job->columns; each < job->columns + job->count; each++) {
      crosses = gf_saturating_mul(crosses, each->splits.at[row + 1] - each->splits.at[row]);
    }
    at[row + 1] = gf_saturating_add(at[row], crosses);
    splits->longest = GF_MAX(splits->longest, crosses);
  }
  splits->at = at;
  return GF_OK;
}

// TensorFlow's FingerprintCat64.
static uint64_t chain(uint64_t first, uint64_t second) {
  const uint64_t factor = 0xc6a4a7935bd1e995;
  enum { SHIFT = 47 };
  second *= factor;
  uint64_t hash = (first ^ factor ^ (second ^ second >> SHIFT) * factor) * factor;
  hash = (hash ^ hash >> SHIFT) * factor;
  return hash ^ hash >> SHIFT;
}

static uint64_t hash_cross(const crossing *job) {
  const bool keyed = job->call->variant != GF_CROSS_SALTED;
  uint64_t hash = job->key;
  for (int i = 0; i < job->count; i++) {
    const uint64_t next = job->columns[i].hashes[job->columns[i].chosen];
    hash = keyed || i > 0 ? chain(hash, next) : next;
  }
  return hash % job->buckets;
}

static gf_status spell_cross(const crossing *job, gf_bytes *text) {
  size_t size = job->separator.size * (job->count - 1);
  for (int i = 0; i < job->count; i++) {
    size += job->columns[i].texts[job->columns[i].chosen].size;
  }
  uint8_t *to;
  GF_NEW_UNSET(to, job->call->scratch, size);
  *text = (gf_bytes){to, size};
  for (int i = 0; i < 2 * job->count - 1; i++) {
    const column *from = &job->columns[i / 2];
    const gf_bytes part = i % 2 ? job->separator : from->texts[from->chosen];
    GF_TRY(gf_copy_polled(job->call->context, to, part.data, part.size));
    to += part.size;
  }
  return GF_OK;
}

// The last column changes fastest.
static gf_status cross_row(const crossing *job, int64_t row, gf_splits splits,
                           const gf_tensor *output) {
  for (int i = 0; i < job->count; i++) {
    job->columns[i].chosen = job->columns[i].splits.at[row];
  }
  GF_POLLED_FOR_ROWS(job->call->context, at, splits.at[row], splits.at[row + 1], 4 * job->count) {
    if (output->dtype == GF_STRING) {
      GF_TRY(spell_cross(job, (gf_bytes *)output->data + at));
    } else {
      ((uint64_t *)output->data)[at] = hash_cross(job);
    }
    for (int i = job->count - 1;
         i >= 0 && ++job->columns[i].chosen == job->columns[i].splits.at[row + 1]; i--) {
      job->columns[i].chosen = job->columns[i].splits.at[row];
    }
  }
  return GF_OK;
}

static gf_status run_cross(const gf_kernel_call *call) {
  const gf_tensor *last = &call->inputs[call->input_count] - 1;
  const int values = call->variant != GF_CROSS_RAGGED;
  const int64_t buckets = call->variant == GF_CROSS_SALTED ? gf_tensor_int(last - 2, 0)
                                                           : gf_attr_int(call->node, "num_buckets");
  crossing job = {.call = call,
                  .separator = call->variant == GF_CROSS_SEPARATED ? *(const gf_bytes *)last->data
                                                                   : gf_bytes_of("_X_"),
                  .key = (uint64_t)gf_attr_int(call->node, "hash_key"),
                  .buckets = buckets > 0 ? buckets : INT64_MAX};
  gf_splits splits;
  GF_TRY(read_columns(&job, call->outputs[values].dtype));
  GF_TRY(count_crosses(&job, &splits));
  GF_TRY(gf_kernel_allocate(call, values, &GF_SHAPE(splits.at[splits.rows])));
  GF_POLLED_FOR_ROWS(call->context, row, 0, splits.rows, job.count) {
    GF_TRY(cross_row(&job, row, splits, &call->outputs[values]));
  }
  if (call->variant == GF_CROSS_RAGGED) {
    return gf_output_splits(call, 1, splits.at, splits.rows);
  }
  GF_TRY(gf_output_row_indices(call, 0, splits));
  return gf_output_ints(call, 2, (int64_t[]){splits.rows, splits.longest}, 2);
}

static const gf_kernel kernels[] = {
    {"SparseCross", run_cross},
    {"SparseCrossV2", run_cross},
    {"SparseCrossHashed", run_cross},
    {"RaggedCross", run_cross},
};

GF_KERNEL_FAMILY(cross, kernels);
