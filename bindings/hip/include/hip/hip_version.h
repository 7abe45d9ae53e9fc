#pragma once

#include <gantry/platform/hip/version.h>
