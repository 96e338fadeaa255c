// Only `abs` and its kin.
#pragma once
#include <math.h>
#include <stddef.h>
