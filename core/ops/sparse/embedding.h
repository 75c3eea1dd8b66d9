// The values of _EmbeddingBag's attribute "combiner".
#pragma once

enum { GF_BAG_SUM, GF_BAG_MEAN, GF_BAG_SQRT_N };
