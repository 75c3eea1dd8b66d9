// The position of the first greatest or least of `count` elements, `step` apart, if that is more
// extreme than `*bound`, which it then replaces; else -1. A NaN never wins. See each_type.h.

// The extreme of a block, or `best` if that is no less extreme.
static inline __attribute__((always_inline)) T TYPED(block_extreme)(const T *in, bool greatest,
                                                                    T best) {
  T lanes[EXTREME_LANES];
  for (int lane = 0; lane < EXTREME_LANES; lane++) {
    lanes[lane] = best;
  }
  for (int first = 0; first < EXTREME_BLOCK; first += EXTREME_LANES) {
    for (int lane = 0; lane < EXTREME_LANES; lane++) {
      const T x = in[first + lane];
      lanes[lane] = (greatest ? x > lanes[lane] : x < lanes[lane]) ? x : lanes[lane];
    }
  }
  for (int lane = 0; lane < EXTREME_LANES; lane++) {
    best = (greatest ? lanes[lane] > best : lanes[lane] < best) ? lanes[lane] : best;
  }
  return best;
}

GF_WIDE_VECTORS static int64_t TYPED(arg_extreme)(const void *data, int64_t count, int64_t step,
                                                  bool greatest, void *bound) {
  const T *in = data;
  T best = *(const T *)bound;
  int64_t position = -1, i = 0, best_block = -1;
  for (; step == 1 && i + EXTREME_BLOCK <= count; i += EXTREME_BLOCK) {
    const T found = greatest ? TYPED(block_extreme)(in + i, true, best)
                             : TYPED(block_extreme)(in + i, false, best);
    best_block = found != best ? i : best_block;
    best = found;
  }
  for (position = best_block; best_block >= 0 && in[position] != best;) {
    position++;
  }
  for (; i < count; i++) {
    if (__builtin_expect(greatest ? in[i * step] > best : in[i * step] < best, 0)) {
      best = in[i * step];
      position = i;
    }
  }
  *(T *)bound = best;
  return position;
}
