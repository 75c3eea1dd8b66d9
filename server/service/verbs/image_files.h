// Replies that draw a graph. Graphviz lays out the SVG, as a child process with a time limit.
#pragma once

#include "core/graph/interface.h"
#include "server/service/call.h"

#define GF_DOT_TYPE "text/vnd.graphviz"
#define GF_SVG_TYPE "image/svg+xml"

// Each appends to the reply's body and sets its type.
gf_status gf_reply_dot(gf_call *call, const gf_graph *graph, const gf_interface *interface);
gf_status gf_reply_svg(gf_call *call, const gf_graph *graph, const gf_interface *interface);
