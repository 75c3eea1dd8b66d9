// Includes the file named by GF_TEMPLATE once for each type that arithmetic is done in; narrower
// types reach these through a kernel's `native`. The template sees the type as T, its kind as
// GF_KIND, and names what it defines with TYPED(name). It is skipped for kinds outside
// GF_TEMPLATE_KINDS. See typed.h for tables of the results.
#include <tgmath.h>

#include "executors/cpu/generic/typed.h"

#define GF_KIND GF_FLOAT_KIND
#if GF_TEMPLATE_KINDS & GF_KIND
#define T float
#define TYPED(name) name##_float
#include GF_TEMPLATE
#undef T
#undef TYPED
#define T double
#define TYPED(name) name##_double
#include GF_TEMPLATE
#undef T
#undef TYPED
#endif
#undef GF_KIND

#define GF_KIND GF_SIGNED_KIND
#if GF_TEMPLATE_KINDS & GF_KIND
#define T int32_t
#define TYPED(name) name##_int32
#include GF_TEMPLATE
#undef T
#undef TYPED
#define T int64_t
#define TYPED(name) name##_int64
#include GF_TEMPLATE
#undef T
#undef TYPED
#endif
#undef GF_KIND

#define GF_KIND GF_UNSIGNED_KIND
#if GF_TEMPLATE_KINDS & GF_KIND
#define T uint8_t
#define TYPED(name) name##_uint8
#include GF_TEMPLATE
#undef T
#undef TYPED
#define T uint64_t
#define TYPED(name) name##_uint64
#include GF_TEMPLATE
#undef T
#undef TYPED
#endif
#undef GF_KIND

#define GF_KIND GF_COMPLEX_KIND
#if GF_TEMPLATE_KINDS & GF_KIND
#define T float _Complex
#define TYPED(name) name##_complex64
#include GF_TEMPLATE
#undef T
#undef TYPED
#define T double _Complex
#define TYPED(name) name##_complex128
#include GF_TEMPLATE
#undef T
#undef TYPED
#endif
#undef GF_KIND

#undef GF_TEMPLATE
#undef GF_TEMPLATE_KINDS
