#pragma once

#include "replay/memory_journal.h"
