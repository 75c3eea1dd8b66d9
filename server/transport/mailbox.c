#include "server/transport/mailbox.h"

#include <sys/eventfd.h>

void gf_mailbox_post(gf_mailbox *mailbox, gf_letter *letter) {
  gf_letter *before = mailbox->latest;
  do {
    letter->next = before;
  } while (!atomic_compare_exchange_weak(&mailbox->latest, &before, letter));
  if (!before) {
    eventfd_write(mailbox->bell, 1);
  }
}

gf_letter *gf_mailbox_take(gf_mailbox *mailbox) {
  gf_letter *earliest = NULL;
  for (gf_letter *letter = atomic_exchange(&mailbox->latest, NULL), *before = NULL; letter;
       letter = before) {
    before = letter->next;
    letter->next = earliest;
    earliest = letter;
  }
  return earliest;
}
