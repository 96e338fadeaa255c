// One of upstream's headers by name. loomc.h declares everything.
#include "../../loomc.h"
