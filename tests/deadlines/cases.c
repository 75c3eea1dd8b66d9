#include "tests/deadlines/cases.h"

#include <ctype.h>
#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/buffer.h"
#include "core/runtime/session.h"
#include "core/tensor/convert.h"

enum { MOST_INPUTS = 32 };

// One line, on its way to a graph.
typedef struct GF_NAMED_FIELDS reader {
  gf_arena *arena;
  int64_t size;
  gf_tensor inputs[MOST_INPUTS];
  int input_count;
  const char *feeds, *feed_names;
} reader;

static bool is_in_word(char letter) {
  return isalnum((unsigned char)letter) || letter == '_' || letter == '=';
}

// Writes out N and R, with their factors and terms.
static char *expand_sizes(gf_arena *arena, const char *line, int64_t size) {
  char *text = "";
  for (const char *at = line; *at;) {
    char *end = (char *)at;
    const int64_t factor = isdigit((unsigned char)*at) ? strtol(at, &end, 10) : 1;
    const bool starts_word = at == line || at[-1] == '=' || !is_in_word(at[-1]);
    if (!starts_word || (*end != 'N' && *end != 'R') || is_in_word(end[1])) {
      text = gf_arena_printf(arena, "%s%c", text, *at++);
      continue;
    }
    int64_t value = factor * (*end++ == 'N' ? size : (int64_t)ceil(sqrt((double)size)));
    if (*end == '/') {
      value /= strtol(end + 1, &end, 10);
    }
    if (*end == '+' || *end == '-') {
      value += strtol(end, &end, 10);
    }
    text = gf_arena_printf(arena, "%s%" PRId64, text, value);
    at = end;
  }
  return text;
}

// Fills `total` bytes with copies of the first `size`.
static void repeat(uint8_t *bytes, size_t size, size_t total) {
  for (size_t filled = size; filled < total; filled *= 2) {
    memcpy(bytes + filled, bytes, GF_MIN(filled, total - filled));
  }
}

static gf_bytes read_string(gf_arena *arena, char *word) {
  gf_bytes string = {0};
  for (char *part; (part = strsep(&word, ","));) {
    char *pattern = strsep(&part, "*");
    size_t size = 0;
    for (const char *at = pattern; *at; size++) {
      const bool is_escape = *at == '\\';
      pattern[size] = (char)(is_escape ? strtol((char[]){at[2], at[3], 0}, NULL, 16) : *at);
      at += is_escape ? 4 : 1;
    }
    const size_t total = size * (part ? strtoul(part, NULL, 10) : 1);
    uint8_t *longer = gf_arena_alloc(arena, string.size + total);
    assert_non_null(longer);
    gf_copy(longer, string.data, string.size);
    gf_copy(longer + string.size, pattern, size);
    repeat(longer + string.size, size, total);
    string = (gf_bytes){.data = longer, .size = string.size + total};
  }
  return string;
}

static void fill_distinct(const reader *line, gf_tensor *tensor, bool at_random) {
  enum { BLOCK = 1024 };
  const bool whole = !gf_dtype_in(tensor->dtype, GF_FLOAT_TYPES | GF_COMPLEX_TYPES);
  uint64_t seed = (uint64_t)line->input_count + 1;
  for (int64_t first = 0, total = gf_tensor_elements(tensor); first < total; first += BLOCK) {
    const int64_t count = GF_MIN(BLOCK, total - first);
    double values[BLOCK];
    for (int64_t i = 0; i < count; i++) {
      values[i] = at_random ? test_random_between(&seed, 0, whole ? (double)line->size : 1)
                            : (double)(first + i);
      if (tensor->dtype == GF_STRING) {
        ((gf_bytes *)tensor->data)[first + i] =
            gf_bytes_of(gf_arena_printf(line->arena, "%" PRId64, (int64_t)values[i]));
      }
    }
    gf_convert(tensor->dtype, (char *)tensor->data + first * gf_dtype_size(tensor->dtype),
               GF_DOUBLE, values, count);
  }
}

static void fill(const reader *line, gf_tensor *tensor, char *values) {
  const size_t size = gf_dtype_size(tensor->dtype);
  int64_t given = 0;
  for (char *word; (word = strsep(&values, " ")); given++) {
    if (gf_streq(word, "count") || gf_streq(word, "random")) {
      fill_distinct(line, tensor, gf_streq(word, "random"));
      return;
    }
    assert_true(given < gf_tensor_elements(tensor));
    if (tensor->dtype == GF_STRING) {
      ((gf_bytes *)tensor->data)[given] = read_string(line->arena, word);
    } else {
      gf_tensor_set_real(tensor, given, strtod(word, NULL));
    }
  }
  if (given == 0 && gf_tensor_elements(tensor) > 0) {
    gf_tensor_set_real(tensor, 0, 1);
  }
  const size_t last = (size_t)GF_MAX(given - 1, 0) * size;
  repeat((uint8_t *)tensor->data + last, size, gf_tensor_bytes(tensor) - last);
}

