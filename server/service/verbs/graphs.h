// Stored graphs as replies. gf_store_verb stores one.
#pragma once

#include "server/service/call.h"

gf_status gf_graphs_list(gf_call *call);
gf_status gf_graphs_download(gf_call *call, const char *id);
gf_status gf_graphs_delete(gf_call *call, const char *id);
