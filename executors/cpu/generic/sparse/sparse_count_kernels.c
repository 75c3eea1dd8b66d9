// Kernels that count the values in each row of a dense, sparse or ragged tensor.
#include <inttypes.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/generic/sparse/sparse.h"

// The values that are counted, as [row, value], and where each is among the weights.
typedef struct GF_NAMED_FIELDS tally {
  int64_t *pairs, *sources, count;
  int64_t rows, greatest;
  bool has_rows;  // A vector has none, and counts as one row.
} tally;

// Sets the row of each value, in its pair.
static gf_status find_rows(const gf_kernel_call *call, int64_t count, tally *job) {
  if (call->variant == GF_RAGGED_LAYOUT) {
    gf_splits splits;
    GF_TRY(gf_read_splits(call, call->inputs, count, &splits));
    GF_REQUIRE(splits.at[splits.rows] == count, "row splits must end at the number of values");
    job->has_rows = true;
    job->rows = splits.rows;
    GF_POLLED_FOR(call->context, row, 0, splits.rows) {
      GF_POLLED_FOR(call->context, i, splits.at[row], splits.at[row + 1]) {
        job->pairs[2 * i] = row;
      }
    }
    return GF_OK;
  }
  gf_sparse sparse = {.shape = call->inputs->shape};
  const bool is_sparse = call->variant == GF_SPARSE_LAYOUT;
  GF_TRY(is_sparse ? gf_read_sparse(call->inputs, 1, &sparse) : GF_OK);
  GF_TRY(gf_check_sparse(call->context, &sparse, false));
  job->has_rows = sparse.shape.rank > 1;
  job->rows = job->has_rows ? sparse.shape.dims[0] : 1;
  GF_POLLED_FOR(call->context, i, 0, job->has_rows ? count : 0) {
    job->pairs[2 * i] = is_sparse ? *gf_index_at(sparse.indices, i) : i / sparse.shape.dims[1];
  }
  return GF_OK;
}

// Values from `limit` up are left out, unless it is negative.
static gf_status list_values(const gf_kernel_call *call, int64_t limit, tally *job) {
  const int input = call->variant != GF_DENSE_LAYOUT;
  const int64_t count = gf_tensor_elements(&call->inputs[input]), *values;
  GF_TRY(gf_operand_indices(call, input, &values));
  GF_NEW_POLLED(call->context, job->pairs, call->scratch, 2 * count);
  GF_NEW_UNSET(job->sources, call->scratch, count);
  GF_TRY(find_rows(call, count, job));
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_REQUIRE(values[i] >= 0, "it counts no negative values, but got %" PRId64, values[i]);
    if (limit < 0 || values[i] < limit) {
      job->pairs[2 * job->count] = job->pairs[2 * i];
      job->pairs[2 * job->count + 1] = values[i];
      job->sources[job->count++] = i;
      job->greatest = GF_MAX(job->greatest, values[i]);
    }
  }
  return GF_OK;
}

// Each value adds its weight, or else one, to its place in `counts`.
static gf_status add_up(const gf_kernel_call *call, const tally *job, const int64_t *places,
                        const gf_tensor *counts) {
  const gf_tensor *weights = &call->inputs[call->input_count - 1];
  const bool binary = gf_attr_bool(call->node, "binary_output");
  gf_element unit;
  gf_tensor one = {.dtype = counts->dtype, .shape = GF_SCALAR_SHAPE, .data = &unit};
  gf_tensor_set_int(&one, 0, 1);
  if (binary || gf_tensor_elements(weights) == 0) {
    weights = &one;
    GF_TRY(gf_set_polled(call->context, job->sources, 0, job->count * sizeof *job->sources));
  }
  GF_TRY(gf_fill_tensor(call->context, counts, NULL));
  return gf_combine(
      call->context,
      gf_combining_function(binary ? GF_BINARY_MAXIMUM : GF_BINARY_ADD, counts->dtype),
      gf_dtype_size(counts->dtype),
      &(gf_combination){.out = counts->data,
                        .in = weights->data,
                        .positions = places,
                        .sources = job->sources,
                        .count = job->count,
                        .width = 1});
}

static gf_status run_bincount(const gf_kernel_call *call) {
  const int64_t size = gf_tensor_int(&call->inputs[call->input_count - 2], 0);
  tally job = {};
  GF_TRY(list_values(call, size, &job));
  GF_TRY(gf_kernel_allocate(call, 0, job.has_rows ? &GF_SHAPE(job.rows, size) : &GF_SHAPE(size)));
  GF_POLLED_FOR(call->context, i, 0, job.count) {
    job.pairs[i] = job.pairs[2 * i] * size + job.pairs[2 * i + 1];
  }
  return add_up(call, &job, job.pairs, call->outputs);
}

static gf_status run_sparse_counts(const gf_kernel_call *call) {
  const int64_t limit = gf_attr_int(call->node, "maxlength");
  const int64_t least = gf_attr_int(call->node, "minlength");
  tally job = {};
  GF_TRY(list_values(call, limit, &job));
  GF_POLLED_FOR(call->context, i, 0, job.has_rows ? 0 : job.count) {
    job.pairs[i] = job.pairs[2 * i + 1];
  }
  const gf_coordinates indices = {.items = job.pairs, .count = job.count, .rank = 1 + job.has_rows};
  const int64_t sizes[] = {job.rows,
                           limit < 0 ? GF_MAX(gf_saturating_add(job.greatest, 1), least) : limit};
  gf_entry_groups groups;
  GF_TRY(gf_group_entries(call, indices, &groups));
  GF_TRY(gf_output_indices(call, 0, indices, groups.firsts, groups.count));
  GF_TRY(gf_output_ints(call, 2, sizes + !job.has_rows, indices.rank));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SHAPE(groups.count)));
  return add_up(call, &job, groups.of_entry, &call->outputs[1]);
}

static const gf_kernel kernels[] = {
    {"SparseBincount", run_bincount},
    {"RaggedBincount", run_bincount},
    {"DenseCountSparseOutput", run_sparse_counts},
    {"SparseCountSparseOutput", run_sparse_counts},
    {"RaggedCountSparseOutput", run_sparse_counts},
};

GF_KERNEL_FAMILY(sparse_count, kernels);
