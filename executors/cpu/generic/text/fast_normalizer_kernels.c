// FastBertNormalize: a trie says what takes the place of each character that changes.
#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/tokenizer_model.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

enum { TRIE_FIELD = 1, NUL_VALUE_FIELD = 2, POOL_FIELD = 3 };

// A value has this bit, and then the place and the size of a string in the pool.
enum { CHANGES = 1 << 30, SIZE_BITS = 6 };

typedef struct GF_NAMED_FIELDS normalizer {
  gf_bytes trie, pool;
  gf_trie_node root;
  uint32_t nul_value;  // The trie cannot hold this character.
  gf_writer writer;
  bool gives_offsets;
  // For each byte of each result, and for its end, the place in the input.
  GF_LIST(int64_t) offsets;
} normalizer;

static uint32_t value_of(const normalizer *self, const uint8_t *character, size_t size) {
  gf_trie_node node = self->root;
  uint32_t value;
  if (character[0] == '\0') {
    return self->nul_value;
  }
  return gf_trie_follow(self->trie, &node, character, size) &&
                 gf_trie_value(self->trie, node, &value)
             ? value
             : 0;
}

static gf_status add_offsets(normalizer *self, size_t first, size_t step, size_t count) {
  const gf_kernel_call *call = self->writer.call;
  for (size_t i = 0; self->gives_offsets && i < count; i++) {
    GF_PUSH_POLLED(call->context, call->scratch, self->offsets, (int64_t)(first + i * step));
  }
  return GF_OK;
}

static gf_status normalize(normalizer *self, gf_bytes text, gf_bytes *result) {
  size_t written = 0;
  for (size_t at = 0; at < text.size;) {
    const size_t start = at;
    gf_next_character(text, &at);
    const uint32_t value = value_of(self, text.data + start, at - start);
    if (value & CHANGES) {
      const size_t place = value % CHANGES >> SIZE_BITS, size = value % (1 << SIZE_BITS);
      GF_TRY(size == 0 || place + size <= self->pool.size ? GF_OK : gf_damaged_model());
      GF_TRY(gf_write(&self->writer, gf_slice(text, written, start)));
      GF_TRY(add_offsets(self, written, 1, start - written));
      GF_TRY(gf_write(&self->writer, gf_slice(self->pool, place, place + size)));
      GF_TRY(add_offsets(self, start, 0, size));
      written = at;
    }
    GF_TRY(gf_poll_after(self->writer.call->context, 2));
  }
  GF_TRY(gf_write(&self->writer, gf_slice(text, written, text.size)));
  *result = gf_writer_finish(&self->writer);
  return add_offsets(self, written, 1, text.size - written + 1);
}

static gf_status run_normalize(const gf_kernel_call *call) {
  gf_tokenizer_model model = gf_tokenizer_model_open(&call->inputs[1]);
  normalizer self = {.trie = gf_model_vector(&model, TRIE_FIELD, sizeof(uint32_t)),
                     .writer = gf_writer_for(call),
                     .gives_offsets = gf_attr_bool(call->node, "get_offsets")};
  self.pool = gf_model_vector(&model, POOL_FIELD, 1);
  self.nul_value = gf_model_number(&model, NUL_VALUE_FIELD, sizeof(uint32_t));
  if (model.is_damaged || !gf_trie_go_to(self.trie, GF_TRIE_ROOT, &self.root)) {
    return gf_damaged_model();
  }
  const int64_t rows = gf_tensor_elements(call->inputs);
  int64_t *splits;
  GF_NEW_UNSET(splits, call->scratch, rows + 1);
  GF_TRY(gf_kernel_allocate(call, 0, &call->inputs->shape));
  splits[0] = 0;
  GF_POLLED_FOR(call->context, row, 0, rows) {
    GF_TRY(normalize(&self, ((const gf_bytes *)call->inputs->data)[row],
                     (gf_bytes *)call->outputs->data + row));
    splits[row + 1] = (int64_t)self.offsets.count;
  }
  GF_TRY(gf_output_ints(call, 1, self.offsets.items, (int64_t)self.offsets.count));
  return gf_output_splits(call, 2, splits, rows);
}

static const gf_kernel kernels[] = {{"FastBertNormalize", run_normalize}};

GF_KERNEL_FAMILY(fast_normalizer, kernels);
