// What each pool does with one window. The walk's `params` is the value that a result starts from.
// Included through each_type.h.

static inline T *TYPED(start_pixel)(const gf_window_walk *walk, int64_t pixel) {
  int64_t channels = walk->window->channels;
  T *y = (T *)walk->result + pixel * channels, start;
  memcpy(&start, walk->params, sizeof start);
  for (int64_t c = 0; c < channels; c++) {
    y[c] = start;
  }
  return y;
}

static void TYPED(take_maximum)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                int64_t count) {
  T *restrict y = TYPED(start_pixel)(walk, pixel);
  for (int64_t t = 0, channels = walk->window->channels; t < count; t++) {
    const T *restrict x = (const T *)walk->source + taps[t].pixel * channels;
    for (int64_t c = 0; c < channels; c++) {
      y[c] = x[c] > y[c] ? x[c] : y[c];
    }
  }
}

// The second result is the pixel of the source at which each maximum is first met.
static void TYPED(find_maximum)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                int64_t count) {
  enum { BLOCK = 64 };
  TYPED(take_maximum)(walk, pixel, taps, count);
  for (int64_t first = 0, channels = walk->window->channels; first < channels; first += BLOCK) {
    const T *y = (const T *)walk->result + pixel * channels + first;
    int64_t width = GF_MIN(BLOCK, channels - first);
    int64_t *at = (int64_t *)walk->second_result + pixel * channels + first;
    uint32_t winners[BLOCK] = {0};  // Narrow, so that the comparisons are vectorised.
    for (int64_t t = count - 1; t >= 0; t--) {
      const T *x = (const T *)walk->source + taps[t].pixel * channels + first;
      for (int64_t c = 0; c < width; c++) {
        winners[c] = x[c] == y[c] ? (uint32_t)t : winners[c];
      }
    }
    for (int64_t c = 0; c < width; c++) {
      at[c] = taps[winners[c]].pixel;
    }
  }
}

static void TYPED(dilate)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                          int64_t count) {
  T *restrict y = TYPED(start_pixel)(walk, pixel);
  for (int64_t t = 0, channels = walk->window->channels; t < count; t++) {
    const T *restrict x = (const T *)walk->source + taps[t].pixel * channels;
    const T *restrict heights = (const T *)walk->filter + taps[t].index * channels;
    for (int64_t c = 0; c < channels; c++) {
      T raised = x[c] + heights[c];
      y[c] = raised > y[c] ? raised : y[c];
    }
  }
}

#if GF_KIND == GF_FLOAT_KIND
static void TYPED(take_average)(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                int64_t count) {
  int64_t channels = walk->window->channels;
  T *restrict y = TYPED(start_pixel)(walk, pixel);
  for (int64_t t = 0; t < count; t++) {
    const T *restrict x = (const T *)walk->source + taps[t].pixel * channels;
    for (int64_t c = 0; c < channels; c++) {
      y[c] += x[c];
    }
  }
  for (int64_t c = 0; c < channels; c++) {
    y[c] /= (T)count;
  }
}
#endif
