// Pools, and the ops that copy out each window whole.
#include "core/ops/array/array_infer.h"
#include "core/ops/nn/window.h"
#include "core/ops/op_table.h"

// MaxPool can also pool runs of channels that do not overlap, and then nothing else.
static gf_status resolve_channel_pool(const gf_ints *sizes, const gf_ints *strides,
                                      gf_pool_params *pool, int64_t *channels) {
  for (int i = 0; i < 4; i++) {
    int64_t needed = i < 3 ? 1 : sizes->items[3];
    GF_REQUIRE(strides->count == 4 && sizes->items[i] == needed && strides->items[i] == needed,
               "to pool channels, ksize and strides must both be [1,1,1,N]");
  }
  pool->channel_window = sizes->items[3];
  return gf_dim_divide(channels, pool->channel_window, "the number of channels");
}

static gf_status resolve_pool(gf_inference *inference, int rank, const gf_ints *sizes,
                              const gf_ints *strides) {
  GF_PARAMS(gf_pool_params, pool, inference);
  gf_window *window = &pool->window;
  GF_TRY(gf_window_start(inference->node, rank, &inference->inputs[0].shape, window));
  int64_t channels = window->channels;
  pool->channel_window = 1;
  bool is_max_pool =
      gf_node_is(inference->node, "MaxPool") || gf_node_is(inference->node, "MaxPoolV2");
  if (!sizes->known || !strides->known) {
    window->height.output = window->width.output = channels = GF_UNKNOWN;
  } else {
    if (is_max_pool && !window->channels_first && sizes->count == 4 && sizes->items[3] > 1) {
      GF_TRY(resolve_channel_pool(sizes, strides, pool, &channels));
    } else {
      GF_TRY(gf_window_set(window, GF_WINDOW_SIZE, "ksize", sizes->items, sizes->count));
      GF_TRY(gf_window_set(window, GF_WINDOW_STRIDE, "strides", strides->items, strides->count));
    }
    GF_TRY(gf_window_finish(window));
  }
  inference->outputs[0].shape = gf_window_output_shape(window, channels);
  return GF_OK;
}

static gf_status infer_pool_of_rank(gf_inference *inference, int rank) {
  gf_attr sizes = gf_attr_list(inference->node, "ksize", GF_ATTR_INT);
  gf_attr strides = gf_attr_list(inference->node, "strides", GF_ATTR_INT);
  return resolve_pool(inference, rank,
                      &(gf_ints){.count = sizes.count, .items = sizes.integers, .known = true},
                      &(gf_ints){.count = strides.count, .items = strides.integers, .known = true});
}

gf_status gf_infer_pool2d(gf_inference *inference) {
  return infer_pool_of_rank(inference, 2);
}

static gf_status infer_pool3d(gf_inference *inference) {
  return infer_pool_of_rank(inference, 3);
}

static gf_status infer_pool_v2(gf_inference *inference) {
  gf_ints sizes, strides;
  GF_TRY(gf_infer_vector(inference, 1, 4, &sizes));
  GF_TRY(gf_infer_vector(inference, 2, 4, &strides));
  return resolve_pool(inference, 2, &sizes, &strides);
}

static gf_status infer_pool_with_argmax(gf_inference *inference) {
  GF_TRY(gf_infer_pool2d(inference));
  const gf_window *window = &((const gf_pool_params *)inference->params)->window;
  GF_REQUIRE(!window->channels_first && window->padding != GF_PADDING_EXPLICIT,
             "only NHWC images with SAME or VALID padding have an argmax");
  GF_REQUIRE(gf_dtype_in(inference->outputs[1].dtype, GF_INDEX_TYPES),
             "Targmax must be int32 or int64");
  inference->outputs[1].shape = inference->outputs[0].shape;
  return GF_OK;
}

// The variant is the number of spatial axes.
static gf_status infer_patches(gf_inference *inference) {
  GF_PARAMS(gf_pool_params, params, inference);
  gf_window *window = &params->window;
  const gf_node *node = inference->node;
  GF_TRY(gf_window_start(node, inference->variant, &inference->inputs[0].shape, window));
  GF_TRY(gf_window_read(node, "ksizes", GF_WINDOW_SIZE, window));
  GF_TRY(gf_window_read(node, "strides", GF_WINDOW_STRIDE, window));
  GF_TRY(gf_window_read(node, "rates", GF_WINDOW_DILATION, window));
  GF_TRY(gf_window_finish(window));
  // Unlike any other op, ExtractVolumePatches lets SAME padding go negative, which crops.
  for (int i = 0; window->rank == 3 && window->padding == GF_PADDING_SAME && i < 3; i++) {
    gf_window_axis *axis = &window->axes[i];
    if (axis->input > 0) {
      axis->before = ((axis->output - 1) * axis->stride + axis->size - axis->input) / 2;
    }
  }
  inference->outputs[0].shape =
      gf_window_output_shape(window, gf_dim_mul(gf_window_taps(window), window->channels));
  return GF_OK;
}

#define WINDOW "ksize:ints strides:ints padding:string "
#define MAX_TYPES (GF_REAL_TYPES | GF_TYPE(QINT8))

static gf_op rows[] = {
    {"MaxPool", "input:T", "output:T",
     WINDOW "T=float explicit_paddings:ints=[] data_format='NHWC'", gf_infer_pool2d, 0, 0,
     MAX_TYPES},
    {"MaxPoolV2", "input:T ksize:int32 strides:int32", "output:T",
     "padding:string T=float data_format='NHWC'", infer_pool_v2, 0, 1 << 1 | 1 << 2, MAX_TYPES},
    {"AvgPool", "value:T", "output:T", WINDOW "data_format='NHWC'", gf_infer_pool2d, 0, 0,
     GF_FLOAT_TYPES},
    {"MaxPool3D", "input:T", "output:T", WINDOW "data_format='NDHWC'", infer_pool3d, 0, 0,
     GF_FLOAT_TYPES},
    {"AvgPool3D", "input:T", "output:T", WINDOW "data_format='NDHWC'", infer_pool3d, 0, 0,
     GF_FLOAT_TYPES},
    {"MaxPoolWithArgmax", "input:T", "output:T argmax:Targmax",
     WINDOW "T=float Targmax=int64 include_batch_in_index=false", infer_pool_with_argmax, 0, 0,
     GF_REAL_TYPES},
    {"ExtractImagePatches", "images:T", "patches:T",
     "ksizes:ints strides:ints rates:ints padding:string", infer_patches, 0, 0, GF_PLAIN_TYPES, 2},
    {"ExtractVolumePatches", "input:T", "patches:T", "ksizes:ints strides:ints padding:string",
     infer_patches, 0, 0, GF_REAL_TYPES, 3},
};

GF_OP_FAMILY(pool, rows);
