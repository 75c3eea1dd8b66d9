// An executor that runs its clusters on another graphfuse server, on that server's DSP if it has
// one. Under the name "hexagon" it stands in for the Hexagon executor.
#pragma once

#include "core/executor/executor.h"
#include "executors/remote/peer.h"

// Borrows the options' strings, and sends nothing yet. Call it at start-up.
gf_status gf_remote_executor_create(const gf_peer_options *options, gf_executor **executor);
