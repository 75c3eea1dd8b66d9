// The wire format, with the fields' numbers:
//   Example {1: Features}    SequenceExample {1: Features, 2: FeatureLists}
//   Features {1: repeated {1: key, 2: Feature}}
//   FeatureLists {1: repeated {1: key, 2: {1: repeated Feature}}}
//   Feature {1, 2 or 3: {1: repeated bytes, float or int64}}
#include "executors/cpu/generic/text/example_reader.h"

#include <inttypes.h>

#include "core/formats/wire.h"

#define MALFORMED "it is not a serialized tf.Example"

enum { GUESSES = 256 };

// The columns of the features, or of the feature lists.
typedef struct GF_NAMED_FIELDS directory {
  gf_strmap keys;
  // The examples of a batch mostly list their keys in one order, so this has the column that was
  // last met at each place. Comparing one key is cheaper than hashing it.
  gf_feature_column *guesses[GUESSES];
} directory;

typedef struct GF_NAMED_FIELDS reader {
  const gf_context *context;
  gf_arena *arena;
  gf_feature_column *columns;
  directory directories[2];
} reader;

// Takes a field off the front, and gives its number: zero unless it has a length, and -1 if it is
// malformed. Nearly all fields are short, with a tag and a length of one byte each.
static inline int64_t next_part(gf_bytes *rest, gf_bytes *payload) {
  const uint8_t *at = rest->data;
  if (rest->size >= 2 && (at[0] & 0x87) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && at[0] >> 3 &&
      at[1] < 0x80 && at[1] <= rest->size - 2) {
    *payload = (gf_bytes){at + 2, at[1]};
    *rest = (gf_bytes){at + 2 + at[1], rest->size - 2 - at[1]};
    return at[0] >> 3;
  }
  gf_bytes after = *rest;
  gf_wire_field field;
  if (!gf_wire_read_field(&after, &field)) {
    return -1;
  }
  *rest = after;
  *payload = field.payload;
  return field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ? field.number : 0;
}

// Of two entries with one key, the later counts.
static gf_status find_features(reader *work, directory *known, gf_bytes entries) {
  for (size_t place = 0; entries.size > 0; place++) {
    gf_bytes entry, part, key = {0}, message = {entries.data, 0};
    const int64_t number = next_part(&entries, &entry);
    GF_REQUIRE(number >= 0, MALFORMED);
    while (number == 1 && entry.size > 0) {
      const int64_t inner = next_part(&entry, &part);
      GF_REQUIRE(inner >= 0, MALFORMED);
      key = inner == 1 ? part : key;
      message = inner == 2 ? part : message;
      GF_TRY(gf_poll_after(work->context, 1));
    }
    GF_TRY(gf_poll_after(work->context, (int64_t)key.size + 1));
    gf_feature_column **guess = &known->guesses[place % GUESSES];
    if (!*guess || !gf_bytes_equal((*guess)->key, key)) {
      const int64_t index = gf_strmap_get(&known->keys, key);
      *guess = index == GF_NOT_MAPPED ? NULL : &work->columns[index];
    }
    if (*guess && number == 1) {
      (*guess)->message = message;
    }
  }
  return GF_OK;
}

static gf_status grow(reader *work, gf_feature_column *column, int64_t more) {
  const size_t size = gf_dtype_size(column->dtype);
  const void *former = column->values;
  column->capacity = 2 * column->count + more;
  GF_TRY_ALLOC(column->values = gf_arena_alloc(work->arena, column->capacity * size));
  return gf_copy_polled(work->context, column->values, former, column->count * size);
}

static inline gf_status make_room(reader *work, gf_feature_column *column, int64_t more) {
  return column->count + more > column->capacity ? grow(work, column, more) : GF_OK;
}

static gf_status add_floats(reader *work, gf_feature_column *column, gf_bytes packed) {
  const int64_t count = (int64_t)(packed.size / sizeof(float));
  GF_REQUIRE(packed.size % sizeof(float) == 0, MALFORMED);
  GF_TRY(make_room(work, column, count));
  float *to = (float *)column->values + column->count;
  column->count += count;
  if (count == 1) {
    memcpy(to, packed.data, sizeof *to);
    return GF_OK;
  }
  return gf_copy_polled(work->context, to, packed.data, packed.size);
}

static gf_status add_integers(reader *work, gf_feature_column *column, gf_bytes packed) {
  while (packed.size > 0) {
    GF_TRY(make_room(work, column, 1));
    GF_TRY(gf_poll_after(work->context, 1));
    GF_REQUIRE(gf_wire_read_varint(&packed, (uint64_t *)column->values + column->count++),
               MALFORMED);
  }
  return GF_OK;
}

// Takes a string, a packed run of numbers or a single number off the front.
static gf_status add_item(reader *work, gf_feature_column *column, gf_bytes *items) {
  const gf_bytes before = *items;
  gf_bytes item;
  const int64_t number = next_part(items, &item);
  if (column->dtype == GF_STRING) {
    GF_REQUIRE(number == 1, MALFORMED);
    GF_TRY(make_room(work, column, 1));
    ((gf_bytes *)column->values)[column->count++] = item;
    return GF_OK;
  }
  const bool is_float = column->dtype == GF_FLOAT;
  if (number != 1) {
    const int type = is_float ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_VARINT;
    GF_REQUIRE(number == 0 && *before.data == (1 << 3 | type), MALFORMED);
    item = (gf_bytes){before.data + 1, before.size - items->size - 1};
  }
  return is_float ? add_floats(work, column, item) : add_integers(work, column, item);
}

