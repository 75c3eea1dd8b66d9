// Holds the CPU executor to the generic kernels, on every instruction set that this machine has and
// on one with AVX-512's shape, with real and with tiny caches, and for several sizes of team.
#pragma once

#include "executors/cpu/machine.h"
#include "tests/support/graph_builder.h"

// Each instruction set with this machine's caches, then with ones that force small tiles. The last
// two have AVX-512's shape and VNNI's dot products, and the same caches on every machine.
enum { MOST_MACHINES = 2 * (GF_MOST_INSTRUCTION_SETS + 1) };
size_t list_machines(gf_machine machines[MOST_MACHINES]);

// Runs a graph whose placeholders have concrete shapes on seeded inputs in [-1, 1). All teams must
// give the same bits. `seed` also picks the machines, unless `all_machines`.
void check_executor(gf_module *module, const char *inputs, const char *outputs, uint64_t seed,
                    bool all_machines);

// The same on all machines, for these inputs.
void check_executor_on(gf_module *module, const char *input_names, const gf_tensor *inputs,
                       const char *outputs);

// Holds each element of an output to the generic kernels' within `relative` times the same element
// of the tensor `magnitudes`, and to the same NaN or infinity. Where that magnitude is itself near
// overflowing, any result will do. `seed` picks the machines, or is negative for all.
void check_each_element(gf_module *module, const char *input, const gf_tensor *x,
                        const char *output, const char *magnitudes, double relative, int64_t seed);

// Checks a function from the scalar "x" to "y". Denormal results may be zero.
void check_relative_error(gf_module *module, const gf_tensor *x, double bound);

// "y" from "x", on the machine of planned_stages.
gf_tensor run_fast(gf_arena *arena, gf_module *module, const gf_tensor *x);

// The same in a pool of that size. `*width` is the number of threads that its first stage had.
gf_tensor run_in_pool(gf_arena *arena, gf_module *module, const gf_tensor *x, int threads,
                      int *width);

// "y" at bf16 precision, with the instruction for that emulated.
gf_tensor run_in_bf16(gf_arena *arena, gf_module *module, const char *input_names,
                      const gf_tensor *inputs);

// The stages that a graph runs as, from its profile, split by "; ". They are planned for AVX-512's
// shape with fixed caches and two threads, whatever this machine is.
const char *planned_stages(gf_module *module, const char *inputs, const char *outputs);
int64_t planned_macs(gf_module *module, const char *inputs, const char *outputs);
