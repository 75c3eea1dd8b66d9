// Decimal numbers to and from floats, for bulk data: several times as fast as the C library, which
// decides the few cases that double arithmetic cannot.
#pragma once

#include "core/base/bytes.h"
#include "core/base/fields.h"

// A number as written: about digits * 10^exponent.
typedef struct GF_NAMED_FIELDS gf_decimal {
  gf_bytes text;
  uint64_t digits;
  int exponent;
  bool negative;
  bool truncated;  // Some digits other than zeros did not fit.
} gf_decimal;

// Scans [-]digits[.digits][e[+-]digits], where one side of the point may be empty. Returns where
// the number ends, or null if there is none or it is longer than any program writes.
const uint8_t *gf_decimal_scan(const uint8_t *at, const uint8_t *end, gf_decimal *decimal);

// Correctly rounded; infinite if out of range.
float gf_decimal_float(const gf_decimal *decimal);
double gf_decimal_double(const gf_decimal *decimal);

// The magnitude of a whole number, however it is spelt. False for a fraction, or past 64 bits.
bool gf_decimal_magnitude(const gf_decimal *decimal, uint64_t *magnitude);

// These return the end of what they wrote, which is not terminated. Floats must be finite; they
// get few digits, a point or an exponent, and read back to the same bits, by way of a double too.
enum { GF_DECIMAL_SIZE = 32 };
char *gf_write_unsigned(char *to, uint64_t value);
char *gf_write_signed(char *to, int64_t value);
char *gf_write_float(char *to, float value);
char *gf_write_double(char *to, double value);
