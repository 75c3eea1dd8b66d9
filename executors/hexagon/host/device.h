// One DSP, shared by all threads, which take turns. If it dies or outlasts a deadline, that call
// fails; the next one restarts it, and each program is sent again when it is next run.
#pragma once

#include "core/base/bytes.h"
#include "core/integer/program/program.h"
#include "executors/hexagon/host/transport.h"

typedef struct gf_dsp gf_dsp;
typedef struct gf_dsp_program gf_dsp_program;

// Connects at once, so that a DSP that is not there is known at start-up.
gf_status gf_dsp_open(const gf_dsp_transport *transport, gf_dsp **dsp);

// Release its programs first.
void gf_dsp_close(gf_dsp *dsp);

// Sends the program, which is borrowed, and charges the memory that it takes there to `budget`.
gf_status gf_dsp_load(gf_dsp *dsp, const gf_context *context, gf_budget *budget,
                      const gf_qprogram *code, gf_dsp_program **program);

// The buffers hold the program's dense inputs and outputs, end to end.
gf_status gf_dsp_run(gf_dsp_program *program, const gf_context *context, gf_bytes inputs,
                     void *outputs, size_t output_size, int64_t *packets);

// Never waits for a busy DSP.
void gf_dsp_release(gf_dsp_program *program);
