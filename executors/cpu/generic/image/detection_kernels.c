// Non-maximum suppression: hard, soft, and combined over classes.
#include <float.h>
#include <math.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

enum { SIFTING = 16 };  // What a sift through a heap is worth, between polls.

typedef struct GF_NAMED_FIELDS candidate {
  float score;
  int32_t box;
  int32_t compared;  // With so many of the chosen boxes.
  int32_t category;
} candidate;

typedef struct GF_NAMED_FIELDS suppression {
  const gf_context *context;
  const float *boxes, *scores;
  int64_t count, box_stride, score_stride;
  bool by_overlaps;  // Then `boxes` has each box's similarity to every other.
  int64_t most;
  float similarity_threshold, score_threshold, soft_sigma;
} suppression;

static bool precedes(const candidate *a, const candidate *b) {
  if (a->score != b->score) {
    return a->score > b->score;
  }
  return a->category != b->category ? a->category < b->category : a->box < b->box;
}

static void sift_down(candidate *heap, int64_t count, int64_t at) {
  candidate moving = heap[at];
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
    if (!precedes(&heap[child], &moving)) {
      break;
    }
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

static gf_status make_heap(const gf_context *context, candidate *heap, int64_t count) {
  GF_POLLED_FOR_ROWS(context, done, 0, count / 2, SIFTING) {
    sift_down(heap, count, count / 2 - 1 - done);
  }
  return GF_OK;
}

static candidate pop(candidate *heap, int64_t *count) {
  candidate first = heap[0];
  heap[0] = heap[--*count];
  sift_down(heap, *count, 0);
  return first;
}

// A box is two opposite corners, in either order.
static float intersection_over_union(const float *a, const float *b) {
  float area_a = 1, area_b = 1, shared = 1;
  for (int i = 0; i < 2; i++) {
    float low_a = GF_MIN(a[i], a[i + 2]), high_a = GF_MAX(a[i], a[i + 2]);
    float low_b = GF_MIN(b[i], b[i + 2]), high_b = GF_MAX(b[i], b[i + 2]);
    float overlap = GF_MIN(high_a, high_b) - GF_MAX(low_a, low_b);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
    shared *= GF_MAX(overlap, 0);
  }
  return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}

// Holds a candidate against the boxes chosen since it was last seen.
static gf_status hold_against(const suppression *s, candidate *next, const candidate *chosen,
                              int64_t count, bool *survives) {
  const float *box = s->boxes + next->box * s->box_stride;
  *survives = false;
  GF_POLLED_FOR(s->context, done, 0, count - next->compared) {
    const int32_t other = chosen[count - 1 - done].box;
    float similarity = s->by_overlaps
                           ? box[other]
                           : intersection_over_union(box, s->boxes + other * s->box_stride);
    if (s->soft_sigma > 0) {
      next->score *= similarity == 0 ? 1 : expf(-0.5f / s->soft_sigma * similarity * similarity);
    }
    if (s->soft_sigma > 0 ? !(next->score > s->score_threshold)
                          : similarity > s->similarity_threshold) {
      return GF_OK;
    }
  }
  next->compared = (int32_t)count;
  *survives = true;
  return GF_OK;
}

static gf_status suppress(const suppression *s, candidate *heap, candidate *chosen,
                          int64_t *chosen_count) {
  int64_t waiting = 0, count = 0;
  GF_POLLED_FOR(s->context, i, 0, s->count) {
    heap[waiting] = (candidate){.score = s->scores[i * s->score_stride], .box = (int32_t)i};
    waiting += heap[waiting].score > s->score_threshold;
  }
  GF_TRY(make_heap(s->context, heap, waiting));
  while (waiting > 0 && count < s->most) {
    float score = heap->score;
    bool survives;
    GF_TRY(hold_against(s, heap, chosen, count, &survives));
    if (!survives) {
      pop(heap, &waiting);
    } else if (heap->score == score) {
      chosen[count++] = pop(heap, &waiting);
    } else {
      sift_down(heap, waiting, 0);
    }
    GF_TRY(gf_poll_after(s->context, SIFTING));
  }
  *chosen_count = count;
  return GF_OK;
}

static float input_or(const gf_kernel_call *call, int input, float otherwise) {
  return input < call->input_count ? (float)gf_tensor_real(&call->inputs[input], 0) : otherwise;
}

static gf_status check_settings(const suppression *s) {
  GF_REQUIRE(s->by_overlaps || (s->similarity_threshold >= 0 && s->similarity_threshold <= 1),
             "iou_threshold is %g, outside [0, 1]", s->similarity_threshold);
  GF_REQUIRE(s->soft_sigma >= 0, "soft_nms_sigma is %g, but must not be negative", s->soft_sigma);
  GF_REQUIRE(s->count <= INT32_MAX, "there are more boxes than int32 can number");
  return GF_OK;
}

static gf_status non_max_suppression(const gf_kernel_call *call) {
  const gf_shape *boxes = &call->inputs->shape;
  suppression s = {
      .context = call->context,
      .boxes = call->inputs[0].data,
      .scores = call->inputs[1].data,
      .count = boxes->dims[0],
      .box_stride = boxes->dims[1],
      .score_stride = 1,
      .by_overlaps = gf_node_is(call->node, "NonMaxSuppressionWithOverlaps"),
      .most = gf_tensor_int(&call->inputs[2], 0),
      .similarity_threshold = input_or(call, 3, gf_attr_float(call->node, "iou_threshold")),
      .score_threshold = input_or(call, 4, -FLT_MAX),
      .soft_sigma = input_or(call, 5, 0)};
  GF_TRY(check_settings(&s));
  candidate *heap, *chosen;
  GF_NEW_UNSET(heap, call->scratch, s.count);
  GF_NEW_UNSET(chosen, call->scratch, GF_MIN(s.count, s.most));
  int64_t count;
  GF_TRY(suppress(&s, heap, chosen, &count));
  int lists = GF_MAX(call->output_count - 1, 1);
  for (int i = 0; i < lists; i++) {
    bool padded = gf_attr_bool(call->node, "pad_to_max_output_size");
    GF_TRY(gf_kernel_allocate(call, i, &GF_SHAPE(padded ? s.most : count)));
    GF_TRY(gf_fill_tensor(call->context, &call->outputs[i], NULL));
  }
  GF_POLLED_FOR(call->context, i, 0, count) {
    ((int32_t *)call->outputs[0].data)[i] = chosen[i].box;
    if (lists > 1) {
      ((float *)call->outputs[1].data)[i] = chosen[i].score;
    }
  }
  if (call->output_count > lists) {
    GF_TRY(gf_kernel_allocate(call, lists, &GF_SCALAR_SHAPE));
    gf_tensor_set_int(&call->outputs[lists], 0, count);
  }
  return GF_OK;
}

// A task is one class of one image.
typedef struct GF_NAMED_FIELDS combined {
  suppression first;  // Of task 0.
  int64_t classes;
  bool shares_boxes;
  gf_thread_scratch heaps;
  candidate *chosen;  // Room for `first.most` a task.
  int64_t *counts;
} combined;

static suppression suppression_of(const combined *c, int64_t image, int64_t category) {
  suppression s = c->first;
  s.boxes += image * s.count * s.box_stride + (c->shares_boxes ? 0 : 4 * category);
  s.scores += image * s.count * s.score_stride + category;
  return s;
}

static gf_status suppress_classes(void *argument, int64_t begin, int64_t end, int thread) {
  const combined *c = argument;
  for (int64_t task = begin; task < end; task++) {
    suppression s = suppression_of(c, task / c->classes, task % c->classes);
    GF_TRY(suppress(&s, gf_thread_scratch_of(&c->heaps, thread), c->chosen + task * s.most,
                    &c->counts[task]));
  }
  return GF_OK;
}

static gf_status output_best(const gf_kernel_call *call, const combined *c, int64_t image) {
  candidate *heap = c->chosen + image * c->classes * c->first.most;
  int64_t waiting = 0, room = call->outputs[1].shape.dims[1];
  GF_POLLED_FOR(call->context, category, 0, c->classes) {
    GF_POLLED_FOR(call->context, i, 0, c->counts[image * c->classes + category]) {
      heap[waiting] = heap[category * c->first.most + i];
      heap[waiting++].category = (int32_t)category;
    }
  }
  GF_TRY(make_heap(call->context, heap, waiting));
  int64_t count = GF_MIN(waiting, room);
  bool clip = gf_attr_bool(call->node, "clip_boxes");
  GF_POLLED_FOR_ROWS(call->context, at, image * room, image * room + count, SIFTING) {
    candidate best = pop(heap, &waiting);
    const float *box =
        suppression_of(c, image, best.category).boxes + best.box * c->first.box_stride;
    for (int i = 0; i < 4; i++) {
      ((float *)call->outputs[0].data)[4 * at + i] = clip ? fmaxf(fminf(box[i], 1), 0) : box[i];
    }
    ((float *)call->outputs[1].data)[at] = best.score;
    ((float *)call->outputs[2].data)[at] = (float)best.category;
  }
  ((int32_t *)call->outputs[3].data)[image] = (int32_t)count;
  return GF_OK;
}

static gf_status combined_suppression(const gf_kernel_call *call) {
  const int64_t *boxes = call->inputs[0].shape.dims, classes = call->inputs[1].shape.dims[2];
  combined c = {.first = {.context = call->context,
                          .boxes = call->inputs[0].data,
                          .scores = call->inputs[1].data,
                          .count = boxes[1],
                          .box_stride = 4 * boxes[2],
                          .score_stride = classes,
                          .most = GF_MIN(gf_tensor_int(&call->inputs[2], 0), boxes[1]),
                          .similarity_threshold = input_or(call, 4, 0),
                          .score_threshold = input_or(call, 5, 0)},
                .classes = classes,
                .shares_boxes = boxes[2] == 1};
  GF_TRY(check_settings(&c.first));
  for (int i = 0; i < call->output_count; i++) {
    GF_TRY(gf_fill_tensor(call->context, &call->outputs[i], NULL));
  }
  if (gf_tensor_elements(&call->inputs[1]) == 0) {
    return GF_OK;
  }
  int64_t tasks = boxes[0] * classes;
  GF_TRY(gf_thread_scratch_create(call, boxes[1], sizeof(candidate), &c.heaps));
  GF_NEW_UNSET(c.chosen, call->scratch, tasks * c.first.most);
  GF_NEW_UNSET(c.counts, call->scratch, tasks);
  GF_TRY(gf_parallel_try(call->context, tasks, gf_grain_for(16 * boxes[1]), suppress_classes, &c));
  for (int64_t image = 0; image < boxes[0]; image++) {
    GF_TRY(output_best(call, &c, image));
  }
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"NonMaxSuppression", non_max_suppression},
    {"NonMaxSuppressionV2", non_max_suppression, GF_TYPE(FLOAT)},
    {"NonMaxSuppressionV3", non_max_suppression, GF_TYPE(FLOAT)},
    {"NonMaxSuppressionV4", non_max_suppression, GF_TYPE(FLOAT)},
    {"NonMaxSuppressionV5", non_max_suppression, GF_TYPE(FLOAT)},
    {"NonMaxSuppressionWithOverlaps", non_max_suppression},
    {"CombinedNonMaxSuppression", combined_suppression},
};

GF_KERNEL_FAMILY(detection, rows);
