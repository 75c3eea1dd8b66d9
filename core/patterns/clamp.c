#include "core/patterns/clamp.h"

#include <math.h>

static bool read_bounds(gf_view *view, const gf_node *node, gf_scalar_clamp *clamp) {
  if (gf_view_is(view, node, "Relu|Relu6")) {
    clamp->low = 0;
    clamp->high = gf_node_is(node, "Relu6") ? 6 : INFINITY;
    return true;
  }
  if (gf_view_is(view, node, "ClipByValue")) {
    return gf_view_scalar(view, node->inputs[1], &clamp->low) &&
           gf_view_scalar(view, node->inputs[2], &clamp->high);
  }
  if (!gf_view_is(view, node, "Maximum|Minimum")) {
    return false;
  }
  double *bound = gf_node_is(node, "Maximum") ? &clamp->low : &clamp->high;
  if (gf_view_scalar(view, node->inputs[1], bound)) {
    return true;
  }
  clamp->slot = 1;
  return gf_view_scalar(view, node->inputs[0], bound);
}

bool gf_recognise_clamp(gf_view *view, const gf_node *node, gf_scalar_clamp *clamp) {
  *clamp = (gf_scalar_clamp){.low = -INFINITY, .high = INFINITY};
  return read_bounds(view, node, clamp) && clamp->low <= clamp->high;
}
