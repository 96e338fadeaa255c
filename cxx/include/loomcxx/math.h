// The standard math functions, and the ops that they become.
#pragma once
#include <loomcxx/scalar.h>
#include <math.h>
