// QuantizeAndDequantize, in the tensor's own type, since a last bit can choose another level.
// Included through each_type.h.

// Each of `count` ranges takes in one value, unless that is NaN.
static inline void TYPED(widen_ranges)(const T *lows, const T *highs, int64_t count,
                                       T *restrict min, T *restrict max) {
  for (int64_t i = 0; i < count; i++) {
    const T low = lows[i], high = highs[i], least = min[i], most = max[i];
    min[i] = low < least ? low : least;
    max[i] = high > most ? high : most;
  }
}

// A thread's minima are followed by its maxima.
GF_WIDE_VECTORS static void TYPED(measure_part)(void *argument, int64_t begin, int64_t end,
                                                int thread) {
  enum { LANES = 32 };
  const round_trip *trip = argument;
  const gf_round_trip_params *params = trip->params;
  T *min = gf_thread_scratch_of(&trip->ranges, thread), *max = min + params->channels;
  GF_FOR_EACH_CHANNEL_RUN(run, begin, end, params->channels, params->inner) {
    const T *x = (const T *)trip->x + run.first;
    if (params->inner == 1) {
      TYPED(widen_ranges)(x, x, run.count, min + run.channel, max + run.channel);
      continue;
    }
    T lows[LANES], highs[LANES];
    const int64_t lanes = GF_MIN(LANES, run.count);
    for (int64_t i = 0; i < lanes; i++) {
      lows[i] = INFINITY;
      highs[i] = -INFINITY;
    }
    const int64_t whole = run.count / LANES * LANES;
    for (int64_t i = 0; i < whole; i += LANES) {
      TYPED(widen_ranges)(x + i, x + i, LANES, lows, highs);
    }
    TYPED(widen_ranges)(x + whole, x + whole, run.count - whole, lows, highs);
    for (int64_t i = 0; i < lanes; i++) {
      TYPED(widen_ranges)(lows + i, highs + i, 1, min + run.channel, max + run.channel);
    }
  }
}

static gf_status TYPED(measure_ranges)(const gf_kernel_call *call, round_trip *trip) {
  const int64_t channels = trip->params->channels;
  GF_TRY(gf_thread_scratch_create(call, 2 * channels, sizeof(T), &trip->ranges));
  for (int thread = 0; thread < GF_MAX(call->context->threads, 1); thread++) {
    T *own = gf_thread_scratch_of(&trip->ranges, thread);
    GF_POLLED_FOR(call->context, c, 0, channels) {
      ((T *)trip->min)[c] = own[c] = INFINITY;
      ((T *)trip->max)[c] = own[channels + c] = -INFINITY;
    }
  }
  GF_TRY(gf_parallel_for(call->context, gf_tensor_elements(call->inputs), gf_grain_for(1),
                         TYPED(measure_part), trip));
  for (int thread = 0; thread < GF_MAX(call->context->threads, 1); thread++) {
    const T *own = gf_thread_scratch_of(&trip->ranges, thread);
    GF_FOR_EACH_SPAN(call->context, span, channels, 1) {
      TYPED(widen_ranges)
      (own + span.first, own + channels + span.first, span.count, (T *)trip->min + span.first,
       (T *)trip->max + span.first);
    }
  }
  GF_POLLED_FOR(call->context, c, 0,
                channels) {  // Which of two zeros came first depends on the threads.
    ((T *)trip->min)[c] += 0;
    ((T *)trip->max)[c] += 0;
  }
  return GF_OK;
}

// Takes the larger scale that keeps both ends within the levels, and moves the other end out.
static void TYPED(fit_range)(const round_trip *trip, int64_t channel) {
  T levels[] = {(T)trip->params->lowest, (T)trip->params->highest}, scales[2];
  T *ends[] = {(T *)trip->min + channel, (T *)trip->max + channel};
  for (int i = 0; i < 2; i++) {
    scales[i] = levels[i] * *ends[i] > 0 ? levels[i] / *ends[i] : nextafter((T)INFINITY, (T)0);
  }
  int side = scales[0] < scales[1] ? 0 : 1;
  T inverse = ((T *)trip->inverse)[channel] = *ends[side] / levels[side];
  ((T *)trip->scale)[channel] = scales[side];
  *ends[1 - side] = levels[1 - side] * inverse;
  if (!trip->params->range_given) {
    *ends[0] = -INFINITY;
    *ends[1] = INFINITY;
  }
}

static inline __attribute__((always_inline)) void TYPED(round_run)(const round_trip *trip,
                                                                   gf_channel_run run, int step,
                                                                   T *restrict y) {
  const T *x = (const T *)trip->x + run.first, *mins = trip->min, *maxes = trip->max;
  const T *scales = trip->scale, *inverses = trip->inverse;
  const T whole = sizeof(T) == 4 ? 0x1p23 : 0x1p52;  // Adding this rounds to even.
  const T tie = trip->params->half_up ? 0.5 : NAN;
  for (int64_t i = 0; i < run.count; i++) {
    int64_t c = run.channel + i * step;
    T value = x[i], min = mins[c], max = maxes[c];
    value = GF_MIN(max, value);
    value = GF_MAX(min, value) * scales[c];
    T shift = fabs(value) < whole ? copysign(whole, value) : 0, even = (value + shift) - shift;
    y[i] = (even + (value - even == tie ? (T)1 : 0)) * inverses[c];
  }
}

GF_WIDE_VECTORS static void TYPED(round_range)(void *argument, int64_t begin, int64_t end,
                                               int thread) {
  (void)thread;
  const round_trip *trip = argument;
  GF_FOR_EACH_CHANNEL_RUN(run, begin, end, trip->params->channels, trip->params->inner) {
    if (trip->params->inner > 1) {
      TYPED(round_run)(trip, run, 0, (T *)trip->y + run.first);
    } else {
      TYPED(round_run)(trip, run, 1, (T *)trip->y + run.first);
    }
  }
}

static gf_status TYPED(make_round_trip)(const gf_kernel_call *call, round_trip *trip) {
  const gf_round_trip_params *params = trip->params;
  int64_t total = gf_tensor_elements(call->inputs);
  GF_TRY(params->range_given ? GF_OK : TYPED(measure_ranges)(call, trip));
  GF_POLLED_FOR(call->context, c, 0, params->channels) {
    if (params->range_given) {
      T min = ((T *)trip->min)[c] = (T)bound_of(call, 1, "input_min", c);
      T max = ((T *)trip->max)[c] = (T)bound_of(call, 2, "input_max", c);
      GF_REQUIRE(min <= max, "input_min, %g, is above input_max, %g", min, max);
    }
    TYPED(fit_range)(trip, c);
  }
  return gf_parallel_for(call->context, total, gf_grain_for(2), TYPED(round_range), trip);
}
