// BatchToSpaceND(Conv(SpaceToBatchND(x))) is a convolution whose filter has holes. The holes are
// written out as zeros, since the runtimes that need this transform have no dilations either.
#include "core/passes/rewriting/weights.h"
#include "core/patterns/atrous.h"

enum { SPATIAL_AXES = 2, MAX_RATE = 1 << 10 };

typedef struct GF_NAMED_FIELDS atrous {
  const gf_node *conv;
  gf_edge input;
  const gf_constant *filter;
  int64_t rate[SPATIAL_AXES], size[SPATIAL_AXES];  // The size counts the holes.
  int64_t padding[4][2];                           // What the crops leave of it.
} atrous;

static bool read_geometry(const gf_window *window, atrous *a) {
  bool valid = a->filter && a->filter->shape.rank == 4 &&
               gf_constant_is_cheap_to_expand(a->filter) &&
               gf_shape_elements(&a->filter->shape) > 0;
  for (int i = 0; valid && i < SPATIAL_AXES; i++) {
    const gf_window_axis *axis = i == 0 ? &window->height : &window->width;
    valid = axis->dilation <= MAX_RATE && axis->after >= 0 &&
            GF_MAX(axis->before, axis->after) <= INT32_MAX;
    a->rate[i] = axis->dilation;
    a->size[i] = valid ? (axis->size - 1) * axis->dilation + 1 : 0;
    a->padding[i + 1][0] = axis->before;
    a->padding[i + 1][1] = axis->after;
  }
  return valid;
}

// The block sizes and margins may have been worked out from the input's shape.
static gf_status rely_on_blocks(gf_rewriter *rewriter, const gf_node *node) {
  for (int slot = 1; slot < node->input_count; slot++) {
    GF_TRY(gf_rely_on_value(&rewriter->baking, node->inputs[slot]));
  }
  return GF_OK;
}

static gf_status spread_filter(gf_rewriter *rewriter, const gf_node *root, const atrous *a,
                               gf_edge *spread) {
  gf_budget *budget = rewriter->call->context->budget;
  GF_AUTO_TENSOR(from);
  GF_AUTO_TENSOR(to);
  const int64_t *dims = a->filter->shape.dims;
  GF_TRY(gf_constant_tensor(budget, a->filter, &from));
  GF_TRY(gf_tensor_create(budget, from.dtype, &GF_SHAPE(a->size[0], a->size[1], dims[2], dims[3]),
                          &to));
  memset(to.data, 0, gf_tensor_bytes(&to));
  int64_t tap = dims[2] * dims[3] * (int64_t)gf_dtype_size(from.dtype);
  for (int64_t y = 0; y < dims[0]; y++) {
    for (int64_t x = 0; x < dims[1]; x++) {
      memcpy((char *)to.data + (y * a->rate[0] * a->size[1] + x * a->rate[1]) * tap,
             (const char *)from.data + (y * dims[1] + x) * tap, (size_t)tap);
    }
  }
  return gf_rewriter_add_constant(rewriter, root, "filter", &to, a->conv->inputs[1], spread);
}

static gf_status pad_input(gf_rewriter *rewriter, const gf_node *root, const atrous *a,
                           gf_edge *padded) {
  gf_edge inputs[] = {a->input, GF_NO_EDGE};
  GF_TRY(gf_rewriter_add_ints(rewriter, root, "paddings", GF_INT32, GF_SHAPE(4, 2), a->padding[0],
                              a->input, &inputs[1]));
  return gf_rewriter_add_node(
      rewriter, root, "pad",
      (gf_node_form){
          .op = "Pad", .input_count = 2, .attr_count = 0, .inputs = {inputs[0], inputs[1]}},
      padded);
}

static gf_status flatten(gf_rewriter *rewriter, gf_node *node) {
  gf_atrous_convolution found;
  const bool dilates = gf_recognise_atrous_convolution(rewriter->view, node, &found);
  if (!found.convolution || found.is_sequence) {
    return GF_OK;
  }
  atrous a = {.conv = found.convolution,
              .input = gf_view_source(rewriter->view, found.split->inputs[0]),
              .filter = gf_view_constant(rewriter->view, found.convolution->inputs[1])};
  if (!dilates || !read_geometry(&found.params.window, &a)) {
    return gf_pass_warn(rewriter->call,
                        "'%s' stays: it needs a constant filter, a plain VALID convolution, and "
                        "paddings that the input spec makes known",
                        a.conv->name);
  }
  GF_TRY(rely_on_blocks(rewriter, found.split));
  GF_TRY(rely_on_blocks(rewriter, node));
  bool none = true, same = true;
  for (int i = 0; i < SPATIAL_AXES; i++) {
    const int64_t *padding = a.padding[i + 1];
    none &= padding[0] == 0 && padding[1] == 0;
    same &= padding[0] == (a.size[i] - 1) / 2 && padding[1] == a.size[i] / 2;
  }
  gf_attr attrs[] = {*gf_node_attr(a.conv, "T"), *gf_node_attr(a.conv, "strides"),
                     GF_STRING_ATTR("padding", same && !none ? "SAME" : "VALID")};
  gf_node_form form = {.op = a.conv->op,
                       .input_count = 2,
                       .attr_count = GF_COUNT_OF(attrs),
                       .inputs = {a.input},
                       .attrs = attrs};
  GF_TRY(none || same ? GF_OK : pad_input(rewriter, node, &a, &form.inputs[0]));
  GF_TRY(spread_filter(rewriter, node, &a, &form.inputs[1]));
  return gf_rewriter_become(rewriter, node, form);
}

static gf_status flatten_atrous_conv(gf_pass_call *call) {
  return gf_apply_rules(call, &(gf_rule){"BatchToSpaceND|BatchToSpace", flatten}, 1);
}

GF_TRANSFORMS(flatten_atrous,
              {"flatten_atrous_conv",
               "Turns a convolution between SpaceToBatchND and BatchToSpaceND into a plain one.",
               .run = flatten_atrous_conv});
