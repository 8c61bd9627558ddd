#pragma once

#include "replay/manual_runtime.h"
