#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Refuses a URL that libcurl, which will send the request, cannot parse. No message shows the URL.
void check_url_syntax(const Value& value, const std::string& url);

// An HTTP address to which paths are added, with no slash at the end.
std::string as_base_url(const Value& value);

// An argument list, or a string for the shell.
std::vector<std::string> read_command(Reader& reader, const Value& command, const ReadValue& check_references);

// Reads a job's `run`. `check_references` sees each value in which references are expanded.
Target read_target(Reader& reader, const Value& run, const std::filesystem::path& folder,
                   const ReadValue& check_references);

}  // namespace tablecue::config