static gf_status add_row(reader *work, gf_feature_column *column, gf_bytes feature) {
  static const gf_dtype types[] = {GF_UNKNOWN_TYPE, GF_STRING, GF_FLOAT, GF_INT64};
  const int64_t first = column->count;
  if (feature.size > 0) {
    gf_bytes items;
    const int64_t kind = next_part(&feature, &items);
    GF_REQUIRE(kind > 0 && kind < (int64_t)GF_COUNT_OF(types), MALFORMED);
    GF_REQUIRE(types[kind] == column->dtype, "it has type %s, but must have type %s",
               gf_dtype_name(types[kind]), gf_dtype_name(column->dtype));
    while (items.size > 0) {
      GF_TRY(add_item(work, column, &items));
      GF_TRY(gf_poll_after(work->context, 1));
    }
  }
  column->longest = GF_MAX(column->longest, column->count - first);
  GF_PUSH_POLLED(work->context, work->arena, column->splits, column->count);
  return GF_OK;
}

static gf_status add_steps(reader *work, gf_feature_column *column, int64_t example) {
  for (gf_bytes rest = column->message, feature; rest.size > 0;) {
    GF_REQUIRE(next_part(&rest, &feature) == 1, MALFORMED);
    GF_TRY(add_row(work, column, feature));
  }
  column->steps[example + 1] = (int64_t)column->splits.count - 1;
  column->most_steps =
      GF_MAX(column->most_steps, column->steps[example + 1] - column->steps[example]);
  return GF_OK;
}

gf_status gf_blame_feature(gf_status status, const gf_feature_column *column) {
  return status ? gf_status_prefix(status, "feature '%.*s'", (int)GF_MIN(column->key.size, 100),
                                   column->key.size ? (const char *)column->key.data : "")
                : GF_OK;
}

// A Feature of no kind counts as absent; an empty list does not.
static gf_status read_example(reader *work, const gf_example_params *params, gf_bytes rest,
                              int64_t example) {
  for (gf_bytes entries; rest.size > 0;) {
    const int64_t number = next_part(&rest, &entries);
    GF_REQUIRE(number >= 0, MALFORMED);
    if (number == 1 || (number == 2 && params->is_sequence)) {
      GF_TRY(find_features(work, &work->directories[number - 1], entries));
    }
    GF_TRY(gf_poll_after(work->context, 1));
  }
  for (gf_feature_column *column = work->columns; column < work->columns + params->count;
       column++) {
    column->present[example] = column->steps ? column->message.data != NULL : column->message.size;
    GF_TRY(gf_blame_feature(
        column->steps ? add_steps(work, column, example) : add_row(work, column, column->message),
        column));
    column->message = (gf_bytes){0};
  }
  return gf_poll_after(work->context, params->count + 1);
}

// Most features have one value in each example, so there is room for that.
static gf_status open_column(reader *work, const gf_kernel_call *call, int index) {
  const gf_feature *feature = &((const gf_example_params *)call->params)->features[index];
  const int64_t examples = gf_tensor_elements(call->inputs);
  gf_feature_column *column = &work->columns[index];
  column->key = feature->key_input == GF_NO_PORT
                    ? feature->key
                    : ((const gf_bytes *)call->inputs[feature->key_input].data)[feature->key_index];
  column->dtype = call->outputs[feature->values].dtype;
  GF_TRY(grow(work, column, examples));
  GF_NEW_UNSET(column->present, work->arena, examples);
  GF_NEW_UNSET(column->splits.items, work->arena, column->splits.capacity = examples + 1);
  column->splits.items[column->splits.count++] = 0;
  if (feature->is_list) {
    GF_NEW_POLLED(work->context, column->steps, work->arena, examples + 1);
  }
  int64_t *entry = gf_strmap_entry(&work->directories[feature->is_list].keys, column->key);
  GF_TRY_ALLOC(entry);
  GF_REQUIRE(*entry == GF_NOT_MAPPED, "it is listed twice");
  *entry = index;
  return GF_OK;
}

gf_status gf_read_examples(const gf_kernel_call *call, gf_feature_column **columns) {
  const gf_example_params *params = call->params;
  reader work = {
      .context = call->context,
      .arena = call->scratch,
      .directories = {{.keys = {.arena = call->scratch}}, {.keys = {.arena = call->scratch}}}};
  GF_NEW(work.columns, work.arena, params->count);
  GF_TRY(gf_strmap_reserve(&work.directories[0].keys, params->count));
  *columns = work.columns;
  for (int i = 0; i < params->count; i++) {
    GF_TRY(gf_blame_feature(open_column(&work, call, i), &work.columns[i]));
  }
  const gf_bytes *examples = call->inputs->data;
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    GF_TRY(gf_status_prefix(read_example(&work, params, examples[i], i), "example %" PRId64, i));
  }
  return GF_OK;
}
