// Concatenation and slicing in place.
#include "executors/cpu/plan/passes.h"
#include "executors/cpu/steps/map.h"

enum { STAYS_DENSE = -1, NARROWEST_PART = 8 };

static void agree_on_pitch(const gf_operand *operands, int count) {
  for (int i = 0; i < count; i++) {
    const gf_operand *operand = &operands[i];
    gf_value *value = operand->value;
    const bool strided = operand->access != GF_ACCESS_ANYWHERE && operand->pixels > 1 &&
                         (value->pitch == 0 || value->pitch == operand->pitch);
    value->pitch = strided ? operand->pitch : STAYS_DENSE;
  }
}

// A value that may lie within another in place of being copied to or from it.
typedef struct link {
  gf_value *part;
  const gf_operand *whole;
} link;

static bool can_lie_within(const gf_operand *part, const gf_operand *whole) {
  const gf_value *value = part->value;
  return gf_operand_is_whole(part) && value->storage == GF_IN_ARENA && value->root == value &&
         whole->access != GF_ACCESS_ANYWHERE && whole->value->storage != GF_IN_CONSTANT &&
         (whole->pixels == 1 ||
          (value->pitch == part->channels && part->channels >= NARROWEST_PART));
}

static void place_root(gf_value *value) {
  if (value->root == value) {
    // Rows a multiple of a kilobyte apart would crowd into a few sets of the cache.
    const int64_t size = (int64_t)value->element_bytes;
    const bool pads =
        value->storage == GF_IN_ARENA && value->pitch > 0 && value->pitch * size % 1024 == 0;
    value->stride = value->pitch + (pads ? GF_ALIGNMENT / size : 0);
  }
}

static void place_part(const link *at) {
  const gf_operand *whole = at->whole;
  const gf_value *parent = whole->value;
  gf_value *part = at->part;
  const int64_t stride = parent->pitch > 0 ? parent->stride : whole->pitch;
  part->root = parent->root;
  part->offset = parent->offset +
                 (size_t)(whole->offset / whole->pitch * stride + whole->offset % whole->pitch) *
                     part->element_bytes;
  part->stride = whole->pixels == 1 ? part->pitch : stride;
}

gf_status gf_place_parts(gf_arena *scratch, gf_steps *steps) {
  for (size_t i = 0; i < steps->count; i++) {
    agree_on_pitch(steps->items[i]->inputs, steps->items[i]->input_count);
    agree_on_pitch(steps->items[i]->outputs, steps->items[i]->output_count);
  }
  GF_LIST(link) joined = {0};
  GF_LIST(link) sliced = {0};
  for (size_t i = 0; i < steps->count; i++) {
    gf_step *step = steps->items[i];
    for (int k = 0; k < step->input_count + step->output_count; k++) {
      place_root(k < step->input_count ? step->inputs[k].value
                                       : step->outputs[k - step->input_count].value);
    }
    const gf_map *map = gf_step_map(step);
    if (!map || map->function.op != GF_MAP_COPY ||
        step->inputs[0].channels != step->outputs[0].channels) {
      continue;
    }
    // Links of one kind point one way, and only a slice has a whole output: there is no cycle.
    const bool slices = gf_operand_is_whole(&step->outputs[0]);
    const link found = slices ? (link){step->outputs[0].value, step->inputs}
                              : (link){step->inputs[0].value, step->outputs};
    if (can_lie_within(slices ? step->outputs : step->inputs, found.whole)) {
      found.part->root = found.whole->value;
      found.whole->value->has_parts = step->removed = true;
      if (slices) {
        GF_PUSH(scratch, sliced, found);
      } else {
        GF_PUSH(scratch, joined, found);
      }
    }
  }
  for (size_t i = joined.count; i-- > 0;) {
    place_part(&joined.items[i]);
  }
  for (size_t i = 0; i < sliced.count; i++) {
    place_part(&sliced.items[i]);
  }
  gf_steps_recount(steps);
  return GF_OK;
}
