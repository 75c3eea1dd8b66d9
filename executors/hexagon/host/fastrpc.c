// The transport to an attached DSP, through libcdsprpc, which is loaded at run time.
#include "executors/hexagon/host/fastrpc.h"

#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "executors/hexagon/host/transport.h"

typedef struct GF_NAMED_FIELDS fastrpc {
  typeof(remote_session_control) *control;
  typeof(remote_handle64_open) *open;
  typeof(remote_handle64_invoke) *invoke;
  typeof(remote_handle64_close) *close;
  uint64_t handle;
} fastrpc;

// The library starts threads of its own, so it is never unloaded.
static gf_status load(fastrpc *rpc) {
  void *library = dlopen("libcdsprpc.so.1", RTLD_NOW);
  library = library ? library : dlopen("libcdsprpc.so", RTLD_NOW);
  if (!library) {
    return gf_unimplemented("no Hexagon device was found (%s); --hexagon emulator runs without one",
                            dlerror());
  }
  rpc->control = dlsym(library, "remote_session_control");
  rpc->open = dlsym(library, "remote_handle64_open");
  rpc->invoke = dlsym(library, "remote_handle64_invoke");
  rpc->close = dlsym(library, "remote_handle64_close");
  return rpc->control && rpc->open && rpc->invoke && rpc->close
             ? GF_OK
             : gf_unimplemented("libcdsprpc is too old to load unsigned modules");
}

static gf_status open_device(const gf_context *context, void **connection) {
  GF_TRY(gf_context_poll(context));
  fastrpc rpc = {};
  GF_TRY(load(&rpc));
  if (!getenv("DSP_LIBRARY_PATH")) {
    char library[PATH_MAX];
    GF_TRY(gf_dsp_find_file(GF_DSP_LIBRARY, library));
    setenv("DSP_LIBRARY_PATH", dirname(library), 0);
  }
  // A DSP that has no unsigned modules may still take this one, if the operator has signed it.
  int unsigned_module[2] = {GF_FASTRPC_COMPUTE_DOMAIN, 1};
  int refusal = rpc.control(GF_FASTRPC_UNSIGNED_MODULE, unsigned_module, sizeof unsigned_module);
  int error = rpc.open(GF_DSP_URI, &rpc.handle);
  if (error) {
    return gf_error(GF_UNAVAILABLE,
                    "the DSP cannot open %s from DSP_LIBRARY_PATH: FastRPC error 0x%x%s",
                    GF_DSP_LIBRARY, error, refusal ? ", and it refuses unsigned modules" : "");
  }
  fastrpc *kept = *connection = gf_alloc(NULL, sizeof rpc);
  if (!kept) {
    rpc.close(rpc.handle);
    return gf_no_memory();
  }
  *kept = rpc;
  return GF_OK;
}

static void kill_process(const fastrpc *rpc) {
  int domain = GF_FASTRPC_COMPUTE_DOMAIN;
  rpc->control(GF_FASTRPC_KILL_PROCESS, &domain, sizeof domain);
}

// A call cannot be interrupted, but it returns when our process on the DSP is killed.
typedef struct GF_NAMED_FIELDS watchdog {
  const fastrpc *rpc;
  const gf_context *context;
  sem_t returned;
  gf_status verdict;
} watchdog;

static void *watch(void *argument) {
  watchdog *dog = argument;
  while (!dog->verdict) {
    int64_t wake = gf_now() + GF_DSP_POLL_MILLISECONDS * INT64_C(1000000);
    struct timespec until = {wake / 1000000000, wake % 1000000000};
    if (sem_clockwait(&dog->returned, CLOCK_MONOTONIC, &until) == 0) {
      return NULL;
    }
    dog->verdict = gf_context_poll(dog->context);
  }
  kill_process(dog->rpc);
  return NULL;
}

static gf_status call_device(void *connection, const gf_context *context, uint32_t call,
                             gf_rpc_argument *arguments, int64_t *packets) {
  watchdog dog = {.rpc = connection, .context = context};
  sem_init(&dog.returned, 0, 0);
  pthread_t thread;
  if (pthread_create(&thread, NULL, watch, &dog) != 0) {
    return gf_error(GF_UNAVAILABLE, "cannot start a thread to watch the DSP");
  }
  int error = dog.rpc->invoke(dog.rpc->handle, call, arguments);
  sem_post(&dog.returned);
  pthread_join(thread, NULL);
  sem_destroy(&dog.returned);
  *packets = 0;
  GF_TRY(dog.verdict);
  return error ? gf_error(GF_UNAVAILABLE, "the DSP died: FastRPC error 0x%x", error) : GF_OK;
}

static void close_device(void *connection) {
  fastrpc *rpc = connection;
  rpc->close(rpc->handle);
  gf_free(rpc);
}

const gf_dsp_transport gf_fastrpc_transport = {
    .device = "device", .open = open_device, .call = call_device, .close = close_device};
