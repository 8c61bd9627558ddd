#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "app/config/surroundings.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Refuses a URL that libcurl, which will send the request, cannot parse. No message shows the URL.
void check_url_syntax(const Value& value, const std::string& url);

// An HTTP address to which paths are added, with no slash at the end.
std::string as_base_url(const Value& value);

// An argument list, or a string for the shell.
std::vector<std::string> read_command(Reader& reader, const Value& command, const ReadValue& check_references);

// A command as a job's is written, or {command, env, working_dir, timeout_seconds}. It has no references.
QueryCommand read_query_command(Reader& reader, const Value& value, const std::filesystem::path& folder);

// Headers without references, as they are stored.
TextMap read_fixed_headers(Reader& reader, const Value& map);

// Reads a job's `run`. `check_references` sees each value in which references are expanded.
Target read_target(Reader& reader, const Value& run, const Surroundings& around, const ReadValue& check_references);

}  // namespace tablecue::config
