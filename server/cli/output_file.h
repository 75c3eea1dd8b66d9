// Output files that appear whole or not at all.
#pragma once

#include "server/service/models/files.h"

// Replaces the file, through a temporary one beside it. "-" is standard output, and a device or a
// pipe is written to as it is.
gf_status gf_write_output(const char *path, const gf_bytes *pieces, size_t count);
