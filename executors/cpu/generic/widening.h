// Runs a kernel on element types that it was not written for, as its `native` describes.
#pragma once

#include "executors/cpu/generic/kernel.h"

// The type in which a kernel computes elements of `stored`; unknown if it has none for them.
gf_dtype gf_compute_type(const gf_kernel *kernel, gf_dtype stored);

// Calls `run`, with the tensors of attribute T converted if need be.
gf_status gf_run_in_native_type(const gf_kernel *kernel, const gf_kernel_call *call);
