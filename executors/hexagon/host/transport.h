// A way to reach the DSP library: FastRPC to a device, or a loader under qemu. Whoever opens a
// connection makes one call on it at a time.
#pragma once

#include <limits.h>

#include "core/base/context.h"
#include "executors/hexagon/dsp/interface.h"

// How often a wait looks at its context.
enum { GF_DSP_POLL_MILLISECONDS = 10 };

typedef struct GF_NAMED_FIELDS gf_dsp_transport {
  const char *device;  // "device" or "emulator".
  gf_status (*open)(const gf_context *context, void **connection);
  // Gives up once the context stops. After a failure the connection can only be closed. `packets`
  // is zero where they are not counted.
  gf_status (*call)(void *connection, const gf_context *context, uint32_t call,
                    gf_rpc_argument *arguments, int64_t *packets);
  void (*close)(void *connection);
} gf_dsp_transport;

extern const gf_dsp_transport gf_fastrpc_transport, gf_emulator_transport;

// Finds one of the Hexagon binaries: in GRAPHFUSE_HEXAGON_DIR if that is set, else beside the
// running program, else where it is installed.
gf_status gf_dsp_find_file(const char *name, char path[PATH_MAX]);
