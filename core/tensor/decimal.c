#include "core/tensor/decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 1200, LARGEST_POWER = 69, LARGEST_EXACT_POWER = 22 };

#define TEN_POWERS(tens)                                                                     \
  1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6, \
      1e##tens##7, 1e##tens##8, 1e##tens##9
static const double powers[LARGEST_POWER + 1] = {TEN_POWERS(0), TEN_POWERS(1), TEN_POWERS(2),
                                                 TEN_POWERS(3), TEN_POWERS(4), TEN_POWERS(5),
                                                 TEN_POWERS(6)};

static double scale(double value, int exponent) {
  return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

static bool is_digit(uint8_t byte) {
  return (uint8_t)(byte - '0') < 10;
}

// Converts eight digits at once, by combining neighbours into pairs, fours and then all.
static bool read_eight_digits(const uint8_t *at, uint64_t *value) {
  const uint64_t ones = 0x0101010101010101;
  uint64_t word;
  memcpy(&word, at, sizeof word);
  word ^= '0' * ones;
  if ((word | (word + 6 * ones)) & (0xf0 * ones)) {
    return false;
  }
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  *value = (word * 10000 + (word >> 32)) & 0xffffffff;
  return true;
}

static inline __attribute__((always_inline)) const uint8_t *scan_digits(const uint8_t *at,
                                                                        const uint8_t *end,
                                                                        int is_fraction,
                                                                        gf_decimal *decimal) {
  uint64_t eight;
  while (is_fraction && end - at >= 8 && decimal->digits < 100000000000 &&
         read_eight_digits(at, &eight)) {
    decimal->digits = decimal->digits * 100000000 + eight;
    decimal->exponent -= 8;
    at += 8;
  }
  for (; at < end && is_digit(*at); at++) {
    unsigned digit = *at - '0';
    if (decimal->digits < UINT64_MAX / 10 ||
        (decimal->digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10 && !decimal->truncated)) {
      decimal->digits = decimal->digits * 10 + digit;
      decimal->exponent -= is_fraction;
    } else {
      decimal->truncated |= digit != 0;
      decimal->exponent += !is_fraction;
    }
  }
  return at;
}

static inline const uint8_t *scan_exponent(const uint8_t *at, const uint8_t *end, int *exponent) {
  bool negative = at < end && *at == '-';
  at += at < end && (*at == '-' || *at == '+');
  const uint8_t *first = at;
  int value = 0;
  for (; at < end && is_digit(*at); at++) {
    value = value < 100000 ? value * 10 + (*at - '0') : value;
  }
  *exponent += negative ? -value : value;
  return at > first ? at : NULL;
}

const uint8_t *gf_decimal_scan(const uint8_t *at, const uint8_t *end, gf_decimal *decimal) {
  end = end - at > LONGEST_NUMBER ? at + LONGEST_NUMBER : end;
  gf_decimal found = {.text = {at}, .negative = at < end && *at == '-'};
  const uint8_t *first = at + found.negative;
  at = scan_digits(first, end, 0, &found);
  bool has_point = at < end && *at == '.';
  if (has_point) {
    at = scan_digits(at + 1, end, 1, &found);
  }
  if (at - first == has_point) {
    return NULL;
  }
  if (at < end && (*at | 0x20) == 'e') {
    at = scan_exponent(at + 1, end, &found.exponent);
  }
  if (!at || at - found.text.data == LONGEST_NUMBER) {
    return NULL;
  }
  *decimal = (gf_decimal){.text = {found.text.data, (size_t)(at - found.text.data)},
                          .digits = found.digits,
                          .exponent = found.exponent,
                          .negative = found.negative,
                          .truncated = found.truncated};
  return at;
}

static __attribute__((noinline)) double convert_slowly(gf_bytes text, bool single) {
  char terminated[LONGEST_NUMBER];
  *(char *)mempcpy(terminated, text.data, text.size) = 0;
  return single ? strtof(terminated, NULL) : strtod(terminated, NULL);
}

float gf_decimal_float(const gf_decimal *decimal) {
  if (abs(decimal->exponent) <= LARGEST_POWER) {
    // The estimate is a few units off at most in the 29 bits that a float drops, so it rounds the
    // right way unless it is about halfway between two floats.
    double estimate = scale((double)decimal->digits, decimal->exponent);
    uint64_t bits;
    memcpy(&bits, &estimate, sizeof bits);
    int dropped = (int)(bits & ((1 << 29) - 1));
    if (abs(dropped - (1 << 28)) > 8 && (estimate >= FLT_MIN || bits == 0)) {
      bits |= (uint64_t)decimal->negative << 63;
      memcpy(&estimate, &bits, sizeof bits);
      return (float)estimate;
    }
  }
  return (float)convert_slowly(decimal->text, true);
}

double gf_decimal_double(const gf_decimal *decimal) {
  if (decimal->digits >> DBL_MANT_DIG || abs(decimal->exponent) > LARGEST_EXACT_POWER) {
    return convert_slowly(decimal->text, false);
  }
  double value = scale((double)decimal->digits, decimal->exponent);  // Both operands are exact.
  return decimal->negative ? -value : value;
}

bool gf_decimal_magnitude(const gf_decimal *decimal, uint64_t *magnitude) {
  uint64_t value = decimal->digits;
  for (int i = decimal->exponent; value && i < 0; i++) {
    if (value % 10) {
      return false;
    }
    value /= 10;
  }
  for (int i = decimal->exponent; value && i > 0; i--) {
    if (__builtin_mul_overflow(value, 10, &value)) {
      return false;
    }
  }
  *magnitude = value;
  return !decimal->truncated;
}

char *gf_write_unsigned(char *to, uint64_t value) {
  char *end = to + 1;
  for (uint64_t rest = value; rest >= 10; rest /= 10) {
    end++;
  }
  for (char *at = end; at > to; value /= 10) {
    *--at = (char)('0' + value % 10);
  }
  return end;
}

char *gf_write_signed(char *to, int64_t value) {
  *to = '-';
  return gf_write_unsigned(to + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

// The fewest digits that lie safely inside the interval that rounds to a positive float.
static uint64_t shortest_digits(float value, int *exponent) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  float neighbours[2];
  memcpy(neighbours, (uint32_t[]){bits - 1, bits + 1}, sizeof neighbours);
  double below = ((double)value - neighbours[0]) / 2;
  double above = value == FLT_MAX ? below : ((double)neighbours[1] - value) / 2;
  int binary_exponent = bits >> 23 ? (int)(bits >> 23) - 127 : ilogbf(value);
  *exponent = (binary_exponent * 1233 >> 12) - 9;  // 1233 / 4096 is log10(2): about ten digits.
  double unit = scale(1, -*exponent), exact = value * unit;
  const double margin = 1e-4;  // Far above the rounding error of these products.
  int64_t excluded = (int64_t)(exact - below * unit + margin);
  int64_t highest = (int64_t)(exact + above * unit - margin);
  int dropped = 0;
  for (; highest / 10 > excluded / 10; dropped++) {
    highest /= 10;
    excluded /= 10;
  }
  *exponent += dropped;
  int64_t nearest = (int64_t)(exact / powers[dropped] + 0.5);
  return (uint64_t)(nearest <= excluded ? excluded + 1 : nearest > highest ? highest : nearest);
}

char *gf_write_float(char *to, float value) {
  *to = '-';
  to += signbit(value) != 0;
  int exponent = 0;
  char digits[GF_DECIMAL_SIZE];
  uint64_t shortest = value == 0 ? 0 : shortest_digits(fabsf(value), &exponent);
  int count = (int)(gf_write_unsigned(digits, shortest) - digits);
  int point = count + exponent;
  if (point < -3 || point > 9) {
    to[0] = digits[0];
    to[1] = '.';
    to = mempcpy(to + 1 + (count > 1), digits + 1, count - 1);
    *to = 'e';
    return gf_write_signed(to + 1, point - 1);
  }
  if (point <= 0) {
    return mempcpy(mempcpy(to, "0.000", 2 - point), digits, count);
  }
  for (; count <= point; count++) {
    digits[count] = '0';
  }
  to = mempcpy(to, digits, point);
  *to = '.';
  return mempcpy(to + 1, digits + point, count - point);
}

char *gf_write_double(char *to, double value) {
  int length = snprintf(to, GF_DECIMAL_SIZE, "%.*g", DBL_DIG, value);
  if (strtod(to, NULL) != value) {
    length = snprintf(to, GF_DECIMAL_SIZE, "%.*g", DBL_DECIMAL_DIG, value);
  }
  return strpbrk(to, ".e") ? to + length : mempcpy(to + length, ".0", 2);
}
