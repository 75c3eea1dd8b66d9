// The DSP library's interface, as both sides see it: FastRPC's calling convention and our methods.
// Freestanding, and free of types whose layout differs between the two, but for gf_rpc_argument,
// which FastRPC itself translates.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/fields.h"

#define GF_DSP_LIBRARY "libgraphfuse_skel.so"
#define GF_DSP_ENTRY "graphfuse_skel_handle_invoke"
#define GF_DSP_URI "file:///" GF_DSP_LIBRARY "?" GF_DSP_ENTRY "&_modver=1.0&_dom=cdsp"
#define GF_DSP_STACK_BYTES (16 * 1024)

// FastRPC's remote_arg. A call lists its input buffers, its output buffers, then its handles.
typedef union {
  struct {
    void *data;
    size_t size;
  } buffer;
  uint64_t handle;
} gf_rpc_argument;

// FastRPC's `scalars` word: a method and how many arguments of each kind it takes.
#define GF_RPC_CALL(method, inputs, outputs) ((method) << 24 | (inputs) << 16 | (outputs) << 8)
#define GF_RPC_INPUTS(call) ((call) >> 16 & 0xff)
#define GF_RPC_OUTPUTS(call) ((call) >> 8 & 0xff)
#define GF_RPC_MAX_BUFFERS 4

enum {
  GF_RPC_OPEN = GF_RPC_CALL(0, 2, 0) | 1,        // the URI's length, the URI -> a handle
  GF_RPC_CLOSE = GF_RPC_CALL(1, 0, 0) | 1 << 4,  // a handle
  // Each of ours takes a gf_dsp_request first, and gives a gf_dsp_reply first.
  GF_DSP_PREPARE = GF_RPC_CALL(2, 2, 1),  // the integer program
  GF_DSP_RUN = GF_RPC_CALL(3, 2, 2),      // all inputs end to end -> all outputs end to end
  GF_DSP_RELEASE = GF_RPC_CALL(4, 1, 1),
};

// What the entry point returns for a call that is not one of these: FastRPC's AEE_EBADPARM.
#define GF_RPC_BAD_CALL 14

typedef struct GF_NAMED_FIELDS {
  uint32_t program;       // run, release
  uint32_t memory_limit;  // prepare: of the packed weights and one run's tensors together
} gf_dsp_request;

enum {
  GF_DSP_OK,
  GF_DSP_INVALID_PROGRAM,
  GF_DSP_OUT_OF_MEMORY,
  GF_DSP_UNKNOWN_PROGRAM,
  GF_DSP_WRONG_SIZE,
  GF_DSP_NO_HVX,
};

typedef struct GF_NAMED_FIELDS {
  int32_t status;
  uint32_t program;  // prepare: its number
  uint32_t memory;   // prepare: the bytes that count against the limit
} gf_dsp_reply;

typedef int gf_rpc_entry(uint64_t handle, uint32_t call, gf_rpc_argument *arguments);
