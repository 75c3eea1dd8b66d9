// Image files, read by the libraries that TensorFlow uses and with its settings.
#pragma once

#include "core/ops/image/image_file.h"
#include "executors/cpu/generic/kernel.h"

// Each gives [height, width, channels] in the call's scratch arena: uint8, or uint16 for a PNG file
// of that depth if the call's output is not uint8.
gf_status gf_read_jpeg(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels);
gf_status gf_read_png(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels);
