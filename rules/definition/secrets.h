#pragma once

// What is stored holds a reference in place of each value from the environment: the variable's name, percent-encoded,
// between two NUL bytes. The configuration refuses NUL, so no text of a user's can pass for one.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "rules/definition/spec.h"

namespace tablecue {

// Gives a variable's value, or nothing if it is not set.
using SecretLookup = std::function<std::optional<std::string>(const std::string& name)>;

std::string secret_reference(std::string_view name);

// Each of these puts values in place of references, or throws a Refusal that names the variable that is missing.
std::string text_with_secrets(std::string_view text, const SecretLookup& look_up);
std::string json_with_secrets(std::string_view json, const SecretLookup& look_up);

// Also trims and spells each text as the configuration's loader does.
Target with_secrets(Target target, const SecretLookup& look_up);

}  // namespace tablecue
