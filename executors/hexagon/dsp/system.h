// All that the library needs from the DSP's operating system, or from the emulator's loader.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/fields.h"

#define GF_QURT_HVX_128_BYTES 1
#define GF_HAP_POWER_SET_HVX 2

// The start of the SDK's HAP_power_request_t, padded to more than its size.
typedef struct GF_NAMED_FIELDS {
  uint8_t type;
  _Alignas(8) uint8_t power_up;
  uint8_t other_payloads[247];
} gf_power_request;

#pragma GCC visibility push(default)
void *malloc(size_t size);
void free(void *memory);
int qurt_hvx_lock(int mode);
int qurt_hvx_unlock(void);
int HAP_power_set(void *client, gf_power_request *request);
#pragma GCC visibility pop
