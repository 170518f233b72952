#pragma once

#include "model/halves.h"

typedef cubecl_host::Half<cubecl_host::F16> __half, half;
typedef cubecl_host::Pair<cubecl_host::F16> __half2, half2;
typedef cubecl_host::RawHalf<cubecl_host::F16> __half_raw;
typedef cubecl_host::RawPair<cubecl_host::F16> __half2_raw;

CUBECL_HALF_CONVERSIONS(half, __half, __half2)
