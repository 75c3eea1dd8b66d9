#include "server/http/daemon.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/duration.h"
#include "core/base/thread.h"
#include "server/http/exchange.h"

enum {
  // The door keeps to the real limit.
  NO_CONNECTION_LIMIT = 1 << 30,
};

typedef struct GF_NAMED_FIELDS newcomer {
  gf_letter letter;
  gf_arrival arrival;
} newcomer;

// libmicrohttpd's own threads will not do: when exactly 128 sockets are ready, or a multiple of
// that, they wait for another event before they serve any.
typedef struct GF_NAMED_FIELDS io_loop {
  gf_exchange_host host;
  gf_mailbox newcomers;  // It shares its bell with the host's.
  struct MHD_Daemon *http;
  pthread_t thread;
  bool is_running;
  atomic_bool stops;
} io_loop;

struct GF_NAMED_FIELDS gf_daemon {
  io_loop *loops;
  int loop_count;
  atomic_uint adopted;
};

static gf_connection *add_connection(gf_server *server, struct MHD_Connection *handle) {
  const int socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  const union MHD_ConnectionInfo *tls =
      MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  if (tls && !gf_tls_apply(server->tls, tls->tls_session)) {
    return NULL;
  }
  return gf_connection_add(server->connections, socket, tls ? GF_SECURE_HTTP : GF_PLAIN_HTTP);
}

static void notify(void *server, struct MHD_Connection *handle, void **state,
                   enum MHD_ConnectionNotificationCode event) {
  if (event == MHD_CONNECTION_NOTIFY_STARTED) {
    *state = add_connection(server, handle);
  } else {
    gf_connection_remove(*state);
  }
}

static void read_mail(io_loop *loop) {
  for (gf_letter *letter = gf_mailbox_take(&loop->newcomers), *next = NULL; letter; letter = next) {
    next = letter->next;
    const gf_arrival *arrival = &((newcomer *)letter)->arrival;
    // It closes the socket if it fails.
    MHD_add_connection(loop->http, arrival->socket, (const struct sockaddr *)&arrival->address,
                       arrival->address_size);
    gf_connections_expect(loop->host.server->connections, -1);
    free(letter);
  }
  gf_exchange_resume_finished(&loop->host);
}

static void await_work(const io_loop *loop) {
  MHD_UNSIGNED_LONG_LONG milliseconds = 0;
  const bool has_timeout = MHD_get_timeout(loop->http, &milliseconds) == MHD_YES;
  if (has_timeout && milliseconds == 0) {
    return;
  }
  struct pollfd watched[] = {
      {.fd = loop->newcomers.bell, .events = POLLIN},
      {.fd = MHD_get_daemon_info(loop->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
       .events = POLLIN}};
  poll(watched, GF_COUNT_OF(watched), has_timeout ? (int)GF_MIN(milliseconds, INT_MAX) : -1);
  if (watched[0].revents) {
    eventfd_read(loop->newcomers.bell, &(eventfd_t){0});
  }
}

static void *run_loop(void *argument) {
  io_loop *loop = argument;
  pthread_setname_np(pthread_self(), "http");
  while (!loop->stops) {
    await_work(loop);
    read_mail(loop);
    gf_transport_begin_turn();
    MHD_run(loop->http);
  }
  read_mail(loop);  // libmicrohttpd must not stop with a connection suspended.
  return NULL;
}

static struct MHD_Daemon *start_http(gf_exchange_host *host, const gf_tls_identity *identity) {
  gf_server *server = host->server;
  struct MHD_OptionItem extras[3] = {0};
  // Only the loop's thread resumes connections, so libmicrohttpd needs no means of waking it.
  unsigned flags =
      MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | (MHD_ALLOW_SUSPEND_RESUME & ~MHD_USE_ITC);
  if (identity->certificate) {
    flags |= MHD_USE_TLS;
    extras[0] = (struct MHD_OptionItem){.option = MHD_OPTION_HTTPS_MEM_CERT,
                                        .ptr_value = (void *)identity->certificate};
    extras[1] = (struct MHD_OptionItem){.option = MHD_OPTION_HTTPS_MEM_KEY,
                                        .ptr_value = (void *)identity->key};
  }
  return MHD_start_daemon(
      flags, 0, NULL, NULL, gf_exchange_step, host, MHD_OPTION_NOTIFY_COMPLETED, gf_exchange_end,
      host, MHD_OPTION_NOTIFY_CONNECTION, notify, server, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      (size_t)GF_CONNECTION_MEMORY, MHD_OPTION_CONNECTION_LIMIT, (unsigned)NO_CONNECTION_LIMIT,
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)gf_ceil_div(server->options.idle_timeout, GF_SECOND),
      MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_ARRAY, extras, MHD_OPTION_END);
}

static gf_status start_loop(gf_server *server, const gf_tls_identity *identity, io_loop *loop) {
  const int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  *loop = (io_loop){.host = {.server = server, .finished = {.bell = bell}},
                    .newcomers = {.bell = bell}};
  if (bell < 0) {
    return gf_system_error("wait for HTTP's connections");
  }
  loop->http = start_http(&loop->host, identity);
  if (!loop->http) {
    return gf_error(GF_INTERNAL, "cannot start the HTTP server");
  }
  GF_TRY(gf_thread_start(&loop->thread, "a thread for HTTP", run_loop, loop));
  loop->is_running = true;
  return GF_OK;
}

gf_status gf_daemon_start(gf_server *server, const gf_tls_identity *identity, int threads,
                          gf_daemon **daemon) {
  gf_arena *arena = &server->service->arena;
  GF_NEW(*daemon, arena, 1);
  gf_daemon *made = *daemon;
  GF_NEW(made->loops, arena, threads);
  while (made->loop_count < threads) {
    GF_TRY(start_loop(server, identity, &made->loops[made->loop_count++]));
  }
  return GF_OK;
}

void gf_daemon_stop(gf_daemon *daemon) {
  for (int i = 0; daemon && i < daemon->loop_count; i++) {
    io_loop *loop = &daemon->loops[i];
    if (loop->is_running) {
      loop->stops = true;
      eventfd_write(loop->newcomers.bell, 1);
      pthread_join(loop->thread, NULL);
    }
    if (loop->http) {
      MHD_stop_daemon(loop->http);
    }
    close(loop->newcomers.bell);
  }
}

void gf_daemon_adopt(gf_daemon *daemon, const gf_arrival *arrival) {
  io_loop *loop = &daemon->loops[daemon->adopted++ % (unsigned)daemon->loop_count];
  newcomer *added = malloc(sizeof *added);
  if (!added) {
    close(arrival->socket);
    return;
  }
  *added = (newcomer){.arrival = *arrival};
  gf_connections_expect(loop->host.server->connections, 1);
  gf_mailbox_post(&loop->newcomers, &added->letter);
}
