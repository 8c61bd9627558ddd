#pragma once

#include "actors/runtime/runtime.h"

namespace tablecue {

// Owns one table: takes its notices, writes its log, and tells the triggers that watch it.
std::unique_ptr<Actor<TableMessage>> make_table_actor(Context& context, TableName name, Table table);

}  // namespace tablecue
