// What each pool does with one window. The walk's `params` is the value that a result starts from.
// Included through each_type.h.

// Each takes a span of the channels at a time.
static inline T *TYPED(start_span)(const gf_window_walk *walk, int64_t pixel, gf_span span) {
  T *y = (T *)walk->result + pixel * walk->window->channels + span.first, start;
  memcpy(&start, walk->params, sizeof start);
  for (int64_t c = 0; c < span.count; c++) {
    y[c] = start;
  }
  return y;
}

static gf_status TYPED(take_maximum)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                     int64_t count) {
  const int64_t channels = walk->window->channels;
  GF_FOR_EACH_SPAN(walk->context, span, channels, 1) {
    T *restrict y = TYPED(start_span)(walk, pixel, span);
    GF_POLLED_FOR_ROWS(walk->context, t, 0, count, span.count) {
      const T *restrict x = (const T *)walk->source + taps[t].pixel * channels + span.first;
      for (int64_t c = 0; c < span.count; c++) {
        y[c] = x[c] > y[c] ? x[c] : y[c];
      }
    }
  }
  return GF_OK;
}

// The second result is the pixel of the source at which each maximum is first met.
static gf_status TYPED(find_maximum)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                     int64_t count) {
  enum { BLOCK = 64 };
  GF_TRY(TYPED(take_maximum)(walk, pixel, taps, count));
  for (int64_t first = 0, channels = walk->window->channels; first < channels; first += BLOCK) {
    const T *y = (const T *)walk->result + pixel * channels + first;
    int64_t width = GF_MIN(BLOCK, channels - first);
    int64_t *at = (int64_t *)walk->second_result + pixel * channels + first;
    uint32_t winners[BLOCK] = {0};  // Narrow, so that the comparisons are vectorised.
    GF_POLLED_FOR_ROWS(walk->context, done, 0, count, width) {
      const int64_t t = count - 1 - done;
      const T *x = (const T *)walk->source + taps[t].pixel * channels + first;
      for (int64_t c = 0; c < width; c++) {
        winners[c] = x[c] == y[c] ? (uint32_t)t : winners[c];
      }
    }
    for (int64_t c = 0; c < width; c++) {
      at[c] = taps[winners[c]].pixel;
    }
  }
  return GF_OK;
}

static gf_status TYPED(dilate)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                               int64_t count) {
  const int64_t channels = walk->window->channels;
  GF_FOR_EACH_SPAN(walk->context, span, channels, 1) {
    T *restrict y = TYPED(start_span)(walk, pixel, span);
    GF_POLLED_FOR_ROWS(walk->context, t, 0, count, span.count) {
      const T *restrict x = (const T *)walk->source + taps[t].pixel * channels + span.first;
      const T *restrict heights = (const T *)walk->filter + taps[t].index * channels + span.first;
      for (int64_t c = 0; c < span.count; c++) {
        T raised = x[c] + heights[c];
        y[c] = raised > y[c] ? raised : y[c];
      }
    }
  }
  return GF_OK;
}

#if GF_KIND == GF_FLOAT_KIND
static gf_status TYPED(take_average)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                     int64_t count) {
  const int64_t channels = walk->window->channels;
  GF_FOR_EACH_SPAN(walk->context, span, channels, 1) {
    T *restrict y = TYPED(start_span)(walk, pixel, span);
    GF_POLLED_FOR_ROWS(walk->context, t, 0, count, span.count) {
      const T *restrict x = (const T *)walk->source + taps[t].pixel * channels + span.first;
      for (int64_t c = 0; c < span.count; c++) {
        y[c] += x[c];
      }
    }
    for (int64_t c = 0; c < span.count; c++) {
      y[c] /= (T)count;
    }
  }
  return GF_OK;
}
#endif
