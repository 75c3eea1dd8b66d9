// Base64 in the alphabet for URLs, in which clients send image files as text.
#include "core/ops/infer.h"
#include "core/ops/op_table.h"

static gf_op rows[] = {
    {"EncodeBase64", "input:string", "output:string", "pad=false", gf_infer_unchanged},
    {"DecodeBase64", "input:string", "output:string", "", gf_infer_unchanged},
};

GF_OP_FAMILY(base64, rows);
