#pragma once

#include "../cooperative_groups.h"
#include "../model/copies.h"
