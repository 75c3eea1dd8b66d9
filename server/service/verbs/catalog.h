// What this process can do, as replies.
#pragma once

#include "server/service/call.h"

gf_status gf_catalog_executors(gf_call *call);
gf_status gf_catalog_transforms(gf_call *call);
gf_status gf_catalog_ops(gf_call *call);
