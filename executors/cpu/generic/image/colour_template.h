// Functions of one colour, which has three channels. A hue is a fraction of the full circle.
// Included through each_type.h.

static inline T TYPED(unit_clamp)(T x) {
  T positive = GF_MAX(0, x);
  return GF_MIN(1, positive);
}

typedef struct TYPED(colour) {
  T hue, least, most;  // The last two are of its channels.
} TYPED(colour);

static inline TYPED(colour) TYPED(from_rgb)(T r, T g, T b) {
  T most = GF_MAX(g, b), least = GF_MIN(g, b);
  most = GF_MAX(r, most);
  least = GF_MIN(r, least);
  // Each choice is between values at hand, which lets the loops be vectorised.
  T range = most - least, red = g - b, green = b - r + 2 * range, blue = r - g + 4 * range;
  T lean = g == most ? green : blue;
  T hue = (r == most ? red : lean) / (6 * range + (range > 0 ? 0 : (T)1));
  return (TYPED(colour)){hue + (hue < 0 ? (T)1 : 0), least, most};
}

static inline void TYPED(to_rgb)(TYPED(colour) colour, T *rgb) {
  T sixths = 6 * colour.hue, range = colour.most - colour.least;
  rgb[0] = colour.least + range * TYPED(unit_clamp)(fabs(sixths - 3) - 1);
  rgb[BLOCK] = colour.least + range * TYPED(unit_clamp)(2 - fabs(sixths - 2));
  rgb[2 * BLOCK] = colour.least + range * TYPED(unit_clamp)(2 - fabs(sixths - 4));
}

static inline T TYPED(saturation)(TYPED(colour) colour) {
  return (colour.most - colour.least) / (colour.most > 0 ? colour.most : (T)INFINITY);
}

// Changes a block of colours, with a row for each channel, in place.
static void TYPED(change_block)(colour_change change, T amount, T *a) {
  T *b = a + BLOCK, *c = b + BLOCK;
  if (change == TO_HSV) {
    for (int i = 0; i < BLOCK; i++) {
      TYPED(colour) colour = TYPED(from_rgb)(a[i], b[i], c[i]);
      a[i] = colour.hue;
      b[i] = TYPED(saturation)(colour);
      c[i] = colour.most;
    }
  } else if (change == TO_RGB) {
    for (int i = 0; i < BLOCK; i++) {
      TYPED(to_rgb)((TYPED(colour)){a[i], (1 - b[i]) * c[i], c[i]}, a + i);
    }
  } else if (change == TURN_HUE) {
    for (int i = 0; i < BLOCK; i++) {
      TYPED(colour) colour = TYPED(from_rgb)(a[i], b[i], c[i]);
      colour.hue += amount;
      colour.hue -= colour.hue >= 1 ? (T)1 : 0;
      TYPED(to_rgb)(colour, a + i);
    }
  } else {
    for (int i = 0; i < BLOCK; i++) {
      TYPED(colour) colour = TYPED(from_rgb)(a[i], b[i], c[i]);
      colour.least = (1 - TYPED(unit_clamp)(TYPED(saturation)(colour) * amount)) * colour.most;
      TYPED(to_rgb)(colour, a + i);
    }
  }
}

static void TYPED(recolour)(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const recolouring *job = argument;
  T block[3 * BLOCK] = {0};
  for (int64_t first = begin; first < end; first += BLOCK) {
    int64_t count = GF_MIN(BLOCK, end - first);
    for (int channel = 0; channel < 3; channel++) {
      for (int64_t i = 0; i < count; i++) {
        block[channel * BLOCK + i] = ((const T *)job->from)[3 * (first + i) + channel];
      }
    }
    TYPED(change_block)(job->change, (T)job->amount, block);
    for (int channel = 0; channel < 3; channel++) {
      for (int64_t i = 0; i < count; i++) {
        ((T *)job->to)[3 * (first + i) + channel] = block[channel * BLOCK + i];
      }
    }
  }
}
