// Computes only the rows that a slice keeps, such as the one token that a classifier reads. The
// slice moves up through each step that works row by row, until it meets a tensor that some other
// step needs more of.
#include "executors/cpu/plan/passes.h"
#include "executors/cpu/steps/attention.h"
#include "executors/cpu/steps/map.h"

// The slices that take the same elements of one step's output.
typedef GF_LIST(gf_step *) slices;

// Of every `period` rows, `count` from `first` on.
typedef struct GF_NAMED_FIELDS kept_rows {
  int64_t period, first, count;
} kept_rows;

// A slice that keeps nearly everything would cost more in copies than it saves.
static const double largest_kept_share = 0.75;

static bool is_slice(const gf_step *step) {
  const gf_map *map = gf_step_map(step);
  const gf_operand *from = step->inputs;
  return map && map->function.op == GF_MAP_COPY && from->value->dtype == GF_FLOAT &&
         from->value->writers == 1 && gf_operand_is_whole(step->outputs) &&
         from->channels == step->outputs[0].channels &&
         (size_t)(from->pixels * from->pitch) * sizeof(float) == from->value->bytes &&
         (double)from->channels <= largest_kept_share * (double)from->pitch;
}

static gf_status note_slice(gf_arena *scratch, slices *all, gf_step *step) {
  if (is_slice(step)) {
    slices *others = &all[step->inputs[0].value->writer->position];
    const gf_operand *own = step->inputs;
    const gf_operand *other = others->count ? others->items[0]->inputs : own;
    if (own->pitch == other->pitch && own->offset == other->offset &&
        own->channels == other->channels) {
      GF_PUSH(scratch, *others, step);
    }
  }
  return GF_OK;
}

static bool goes_row_by_row(const gf_step *step, const kept_rows *kept) {
  if (step->type == &gf_attention_step) {
    return kept->period == ((const gf_attention *)step->state)->queries;
  }
  bool all = true;
  for (int i = 0; i < step->input_count; i++) {
    const gf_operand *input = &step->inputs[i];
    const bool one_row = gf_step_map(step) && input->pixels == 1;
    all &= one_row || (input->access == GF_ACCESS_SAME && gf_operand_is_whole(input) &&
                       input->pixels == step->outputs[0].pixels && input->value->dtype == GF_FLOAT);
  }
  return all;
}

static bool can_narrow(const gf_step *step, const slices *readers, kept_rows *kept) {
  const gf_operand *output = step->outputs;
  const gf_operand *slice = readers->items[0]->inputs;
  if (!step->type->compute || !gf_operand_is_whole(output) ||
      (int)readers->count != output->value->readers || slice->pitch % output->channels ||
      slice->offset % output->channels || slice->channels % output->channels) {
    return false;
  }
  *kept = (kept_rows){.period = slice->pitch / output->channels,
                      .first = slice->offset / output->channels,
                      .count = slice->channels / output->channels};
  return goes_row_by_row(step, kept);
}

// Makes `input` read a new slice of its value.
static gf_status slice_input(gf_arena *arena, const gf_node *node, const kept_rows *kept,
                             gf_operand *input, gf_step **slice) {
  const int64_t periods = input->pixels / kept->period;
  const int64_t run = kept->count * input->channels;
  gf_value *part;
  GF_TRY(gf_value_create(arena, input->value->dtype, &GF_SHAPE(periods, run), &part));
  GF_TRY(gf_step_create(arena, &gf_map_step, node, 1, 1, slice));
  gf_map *copy;
  GF_NEW(copy, arena, 1);
  (*slice)->state = copy;
  (*slice)->name = "Slice";
  (*slice)->inputs[0] = gf_matrix_operand(input->value, GF_ACCESS_SAME, true, periods, run);
  (*slice)->inputs[0].offset = kept->first * input->channels;
  (*slice)->inputs[0].pitch = kept->period * input->channels;
  (*slice)->outputs[0] = gf_matrix_operand(part, GF_ACCESS_SAME, true, periods, run);
  input->value = part;
  input->pixels = periods * kept->count;
  return GF_OK;
}

// The step writes the first slice's result itself, and the other slices copy that.
static void narrow_output(gf_step *step, const slices *readers, const kept_rows *kept) {
  const gf_operand *result = readers->items[0]->outputs;
  step->outputs[0].value = result->value;
  step->outputs[0].pixels = step->outputs[0].pixels / kept->period * kept->count;
  readers->items[0]->removed = true;
  for (size_t i = 1; i < readers->count; i++) {
    readers->items[i]->inputs[0] = *result;
  }
  if (step->type == &gf_attention_step) {
    gf_attention_keep_queries(step, kept->first, kept->count);
  }
}

gf_status gf_drop_unused_rows(gf_arena *arena, gf_arena *scratch, gf_steps *steps) {
  slices *all;
  GF_NEW(all, scratch, steps->count);
  gf_steps backwards = {};
  for (size_t position = steps->count; position-- > 0;) {
    gf_step *step = steps->items[position];
    GF_PUSH(scratch, backwards, step);
    kept_rows kept;
    if (!all[position].count || !can_narrow(step, &all[position], &kept)) {
      GF_TRY(note_slice(scratch, all, step));
      continue;
    }
    narrow_output(step, &all[position], &kept);
    for (int i = 0; i < step->input_count; i++) {
      if (step->inputs[i].access == GF_ACCESS_SAME) {
        gf_step *slice;
        GF_TRY(slice_input(arena, step->node, &kept, &step->inputs[i], &slice));
        GF_PUSH(scratch, backwards, slice);
        GF_TRY(note_slice(scratch, all, slice));
      }
    }
  }
  gf_steps_reverse(backwards.items, backwards.count);
  *steps = backwards;
  gf_steps_recount(steps);
  return GF_OK;
}
