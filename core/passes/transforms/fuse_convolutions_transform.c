// Folds a mirror padding, a bilinear resize or both into the convolution that reads them.
#include "core/ops/nn/window.h"
#include "core/passes/rewriting/rewriter.h"

// The fused ops lack the later attributes and types of Conv2D.
static bool is_plain_convolution(const gf_rewriter *rewriter, const gf_node *node) {
  const gf_conv_params *params = rewriter->facts.nodes[node->id].params;
  return params && !params->window.channels_first && params->groups <= 1 &&
         params->window.padding != GF_PADDING_EXPLICIT && params->window.height.dilation == 1 &&
         params->window.width.dilation == 1 &&
         gf_dtype_in(gf_attr_type(node, "T"), GF_FLOAT_TYPES & ~GF_TYPE(BFLOAT16));
}

static bool pads_only_pixels(gf_rewriter *rewriter, const gf_node *pad) {
  const gf_constant *amounts = gf_view_constant(rewriter->view, pad->inputs[1]);
  return amounts && amounts->dtype == GF_INT32 &&
         gf_shape_equal(&amounts->shape, &GF_SHAPE(4, 2)) && gf_constant_int(amounts, 0) == 0 &&
         gf_constant_int(amounts, 1) == 0 && gf_constant_int(amounts, 6) == 0 &&
         gf_constant_int(amounts, 7) == 0;
}

static bool is_plain_resize(const gf_node *resize) {
  return gf_attr_type(resize, "T") == GF_FLOAT && !gf_attr_bool(resize, "half_pixel_centers");
}

// Either of `resize` and `pad` may be null.
static gf_status fuse(gf_rewriter *rewriter, gf_node *conv, const gf_node *resize,
                      const gf_node *pad) {
  if (!is_plain_convolution(rewriter, conv) || (resize && !is_plain_resize(resize)) ||
      (pad && !pads_only_pixels(rewriter, pad))) {
    return GF_OK;
  }
  if (gf_shape_dim(&gf_rewriter_fact(rewriter, conv)->shape, 0) != 1) {
    return gf_pass_warn(
        rewriter->call,
        "'%s' stays, since its batch size is not known to be 1: TensorFlow computes "
        "the fused op wrongly for all images but the first",
        conv->name);
  }
  GF_TRY(gf_rely_on_shape(&rewriter->baking, (gf_edge){conv->id, 0}, 1U << 0));
  gf_attr attrs[] = {
      *gf_node_attr(conv, "T"),
      *gf_node_attr(conv, "strides"),
      *gf_node_attr(conv, "padding"),
      pad ? *gf_node_attr(pad, "mode") : GF_STRING_ATTR("mode", "REFLECT"),
      GF_BOOL_ATTR("resize_align_corners", resize && gf_attr_bool(resize, "align_corners")),
  };
  gf_edge paddings = pad ? pad->inputs[1] : GF_NO_EDGE, filter = conv->inputs[1];
  if (!resize) {
    gf_node_form form = {.op = "FusedPadConv2D",
                         .input_count = 3,
                         .attr_count = 4,
                         .inputs = {pad->inputs[0], paddings, filter},
                         .attrs = attrs};
    return gf_rewriter_become(rewriter, conv, form);
  }
  if (!pad) {
    GF_TRY(gf_rewriter_add_ints(rewriter, conv, "paddings", GF_INT32, GF_SHAPE(4, 2),
                                (int64_t[8]){0}, resize->inputs[0], &paddings));
  }
  gf_node_form form = {.op = "FusedResizeAndPadConv2D",
                       .input_count = 4,
                       .attr_count = 5,
                       .inputs = {resize->inputs[0], resize->inputs[1], paddings, filter},
                       .attrs = attrs};
  return gf_rewriter_become(rewriter, conv, form);
}

static gf_status fuse_pad(gf_rewriter *rewriter, gf_node *node) {
  gf_match m;
  return gf_match_node(rewriter->view, node, "Conv2D(p=MirrorPad())", &m)
             ? fuse(rewriter, node, NULL, gf_matched_node(&m, 'p'))
             : GF_OK;
}

static gf_status fuse_resize(gf_rewriter *rewriter, gf_node *node) {
  gf_match m;
  return gf_match_node(rewriter->view, node, "Conv2D(r=ResizeBilinear())", &m)
             ? fuse(rewriter, node, gf_matched_node(&m, 'r'), NULL)
             : GF_OK;
}

static gf_status fuse_both(gf_rewriter *rewriter, gf_node *node) {
  gf_match m;
  return gf_match_node(rewriter->view, node, "Conv2D(p=MirrorPad(r=ResizeBilinear()))", &m)
             ? fuse(rewriter, node, gf_matched_node(&m, 'r'), gf_matched_node(&m, 'p'))
             : GF_OK;
}

static gf_status run(gf_pass_call *call) {
  return gf_apply_rules(call, call->pass->data, 1);
}

static gf_rule pad_rule = {"Conv2D", fuse_pad};
static gf_rule resize_rule = {"Conv2D", fuse_resize};
static gf_rule both_rule = {"Conv2D", fuse_both};

GF_TRANSFORMS(fuse_convolutions,
              {"fuse_pad_and_conv", "Turns MirrorPad and Conv2D into FusedPadConv2D.", .run = run,
               .data = &pad_rule},
              {"fuse_resize_and_conv",
               "Turns ResizeBilinear and Conv2D into FusedResizeAndPadConv2D.", .run = run,
               .data = &resize_rule},
              {"fuse_resize_pad_and_conv",
               "Turns ResizeBilinear, MirrorPad and Conv2D into FusedResizeAndPadConv2D.",
               .run = run, .data = &both_rule});
