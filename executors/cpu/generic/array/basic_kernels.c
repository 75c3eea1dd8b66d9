// Ops that are run for their effect alone.
#include "core/base/buffer.h"
#include "executors/cpu/generic/kernel.h"

enum { MOST_ELEMENTS_SHOWN = 10, LONGEST_STRING_SHOWN = 300 };

static gf_status run_nothing(const gf_kernel_call *call) {
  (void)call;
  return GF_OK;
}

static void describe(gf_buffer *message, const gf_tensor *tensor, int64_t shown) {
  int64_t count = gf_tensor_elements(tensor);
  gf_buffer_append_text(message, " [");
  for (int64_t i = 0; i < GF_MIN(count, shown); i++) {
    gf_buffer_append_text(message, i > 0 ? " " : "");
    if (tensor->dtype == GF_STRING) {
      gf_bytes text = ((const gf_bytes *)tensor->data)[i];
      gf_buffer_append(message, text.data, GF_MIN(text.size, LONGEST_STRING_SHOWN));
    } else {
      gf_buffer_printf(message, "%.9g", gf_tensor_real(tensor, i));
    }
  }
  gf_buffer_append_text(message, count > shown ? "...]" : "]");
}

static gf_status run_assert(const gf_kernel_call *call) {
  if (gf_tensor_int(&call->inputs[0], 0)) {
    return GF_OK;
  }
  int64_t shown = gf_attr_int(call->node, "summarize");
  shown = shown < 1 || shown > MOST_ELEMENTS_SHOWN ? MOST_ELEMENTS_SHOWN : shown;
  GF_AUTO_BUFFER message = gf_buffer_make(call->context->budget, SIZE_MAX, "a message");
  for (int i = 1; i < GF_MIN(call->input_count, MOST_ELEMENTS_SHOWN); i++) {
    describe(&message, &call->inputs[i], shown);
  }
  gf_buffer_append(&message, "", 1);
  GF_TRY(gf_buffer_status(&message));
  return gf_invalid("assertion failed:%s", message.data);
}

static const gf_kernel rows[] = {
    {"NoOp", run_nothing}, {"PrintV2", run_nothing}, {"Assert", run_assert}};

GF_KERNEL_FAMILY(basic, rows);
