#pragma once

// The client's side of `tablecue simulate`.

#include <boost/json/fwd.hpp>

#include "app/client/client.h"

namespace tablecue::client {

// Has the daemon replay its history. `body` is that of POST /v1/simulate.
void simulate(const Options& options, const boost::json::object& body);

// `report` is that route's reply.
void print_simulation(const Options& options, const boost::json::value& report);

}  // namespace tablecue::client
