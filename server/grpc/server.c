#include "server/grpc/server.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/duration.h"
#include "core/base/thread.h"
#include "server/grpc/channel.h"

enum {
  // How often timeouts are looked at: while there are calls, and while connections are idle.
  BUSY_CHECK_TIME = 50 * GF_MILLISECOND,
  IDLE_CHECK_TIME = 1000 * GF_MILLISECOND,
  EVENTS_A_TURN = 64,
};

typedef struct GF_NAMED_FIELDS client {
  gf_letter letter;
  LIST_ENTRY(client) links;
  gf_grpc_channel channel;
  uint32_t events;  // That epoll watches for.
  bool is_due;      // It is in the loop's list of that name.
  bool has_failed;
  struct client *next_due;
} client;

typedef struct GF_NAMED_FIELDS io_loop {
  gf_grpc_server *server;
  pthread_t thread;
  bool is_running;
  int poller;
  gf_mailbox newcomers, finished;  // They share a bell.
  LIST_HEAD(, client) clients;
  // Those to write to, or to close, at the end of the turn; a client's replies thus go out
  // together.
  client *due;
  int64_t next_check;  // Zero while there are no clients.
  atomic_bool is_sending;
  gf_grpc_buffers *buffers;
} io_loop;

struct GF_NAMED_FIELDS gf_grpc_server {
  gf_grpc_options options;
  io_loop *loops;
  int loop_count;
  atomic_uint adopted;
  atomic_bool drains, stops;
};

static void make_due(io_loop *loop, client *peer) {
  if (!peer->is_due) {
    peer->is_due = true;
    peer->next_due = loop->due;
    loop->due = peer;
  }
}

static bool watch(const io_loop *loop, client *peer) {
  const gf_grpc_channel *channel = &peer->channel;
  const uint32_t events =
      (channel->unsent ? 0 : EPOLLIN) | (channel->wants_to_write ? EPOLLOUT : 0) | EPOLLHUP;
  const uint32_t before = peer->events;
  peer->events = events;
  return events == before ||
         epoll_ctl(loop->poller, before ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, channel->socket,
                   &(struct epoll_event){.events = events, .data = {.ptr = peer}}) == 0;
}

// A child process that has yet to exec holds the socket too, so closing would not end its events.
static void remove_client(const io_loop *loop, client *peer) {
  epoll_ctl(loop->poller, EPOLL_CTL_DEL, peer->channel.socket, NULL);
  LIST_REMOVE(peer, links);
  gf_grpc_channel_close(&peer->channel);
  free(peer);
}

static void serve_due(io_loop *loop) {
  while (loop->due) {
    client *peer = loop->due;
    loop->due = peer->next_due;
    peer->is_due = false;
    if (peer->has_failed || !gf_grpc_channel_write(&peer->channel, loop->buffers) ||
        !watch(loop, peer)) {
      remove_client(loop, peer);
    }
  }
}

static void read_mail(io_loop *loop) {
  for (gf_letter *letter = gf_mailbox_take(&loop->newcomers); letter; letter = letter->next) {
    client *peer = (client *)letter;
    LIST_INSERT_HEAD(&loop->clients, peer, links);
    make_due(loop, peer);
  }
  for (gf_letter *letter = gf_mailbox_take(&loop->finished), *next = NULL; letter; letter = next) {
    next = letter->next;
    client *peer = gf_grpc_stream_resume(letter);
    if (peer) {
      make_due(loop, peer);
    }
  }
}

static void check_clients(io_loop *loop, int64_t now) {
  const bool drains = loop->server->drains;
  bool is_busy = drains;
  bool is_sending = false;
  client *peer = NULL;
  LIST_FOREACH(peer, &loop->clients, links) {
    gf_grpc_channel *channel = &peer->channel;
    is_sending |= drains && gf_grpc_channel_is_sending(channel);
    if (drains && channel->session) {
      gf_grpc_session_go_away(channel->session);
    }
    peer->has_failed |= !gf_grpc_channel_check(channel, now);
    is_busy |= channel->session && gf_grpc_session_has_streams(channel->session);
    make_due(loop, peer);
  }
  loop->is_sending = is_sending;
  loop->next_check =
      LIST_EMPTY(&loop->clients) ? 0 : now + (is_busy ? BUSY_CHECK_TIME : IDLE_CHECK_TIME);
}

