#pragma once

#include <string>

namespace tablecue::testing {

// Both in PEM form.
struct KeyPair {
  std::string certificate{};
  std::string key{};
};

KeyPair make_authority(const std::string& name);

// For 127.0.0.1. With negative days it has expired.
KeyPair make_server_pair(const KeyPair& authority, int days_left = 1);

std::string with_passphrase(const std::string& key);

}  // namespace tablecue::testing
