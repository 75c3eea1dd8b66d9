#include "core/inspect/summary.h"
#include "server/service/inputs.h"
#include "server/service/source.h"
#include "server/service/verbs/image_files.h"
#include "server/service/verbs/verbs.h"

static const gf_field fields[] = {{"print_structure", GF_FIELD_BOOL, "list every node in the text"},
                                  {0}};

static gf_status inspect(gf_call *call) {
  gf_source source;
  GF_TRY(gf_source_find(call, "graph", &source));
  gf_module *module = NULL;
  GF_TRY(gf_source_open(call, &source, &module));
  gf_interface interface;
  GF_TRY(gf_call_interface(call, module, &interface));
  if (gf_call_prefers(call, GF_SVG_TYPE)) {
    return gf_reply_svg(call, module->graph, &interface);
  }
  if (gf_call_prefers(call, GF_DOT_TYPE)) {
    return gf_reply_dot(call, module->graph, &interface);
  }
  if (gf_call_prefers(call, GF_TEXT_TYPE)) {
    GF_AUTO_BUFFER text = gf_call_buffer(call);
    GF_TRY(gf_print_summary(&call->context, module->graph,
                            cJSON_IsTrue(gf_json_member(call->spec, "print_structure")), &text));
    call->reply.type = GF_TEXT_TYPE;
    return gf_reply_append_buffer(call, &text);
  }
  cJSON *summary = NULL;
  GF_TRY(
      gf_summarize(&call->context, module->graph, &interface, &call->service->executors, &summary));
  return gf_reply_json(call, summary);
}

const gf_verb gf_inspect_verb = {fields, inspect};