static void take_turn(io_loop *loop) {
  struct epoll_event events[EVENTS_A_TURN];
  const int64_t pause = gf_ceil_div(GF_MAX(loop->next_check - gf_now(), 0), GF_MILLISECOND);
  const int count =
      epoll_wait(loop->poller, events, EVENTS_A_TURN, loop->next_check ? (int)pause : -1);
  gf_transport_begin_turn();
  for (int i = 0; i < count; i++) {
    client *peer = events[i].data.ptr;
    if (peer && events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR)) {
      peer->has_failed |= !gf_grpc_channel_read(&peer->channel, loop->buffers);
    }
    if (peer) {
      make_due(loop, peer);
    }
  }
  read_mail(loop);
  const int64_t now = gf_now();
  if (loop->next_check && now >= loop->next_check) {
    check_clients(loop, now);
  } else if (count > 0) {
    loop->next_check = GF_MIN(loop->next_check ?: INT64_MAX, now + BUSY_CHECK_TIME);
  }
  serve_due(loop);
}

// The scheduler has stopped, so whatever is submitted from here on is refused at once.
static void see_clients_off(io_loop *loop) {
  read_mail(loop);
  client *peer = NULL;
  LIST_FOREACH(peer, &loop->clients, links) {
    if (peer->channel.session) {
      gf_grpc_session_abandon(peer->channel.session);
    }
    make_due(loop, peer);
  }
  serve_due(loop);
  peer = LIST_FIRST(&loop->clients);
  for (client *next = NULL; peer; peer = next) {
    next = LIST_NEXT(peer, links);
    remove_client(loop, peer);
  }
}

static void *run_loop(void *argument) {
  io_loop *loop = argument;
  while (!loop->server->stops) {
    take_turn(loop);
  }
  see_clients_off(loop);
  return NULL;
}

static gf_status start_loop(gf_grpc_server *server, io_loop *loop) {
  const int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  *loop = (io_loop){.server = server,
                    .poller = epoll_create1(EPOLL_CLOEXEC),
                    .newcomers = {.bell = bell},
                    .finished = {.bell = bell},
                    .buffers = malloc(sizeof *loop->buffers)};
  GF_TRY_ALLOC(loop->buffers);
  // Each write to the bell is an event of its own, so it never has to be read.
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(loop->poller, EPOLL_CTL_ADD, bell, &event) != 0) {
    return gf_system_error("wait for gRPC's connections");
  }
  GF_TRY(gf_thread_start(&loop->thread, "a thread for gRPC", run_loop, loop));
  loop->is_running = true;
  return GF_OK;
}

gf_status gf_grpc_server_start(const gf_grpc_options *options, int threads,
                               gf_grpc_server **server) {
  gf_arena *arena = &options->admission->service->arena;
  GF_NEW(*server, arena, 1);
  gf_grpc_server *made = *server;
  made->options = *options;
  GF_NEW(made->loops, arena, threads);
  while (made->loop_count < threads) {
    GF_TRY(start_loop(made, &made->loops[made->loop_count++]));
  }
  return GF_OK;
}

void gf_grpc_server_adopt(gf_grpc_server *server, const gf_arrival *arrival) {
  io_loop *loop = &server->loops[server->adopted++ % (unsigned)server->loop_count];
  client *peer = calloc(1, sizeof *peer);
  if (!peer) {
    close(arrival->socket);
    return;
  }
  if (!gf_grpc_channel_open(&peer->channel, &server->options, arrival, &loop->finished, peer)) {
    gf_grpc_channel_close(&peer->channel);
    free(peer);
    return;
  }
  gf_mailbox_post(&loop->newcomers, &peer->letter);
}

static void ring_all(const gf_grpc_server *server) {
  for (int i = 0; i < server->loop_count; i++) {
    eventfd_write(server->loops[i].finished.bell, 1);
  }
}

void gf_grpc_server_drain(gf_grpc_server *server) {
  server->drains = true;
  ring_all(server);
}

bool gf_grpc_server_is_sending(const gf_grpc_server *server) {
  bool is_sending = false;
  for (int i = 0; i < server->loop_count; i++) {
    is_sending |= server->loops[i].is_sending;
  }
  return is_sending;
}

void gf_grpc_server_stop(gf_grpc_server *server) {
  if (!server) {
    return;
  }
  server->stops = true;
  ring_all(server);
  for (int i = 0; i < server->loop_count; i++) {
    io_loop *loop = &server->loops[i];
    if (loop->is_running) {
      pthread_join(loop->thread, NULL);
    }
    close(loop->poller);
    close(loop->finished.bell);
    free(loop->buffers);
  }
}
