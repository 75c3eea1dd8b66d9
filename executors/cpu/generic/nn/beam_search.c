#include "executors/cpu/generic/nn/beam_search.h"

#include <math.h>

enum { SIFTING = 16 };  // What a sift through the heap is worth, between polls.

// As in TensorFlow, the smaller term counts only in single precision.
static double log_sum(double a, double b) {
  const double most = GF_MAX(a, b), least = GF_MIN(a, b);
  return least == -INFINITY ? most : most + log1pf(expf((float)(least - most)));
}

static bool is_in_beam(const gf_prefix *prefix) {
  return prefix && prefix->total != -INFINITY;
}

static gf_status push(gf_beam *beam, gf_prefix *prefix) {
  GF_PUSH_POLLED(beam->context, beam->arena, beam->heap, prefix);
  gf_prefix **heap = beam->heap.items;
  size_t hole = beam->heap.count - 1;
  for (; hole > 0 && prefix->total < heap[(hole - 1) / 2]->total; hole = (hole - 1) / 2) {
    heap[hole] = heap[(hole - 1) / 2];
  }
  heap[hole] = prefix;
  return gf_poll_after(beam->context, SIFTING);
}

static gf_prefix *pop(gf_beam *beam) {
  gf_prefix **heap = beam->heap.items, *least = heap[0], *last = heap[--beam->heap.count];
  size_t hole = 0;
  for (size_t child; (child = 2 * hole + 1) < beam->heap.count; hole = child) {
    child += child + 1 < beam->heap.count && heap[child + 1]->total < heap[child]->total;
    if (!(heap[child]->total < last->total)) {
      break;
    }
    heap[hole] = heap[child];
  }
  heap[hole] = last;
  return least;
}

// What a prefix must beat to enter the beam.
static double bar_of(const gf_beam *beam) {
  return (int64_t)beam->heap.count < beam->width ? -INFINITY : beam->heap.items[0]->total;
}

gf_status gf_beam_start(gf_beam *beam) {
  gf_prefix *empty;
  GF_NEW(empty, beam->arena, 1);
  *empty = (gf_prefix){.label = -1, .labelled = -INFINITY};
  GF_NEW_POLLED(beam->context, beam->children, beam->arena, beam->classes);
  return push(beam, empty);
}

gf_status gf_beam_rank(gf_beam *beam) {
  if (beam->ranked.capacity < beam->heap.count) {
    GF_NEW_UNSET(beam->ranked.items, beam->arena, beam->ranked.capacity = beam->heap.capacity);
  }
  const int64_t count = (int64_t)(beam->ranked.count = beam->heap.count);
  GF_POLLED_FOR_ROWS(beam->context, done, 0, count, SIFTING) {
    beam->ranked.items[count - 1 - done] = pop(beam);
  }
  return GF_OK;
}

static gf_status take_log_softmax(const gf_beam *beam, double *logits) {
  double most = logits[0], sum = 0;
  GF_POLLED_FOR(beam->context, i, 1, beam->classes) {
    most = GF_MAX(most, logits[i]);
  }
  GF_POLLED_FOR(beam->context, i, 0, beam->classes) {
    sum += exp(logits[i] - most);
  }
  const double offset = most + log(sum);
  GF_POLLED_FOR(beam->context, i, 0, beam->classes) {
    logits[i] -= offset;
  }
  return GF_OK;
}

// A label that repeats needs a blank before it.
static double before_label(const gf_prefix *parent, int32_t label) {
  return label == parent->label ? parent->former_blank : parent->former_total;
}

// The prefix stays as it is, by a blank or a repeat, or its parent grows into it.
static void prolong(const gf_beam *beam, const double *odds, gf_prefix *prefix) {
  if (is_in_beam(prefix->parent)) {
    prefix->labelled = log_sum(prefix->labelled, before_label(prefix->parent, prefix->label));
  }
  prefix->labelled += prefix->parent ? odds[prefix->label] : 0;
  prefix->blank = prefix->former_total + odds[beam->classes - 1];
  prefix->total = log_sum(prefix->blank, prefix->labelled);
}

static gf_status admit(gf_beam *beam, gf_prefix *parent, int32_t label, double total) {
  gf_prefix *child = beam->children[label];
  if (!child) {
    GF_NEW(child, beam->arena, 1);
    *child = (gf_prefix){.parent = parent, .next_sibling = parent->first_child, .label = label};
    parent->first_child = child;
  }
  if ((int64_t)beam->heap.count == beam->width) {
    pop(beam)->total = -INFINITY;
  }
  child->blank = -INFINITY;
  child->total = child->labelled = total;
  return push(beam, child);
}

// Tries each label after the prefix.
static gf_status branch(gf_beam *beam, const double *odds, gf_prefix *parent) {
  for (gf_prefix *child = parent->first_child; child; child = child->next_sibling) {
    beam->children[child->label] = child;
    GF_TRY(gf_poll_after(beam->context, 1));
  }
  double bar = bar_of(beam);
  GF_POLLED_FOR(beam->context, label, 0, beam->classes - 1) {
    gf_prefix *child = beam->children[label];
    const double total = odds[label] + before_label(parent, (int32_t)label);
    if (!is_in_beam(child) && total > bar) {
      GF_TRY(admit(beam, parent, (int32_t)label, total));
      bar = bar_of(beam);
    } else if (child && !is_in_beam(child)) {
      child->former_total = -INFINITY;  // If it was pushed out in this step, it does not branch.
    }
    beam->children[label] = NULL;
  }
  return GF_OK;
}

gf_status gf_beam_step(gf_beam *beam, double *logits) {
  GF_TRY(take_log_softmax(beam, logits));
  GF_TRY(gf_beam_rank(beam));
  gf_prefix **ranked = beam->ranked.items;
  const int64_t count = (int64_t)beam->ranked.count;
  GF_POLLED_FOR(beam->context, i, 0, count) {
    ranked[i]->former_blank = ranked[i]->blank;
    ranked[i]->former_total = ranked[i]->total;
  }
  for (int64_t i = 0; i < count; i++) {
    prolong(beam, logits, ranked[i]);
    GF_TRY(push(beam, ranked[i]));
  }
  GF_POLLED_FOR(beam->context, i, 0, count) {
    GF_TRY(ranked[i]->former_total > bar_of(beam) ? branch(beam, logits, ranked[i]) : GF_OK);
  }
  return GF_OK;
}
