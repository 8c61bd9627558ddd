#pragma once

#include "app/bundle/bundle.h"

namespace tablecue::bundle {

// Where the bundle's jobs run. Each is a null item if the bundle does not say.
struct Workspace {
  Item host{};  // With a scheme, and with no path or query.
  Item id{};    // A host that serves several workspaces needs it.
};

Workspace workspace_of(Bundle& bundle);

}  // namespace tablecue::bundle
