// Turns elements of type T into unsigned keys in the same order. Both zeros get one key, and NaN
// the greatest. See each_type.h.

GF_WIDE_VECTORS static void TYPED(order_keys)(const void *elements, int64_t count,
                                              uint64_t *restrict keys) {
  const T *in = elements;
  for (int64_t i = 0; i < count; i++) {
#if GF_KIND == GF_FLOAT_KIND
    const double value = isnan(in[i]) ? NAN : in[i] + 0.0;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    keys[i] = bits ^ (-(bits >> 63) | 1ULL << 63);
#else
    keys[i] = (uint64_t)in[i] ^ (uint64_t)(GF_KIND == GF_SIGNED_KIND) << 63;
#endif
  }
}
