#include "executors/cpu/generic/nn/window_walk.h"

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS walk_state {
  const gf_window_walk *walk;
  int64_t result_sizes[GF_WINDOW_AXES], source_sizes[GF_WINDOW_AXES];
  gf_thread_scratch taps;
} walk_state;

// Along one axis: tap index + i * index_step meets source position first + i * step.
typedef struct GF_NAMED_FIELDS tap_run {
  int64_t count, first, step, index, index_step;
} tap_run;

static tap_run forward_run(const gf_window_axis *axis, int64_t position) {
  int64_t begin, end;
  gf_window_inside(axis, position, &begin, &end);
  return (tap_run){.count = end - begin,
                   .first = position * axis->stride - axis->before + begin * axis->dilation,
                   .step = axis->dilation,
                   .index = begin,
                   .index_step = 1};
}

static gf_status transposed_run(const gf_context *context, const gf_window_axis *axis,
                                int64_t position, tap_run *found) {
  tap_run run = {};
  GF_POLLED_FOR(context, tap, 0, axis->size) {
    int64_t scaled = position + axis->before - tap * axis->dilation, source = scaled / axis->stride;
    if (scaled < 0 || scaled % axis->stride != 0 || source >= axis->output) {
      continue;
    }
    if (run.count == 0) {
      run = (tap_run){.first = source, .index = tap};
    } else if (run.count == 1) {
      run.step = source - run.first;
      run.index_step = tap - run.index;
    }
    run.count++;
  }
  *found = run;
  return GF_OK;
}

static gf_status list_taps(const walk_state *state, int64_t image, const tap_run *runs,
                           gf_tap *taps, int64_t *count) {
  const gf_context *context = state->walk->context;
  const gf_window *window = state->walk->window;
  const int64_t *sizes = state->source_sizes;
  const tap_run z = runs[0], y = runs[1], x = runs[2];
  gf_tap *next = taps;
  GF_POLLED_FOR(context, k, 0, z.count) {
    GF_POLLED_FOR(context, j, 0, y.count) {
      int64_t row = (image * sizes[0] + z.first + k * z.step) * sizes[1] + y.first + j * y.step;
      int64_t window_row =
          (z.index + k * z.index_step) * window->height.size + y.index + j * y.index_step;
      gf_tap tap = {.pixel = row * sizes[2] + x.first,
                    .index = window_row * window->width.size + x.index};
      GF_POLLED_FOR(context, i, 0, x.count) {
        *next++ = tap;
        tap.pixel += x.step;
        tap.index += x.index_step;
      }
    }
  }
  *count = next - taps;
  return GF_OK;
}

static gf_status walk_pixels(void *argument, int64_t begin, int64_t end, int thread) {
  const walk_state *state = argument;
  const gf_window_walk *walk = state->walk;
  gf_tap *taps = gf_thread_scratch_of(&state->taps, thread);
  int64_t at[GF_WINDOW_AXES], image = begin;
  for (int i = GF_WINDOW_AXES - 1; i >= 0; i--) {
    at[i] = image % state->result_sizes[i];
    image /= state->result_sizes[i];
  }
  tap_run runs[GF_WINDOW_AXES];
  int moved = 0;  // The outermost axis whose run is out of date.
  const gf_window_axis *width = &walk->window->width;
  const int64_t halo = (width->size - 1) * width->dilation;
  for (int64_t pixel = begin, count = 0; pixel < end; pixel++) {
    tap_run *across = &runs[GF_WINDOW_AXES - 1];
    if (moved == GF_WINDOW_AXES - 1 && !walk->transposed && across->count == width->size &&
        across->first + halo < width->input - width->stride) {  // The whole window slides on.
      across->first += width->stride;
      const int64_t stride = width->stride;
      GF_POLLED_FOR(walk->context, t, 0, count) {
        taps[t].pixel += stride;
      }
    } else {
      for (int i = GF_MAX(moved, 0); i < GF_WINDOW_AXES; i++) {
        const gf_window_axis *axis = &walk->window->axes[i];
        if (walk->transposed) {
          GF_TRY(transposed_run(walk->context, axis, at[i], &runs[i]));
        } else {
          runs[i] = forward_run(axis, at[i]);
        }
      }
      GF_TRY(list_taps(state, image, runs, taps, &count));
    }
    GF_TRY(walk->visit(walk, pixel, taps, count));
    for (moved = GF_WINDOW_AXES - 1; moved >= 0 && ++at[moved] == state->result_sizes[moved];) {
      at[moved--] = 0;
    }
    image += moved < 0;
  }
  return GF_OK;
}

gf_status gf_walk_windows(const gf_kernel_call *call, gf_window_walk walk, const gf_tensor *source,
                          const gf_tensor *result) {
  const gf_window *window = walk.window;
  gf_tensor from, to;
  GF_TRY(gf_operand_channels_last(call, source, window->channels_first, &from));
  GF_TRY(gf_result_channels_last(call, result, window->channels_first, &to));
  walk.context = call->context;
  walk.source = from.data;
  walk.result = to.data;
  walk_state state = {.walk = &walk};
  int64_t pixels = window->batch, most_taps = 1;
  for (int i = 0; i < GF_WINDOW_AXES; i++) {
    const gf_window_axis *axis = &window->axes[i];
    state.result_sizes[i] = walk.transposed ? axis->input : axis->output;
    state.source_sizes[i] = walk.transposed ? axis->output : axis->input;
    pixels *= state.result_sizes[i];
    most_taps *= GF_MIN(axis->size, state.source_sizes[i]);
  }
  GF_TRY(gf_thread_scratch_create(call, most_taps, sizeof(gf_tap), &state.taps));
  int64_t work =
      gf_saturating_mul(walk.transposed ? gf_window_taps(window) : most_taps, walk.work + 4);
  GF_TRY(gf_parallel_try(call->context, pixels, 4 * gf_grain_for(work), walk_pixels, &state));
  return gf_result_store_channels(call, result, &to);
}
