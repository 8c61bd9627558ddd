#pragma once

#include "actors/runtime/runtime.h"

namespace tablecue {

class StoppableRuntime : public Runtime {
 public:
  // Whether any table or trigger has.
  virtual bool has_mail() = 0;

  // Ends every actor, dropping its unread messages, and waits. Sends after this are dropped too.
  virtual void stop() = 0;
};

// Runs each actor as a CAF actor. An actor that fails ends the process.
std::unique_ptr<StoppableRuntime> make_caf_runtime();

}  // namespace tablecue
