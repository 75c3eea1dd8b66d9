// How other threads hand things to an I/O thread. Thread-safe.
#pragma once

#include <stdatomic.h>

#include "core/base/status.h"

// A member of whatever is posted.
typedef struct gf_letter {
  struct gf_letter *next;
} gf_letter;

typedef struct GF_NAMED_FIELDS gf_mailbox {
  _Atomic(gf_letter *) latest;
  int bell;  // An eventfd, which is written to when a letter comes into an empty box.
} gf_mailbox;

void gf_mailbox_post(gf_mailbox *mailbox, gf_letter *letter);

// Empties it, and gives the earliest letter.
gf_letter *gf_mailbox_take(gf_mailbox *mailbox);
