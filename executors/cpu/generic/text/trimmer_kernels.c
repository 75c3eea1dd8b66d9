// Round-robin trimming: the segments of a row take one value each in turn, until the row is full.
#include "executors/cpu/generic/text/tokens.h"

typedef struct GF_NAMED_FIELDS segment {
  const gf_tensor *values;
  const int64_t *splits;
  int64_t *kept_splits;
} segment;

typedef struct GF_NAMED_FIELDS trimmer {
  const gf_context *context;
  segment *segments;
  int count;
  int64_t rows;
} trimmer;

static int64_t length_of(const int64_t *splits, int64_t row) {
  return splits[row + 1] - splits[row];
}

static gf_status count_taken(const trimmer *self, int64_t row, int64_t rounds, int64_t *taken) {
  *taken = 0;
  GF_POLLED_FOR(self->context, i, 0, self->count) {
    *taken += GF_MIN(length_of(self->segments[i].splits, row), rounds);
  }
  return GF_OK;
}

static gf_status share_row(const trimmer *self, int64_t row, int64_t room) {
  int64_t rounds = 0, taken;  // The most whole rounds that fit.
  for (int64_t too_many = room + 1, tried = room; too_many - rounds > 1;
       tried = (rounds + too_many) / 2) {
    GF_TRY(count_taken(self, row, tried, &taken));
    if (taken <= room) {
      rounds = tried;
    } else {
      too_many = tried;
    }
  }
  GF_TRY(count_taken(self, row, rounds, &taken));
  GF_POLLED_FOR(self->context, i, 0, self->count) {
    const segment *part = &self->segments[i];
    const int64_t length = length_of(part->splits, row);
    const bool takes_more = length > rounds && taken < room;
    taken += takes_more;
    part->kept_splits[row + 1] = part->kept_splits[row] + GF_MIN(length, rounds) + takes_more;
  }
  return GF_OK;
}

static gf_status share_rows(const gf_kernel_call *call, trimmer *self) {
  const int count = call->input_count / 2;
  const int64_t room = gf_tensor_int(call->inputs, 0);
  GF_REQUIRE(room >= 0, "max_sequence_length is negative");
  *self = (trimmer){.context = call->context,
                    .count = count,
                    .rows = gf_tensor_elements(&call->inputs[1 + count]) - 1};
  GF_NEW_UNSET(self->segments, call->scratch, count);
  GF_POLLED_FOR(call->context, i, 0, count) {
    segment *part = &self->segments[i];
    const int input = 1 + count + (int)i;
    part->values = &call->inputs[1 + i];
    GF_TRY(gf_input_row_splits(call, input, gf_tensor_elements(part->values), &part->splits));
    GF_REQUIRE(gf_tensor_elements(&call->inputs[input]) == self->rows + 1,
               "the segments have different numbers of rows");
    GF_NEW_UNSET(part->kept_splits, call->scratch, self->rows + 1);
    part->kept_splits[0] = 0;
  }
  GF_POLLED_FOR(call->context, row, 0, self->rows) {
    GF_TRY(share_row(self, row, room));
  }
  return GF_OK;
}

static gf_status run_trim(const gf_kernel_call *call) {
  trimmer self;
  GF_TRY(share_rows(call, &self));
  for (int i = 0; i < self.count; i++) {
    const segment *part = &self.segments[i];
    const size_t size = gf_dtype_size(part->values->dtype);
    GF_TRY(gf_kernel_allocate(call, i, &GF_SHAPE(part->kept_splits[self.rows])));
    GF_POLLED_FOR(call->context, row, 0, self.rows) {
      GF_TRY(gf_copy_polled(call->context,
                            (char *)call->outputs[i].data + part->kept_splits[row] * size,
                            (const char *)part->values->data + part->splits[row] * size,
                            length_of(part->kept_splits, row) * size));
    }
    GF_TRY(gf_output_splits(call, self.count + i, part->kept_splits, self.rows));
  }
  return GF_OK;
}

static gf_status run_masks(const gf_kernel_call *call) {
  trimmer self;
  GF_TRY(share_rows(call, &self));
  for (int i = 0; i < self.count; i++) {
    const segment *part = &self.segments[i];
    GF_TRY(gf_kernel_allocate(call, i, &part->values->shape));
    bool *mask = call->outputs[i].data;
    GF_POLLED_FOR(call->context, row, 0, self.rows) {
      const int64_t end_of_kept = part->splits[row] + length_of(part->kept_splits, row);
      GF_POLLED_FOR(call->context, at, part->splits[row], part->splits[row + 1]) {
        mask[at] = at < end_of_kept;
      }
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"TFText>RoundRobinTrim", run_trim},
    {"TFText>RoundRobinGenerateMasks", run_masks},
};

GF_KERNEL_FAMILY(trimmer, kernels);
