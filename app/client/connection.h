#pragma once

// Requests to the daemon. Anything but a 200 is thrown as a std::runtime_error for the user.

#include <stdexcept>

#include <boost/json/value.hpp>

#include "app/client/client.h"

namespace tablecue::client {

// The daemon is not there, or is too busy. Asking again later may help.
class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// "/v1/KIND/NAME" and what follows.
std::string path_to(std::string_view kind, std::string_view name, std::string_view rest = "");

std::string get_text(const Options& options, const std::string& path);

// A reply without `known_field` comes from some other server, whose 200 must not pass for success.
boost::json::value get(const Options& options, const std::string& path, std::string_view known_field);
boost::json::value post(const Options& options, const std::string& path, std::string_view known_field,
                        const boost::json::object& body = {});

// Follows the pages of the list `name` until it has `limit` items. `path` ends with "?" or "&".
boost::json::value get_list(const Options& options, const std::string& path, std::string_view name, std::size_t limit);

// Returns whether --json has taken care of the output.
bool printed_as_json(const Options& options, const boost::json::value& reply);

}  // namespace tablecue::client
