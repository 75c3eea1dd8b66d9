// The transport that runs the DSP library in a qemu-hexagon child process.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executors/hexagon/emulator/protocol.h"
#include "executors/hexagon/host/transport.h"

typedef struct GF_NAMED_FIELDS emulator {
  pid_t process;
  int socket;
} emulator;

// Moves all the bytes, one way or the other. The socket does not block.
static gf_status transfer(const emulator *child, const gf_context *context, short direction,
                          void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    uint8_t *at = (uint8_t *)data + done;
    ssize_t moved = direction == POLLOUT
                        ? send(child->socket, at, size - done, MSG_DONTWAIT | MSG_NOSIGNAL)
                        : recv(child->socket, at, size - done, MSG_DONTWAIT);
    if (moved > 0) {
      done += (size_t)moved;
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      GF_TRY(gf_context_poll(context));
      poll(&(struct pollfd){child->socket, direction}, 1, GF_DSP_POLL_MILLISECONDS);
    } else {
      return gf_error(GF_UNAVAILABLE, "the emulated DSP died");
    }
  }
  return GF_OK;
}

// The child gets the socket and nothing else of ours: no files, no environment, and no signals
// meant for our terminal, which would cut short the requests that are draining.
static int spawn(char *loader, char *library, int socket, pid_t *process) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  char *arguments[] = {"qemu-hexagon", loader, library, NULL};
  int error = posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  error = error ? error : posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  error =
      error ? error
            : posix_spawnp(process, arguments[0], &files, &attributes, arguments, (char *[]){NULL});
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  return error;
}

static gf_status start(emulator *child, const gf_context *context) {
  char loader[PATH_MAX];
  char library[PATH_MAX];
  GF_TRY(gf_dsp_find_file(GF_DSP_LIBRARY, library));
  GF_TRY(gf_dsp_find_file(GF_EMULATOR_LOADER, loader));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return gf_error(GF_UNAVAILABLE, "cannot connect to the emulator: %m");
  }
  child->socket = ends[0];
  int error = spawn(loader, library, ends[1], &child->process);
  close(ends[1]);
  if (error) {
    child->process = 0;
    return gf_error(error == ENOENT ? GF_UNIMPLEMENTED : GF_UNAVAILABLE,
                    "cannot start qemu-hexagon (Debian's qemu-user): %s", strerror(error));
  }
  gf_emulator_reply reply;
  GF_TRY(transfer(child, context, POLLIN, &reply, sizeof reply));
  return reply.result == 0 ? GF_OK
                           : gf_unimplemented("the emulator cannot load %s", GF_DSP_LIBRARY);
}

static void close_emulator(void *connection) {
  emulator *child = connection;
  if (child->process) {
    kill(child->process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child->process, NULL, 0));
  }
  if (child->socket >= 0) {
    close(child->socket);
  }
  gf_free(child);
}

static gf_status open_emulator(const gf_context *context, void **connection) {
  emulator *child = gf_alloc(NULL, sizeof *child);
  GF_TRY_ALLOC(child);
  *child = (emulator){.socket = -1};
  gf_status status = start(child, context);
  if (status) {
    close_emulator(child);
    return status;
  }
  *connection = child;
  return GF_OK;
}

static gf_status call_emulator(void *connection, const gf_context *context, uint32_t call,
                               gf_rpc_argument *arguments, int64_t *packets) {
  uint32_t inputs = GF_RPC_INPUTS(call);
  uint32_t count = inputs + GF_RPC_OUTPUTS(call);
  gf_emulator_request request = {.call = call};
  for (uint32_t i = 0; i < count; i++) {
    request.sizes[i] = (uint32_t)arguments[i].buffer.size;
  }
  GF_TRY(transfer(connection, context, POLLOUT, &request, sizeof request));
  for (uint32_t i = 0; i < inputs; i++) {
    GF_TRY(transfer(connection, context, POLLOUT, arguments[i].buffer.data, request.sizes[i]));
  }
  gf_emulator_reply reply;
  GF_TRY(transfer(connection, context, POLLIN, &reply, sizeof reply));
  for (uint32_t i = inputs; i < count; i++) {
    GF_TRY(transfer(connection, context, POLLIN, arguments[i].buffer.data, request.sizes[i]));
  }
  *packets = reply.packets;
  return reply.result == 0
             ? GF_OK
             : gf_error(GF_INTERNAL, "the DSP library refused the call: error %d", reply.result);
}

const gf_dsp_transport gf_emulator_transport = {
    .device = "emulator", .open = open_emulator, .call = call_emulator, .close = close_emulator};
