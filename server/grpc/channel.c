#include "server/grpc/channel.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/duration.h"

enum { LARGEST_TLS_RECORD = 16 << 10, FAILED = -1 };

// Closing a socket that the client still sends to would reset it, and lose what was last sent.
static const int64_t LINGER_TIME = 5LL * GF_SECOND;

bool gf_grpc_channel_open(gf_grpc_channel *channel, const gf_grpc_options *options,
                          const gf_arrival *arrival, gf_mailbox *mailbox, void *owner) {
  const int socket = arrival->socket;
  // No web page can reach a Unix socket, and clients give its path for a host.
  const bool is_tcp = arrival->address.ss_family != AF_UNIX;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  *channel = (gf_grpc_channel){
      .socket = socket,
      .options = options,
      .connection = gf_connection_add(options->connections, socket,
                                      arrival->is_tls ? GF_SECURE_GRPC : GF_PLAIN_GRPC),
      .session = gf_grpc_session_open(options, mailbox, owner, is_tcp),
      .tls = arrival->is_tls ? gf_tls_accept_http2(options->tls, socket) : NULL,
      .is_shaking_hands = arrival->is_tls,
      .since = gf_now()};
  return channel->connection && channel->session && (channel->tls || !arrival->is_tls);
}

void gf_grpc_channel_close(gf_grpc_channel *channel) {
  gf_grpc_session_close(channel->session);
  if (channel->tls) {
    gnutls_deinit(channel->tls);
  }
  gf_connection_remove(channel->connection);
  close(channel->socket);
  free(channel->unsent);
}

static void start_closing(gf_grpc_channel *channel) {
  gf_grpc_session_close(channel->session);
  channel->session = NULL;
  channel->wants_to_write = channel->is_shaking_hands = false;
  channel->since = gf_now();
  gf_connection_enter(channel->connection, GF_AWAITING_HEADERS);
  shutdown(channel->socket, SHUT_WR);
}

static void shake_hands(gf_grpc_channel *channel) {
  const int result = gnutls_handshake(channel->tls);
  channel->is_shaking_hands = result < 0;
  channel->wants_to_write = result < 0 && gnutls_record_get_direction(channel->tls) == 1;
  if (result < 0 && gnutls_error_is_fatal(result)) {
    gnutls_alert_send_appropriate(channel->tls, result);
    start_closing(channel);
  }
}

// These give how many bytes moved, which may be none, or FAILED.
static ssize_t receive_plain(int socket, uint8_t *buffer, size_t room) {
  const ssize_t size = recv(socket, buffer, room, 0);
  if (size < 0 && errno == EAGAIN) {
    return 0;
  }
  return size > 0 ? size : FAILED;
}

// It takes whole records, so that none is left inside GnuTLS where epoll would not see it.
static ssize_t receive_secure(gnutls_session_t tls, uint8_t *buffer, size_t room) {
  size_t size = 0;
  while (room - size >= LARGEST_TLS_RECORD) {
    const ssize_t more = gnutls_record_recv(tls, buffer + size, room - size);
    if (more <= 0) {
      return more == GNUTLS_E_AGAIN ? (ssize_t)size : FAILED;
    }
    size += (size_t)more;
  }
  return (ssize_t)size;
}

static ssize_t send_bytes(const gf_grpc_channel *channel, const uint8_t *bytes, size_t size) {
  if (!channel->tls) {
    const ssize_t sent = send(channel->socket, bytes, size, MSG_NOSIGNAL);
    return sent < 0 && errno == EAGAIN ? 0 : sent;
  }
  size_t sent = 0;
  while (sent < size) {
    const ssize_t more = gnutls_record_send(channel->tls, bytes + sent, size - sent);
    if (more < 0) {
      return more == GNUTLS_E_AGAIN ? (ssize_t)sent : FAILED;
    }
    sent += (size_t)more;
  }
  return (ssize_t)sent;
}