// Gives the name to read an argument by: its own, or that of a new placeholder for a tensor.
static const char *read_argument(reader *line, char *argument) {
  argument += strspn(argument, " ");
  char *sizes = strsep(&argument, " ");
  const char *type = strsep(&sizes, "[");
  const gf_dtype dtype = gf_dtype_parse(type);
  if (!dtype) {
    return type;
  }
  gf_shape shape = GF_SCALAR_SHAPE;
  for (; sizes && *sizes; sizes++) {
    shape.dims[shape.rank++] = strtol(sizes, &sizes, 10);
  }
  assert_true(line->input_count < MOST_INPUTS);
  const char *name = gf_arena_printf(line->arena, "input_%d", line->input_count);
  gf_tensor *tensor = &line->inputs[line->input_count++];
  assert_ok(gf_tensor_in_arena(line->arena, dtype, &shape, tensor));
  fill(line, tensor, argument);
  line->feeds =
      gf_arena_printf(line->arena, "%s%s = Placeholder() dtype=%s\n", line->feeds, name, type);
  line->feed_names = gf_arena_printf(line->arena, "%s %s", line->feed_names, name);
  return name;
}

// Gives "(names) attributes" for the rest of a statement, after its opening bracket.
static const char *read_arguments(reader *line, char *rest) {
  char *arguments = strsep(&rest, ")");
  const char *names = "";
  for (char *argument; *(arguments ? arguments : "") && (argument = strsep(&arguments, ";"));) {
    names = gf_arena_printf(line->arena, "%s %s", names, read_argument(line, argument));
  }
  assert_non_null(rest);
  return gf_arena_printf(line->arena, "(%s)%s", names, rest);
}

static void visit_line(const char *place, const char *written, const char *filter, int64_t size,
                       void (*visit)(const test_case *)) {
  gf_arena arena = {};
  reader line = {.arena = &arena, .size = size, .feeds = "", .feed_names = ""};
  char *text = expand_sizes(&arena, written, size), *failing = strstr(text, " fails");
  if (failing) {
    *failing = '\0';
  }
  const char *earlier = "";
  for (char *end; (end = strstr(text, " && ")); text = end + strlen(" && ")) {
    *end = '\0';
    const char *head = strsep(&text, "(");
    earlier = gf_arena_printf(&arena, "%s%s%s\n", earlier, head, read_arguments(&line, text));
  }
  char *ops = strsep(&text, "(");
  const char *arguments = read_arguments(&line, text);
  for (const char *op; (op = strsep(&ops, "|"));) {
    test_case run = {.place = gf_arena_printf(&arena, "%s: %s", place, op),
                     .inputs = line.inputs,
                     .fails = failing != NULL};
    if (strstr(run.place, filter)) {
      run.module = test_module("%s%slast = %s%s", line.feeds, earlier, op, arguments);
      run.interface = test_interface(run.module, line.feed_names, "");
      assert_ok(gf_interface_add_target(&arena, run.module, "last", &run.interface));
      visit(&run);
      gf_module_release(run.module);
    }
  }
  gf_arena_free(&arena);
}

void test_visit_cases(const char *filter, int64_t size, void (*visit)(const test_case *)) {
  glob_t found;
  assert_int_equal(glob(GF_SOURCE_DIR "/tests/deadlines/cases/*.txt", 0, NULL, &found), 0);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    FILE *file = fopen(found.gl_pathv[i], "r");
    assert_non_null(file);
    char line[4096], place[sizeof line + 64];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
      line[strcspn(line, "#\n")] = '\0';
      snprintf(place, sizeof place, "%s:%d", basename(found.gl_pathv[i]), number);
      if (*line && (strstr(line, filter) || strstr(place, filter) || strstr(filter, place))) {
        visit_line(place, line, filter, size, visit);
      }
    }
    fclose(file);
  }
  globfree(&found);
}

gf_status test_run_case(const gf_context *context, const gf_executors *executors,
                        const test_case *run) {
  static const gf_executors none;
  const gf_session_options options = {.executors = executors ? executors : &none};
  GF_AUTO_SESSION(session);
  GF_TRY(gf_session_create(context, run->module, &run->interface, &options, &session));
  return gf_session_run(session, context, run->inputs, NULL, NULL);
}
