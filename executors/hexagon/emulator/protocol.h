// How the host talks to the loader that runs under qemu-hexagon, over the loader's standard input.
// The loader opens the library and sends a first reply. Then each request is followed by its input
// buffers, and each reply by the output buffers. At end of input it closes the library and exits.
#pragma once

#include "executors/hexagon/dsp/interface.h"

#define GF_EMULATOR_LOADER "graphfuse-hexagon-loader"
#define GF_EMULATOR_CANNOT_LOAD (-1)

typedef struct {
  uint32_t call;
  uint32_t sizes[GF_RPC_MAX_BUFFERS];
} gf_emulator_request;

typedef struct GF_NAMED_FIELDS {
  int32_t result;    // of the entry point
  uint32_t packets;  // that the call executed, modulo 2^32
} gf_emulator_reply;