// False if the limit on connections has cut this one.
static bool note_phase(gf_grpc_channel *channel) {
  const gf_phase phase =
      channel->wants_to_write ? GF_WORKING : gf_grpc_session_phase(channel->session);
  const bool is_same = phase == channel->phase;
  channel->phase = phase;
  return is_same || gf_connection_enter(channel->connection, phase);
}

bool gf_grpc_channel_read(gf_grpc_channel *channel, gf_grpc_buffers *buffers) {
  if (channel->is_shaking_hands) {
    shake_hands(channel);
    return true;
  }
  const ssize_t size = channel->tls && channel->session
                           ? receive_secure(channel->tls, buffers->input, sizeof buffers->input)
                           : receive_plain(channel->socket, buffers->input, sizeof buffers->input);
  if (size > 0 && channel->session) {
    gf_connection_hear(channel->connection);
    gf_grpc_session_receive(channel->session, (gf_bytes){buffers->input, (size_t)size});
  }
  return size != FAILED;
}

static bool send_unsent(gf_grpc_channel *channel) {
  const ssize_t sent = send_bytes(channel, channel->unsent + channel->unsent_done,
                                  channel->unsent_size - channel->unsent_done);
  if (sent > 0) {
    channel->unsent_done += (size_t)sent;
    channel->since = gf_now();
  }
  if (channel->unsent_done == channel->unsent_size) {
    free(channel->unsent);
    channel->unsent = NULL;
  }
  return sent != FAILED;
}

static bool send_frames(gf_grpc_channel *channel, gf_grpc_buffers *buffers) {
  const size_t room = sizeof buffers->output;
  const size_t size = gf_grpc_session_send(channel->session, buffers->output, room);
  const ssize_t sent = size > 0 ? send_bytes(channel, buffers->output, size) : 0;
  if (sent == FAILED) {
    return false;
  }
  channel->wants_to_write = (size_t)sent < size || room - size < GF_GRPC_FRAME_ROOM;
  if (channel->wants_to_write) {
    channel->since = gf_now();
  }
  if ((size_t)sent == size) {
    return true;
  }
  channel->unsent_size = size - (size_t)sent;
  channel->unsent_done = 0;
  channel->unsent = malloc(channel->unsent_size);
  return channel->unsent && memcpy(channel->unsent, buffers->output + sent, channel->unsent_size);
}

bool gf_grpc_channel_write(gf_grpc_channel *channel, gf_grpc_buffers *buffers) {
  if (channel->is_shaking_hands && channel->wants_to_write) {
    shake_hands(channel);
  }
  if (channel->is_shaking_hands || !channel->session) {
    return true;
  }
  if ((channel->unsent && !send_unsent(channel)) ||
      (!channel->unsent && !send_frames(channel, buffers))) {
    return false;
  }
  if (channel->unsent || !gf_grpc_session_is_over(channel->session)) {
    return note_phase(channel);
  }
  if (channel->tls) {
    gnutls_bye(channel->tls, GNUTLS_SHUT_WR);
  }
  start_closing(channel);
  return true;
}

bool gf_grpc_channel_check(gf_grpc_channel *channel, int64_t now) {
  const int64_t waited = now - channel->since;
  if (!channel->session) {
    return waited < LINGER_TIME;
  }
  const int64_t timeout = channel->options->admission->service->options.timeout;
  const int64_t idle_timeout = channel->options->idle_timeout;
  if ((channel->unsent || channel->is_shaking_hands) &&
      ((timeout && waited > timeout) || (idle_timeout && waited > idle_timeout))) {
    const struct linger discard = {.l_onoff = 1};  // Or the kernel would go on sending.
    setsockopt(channel->socket, SOL_SOCKET, SO_LINGER, &discard, sizeof discard);
    return false;
  }
  gf_grpc_session_check(channel->session, now);
  return true;
}

bool gf_grpc_channel_is_sending(const gf_grpc_channel *channel) {
  int queued = 0;
  return channel->unsent || (ioctl(channel->socket, SIOCOUTQ, &queued) == 0 && queued > 0);
}
