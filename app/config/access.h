#pragma once

// The sections `auth` and `tls`. Each reading throws a Mistake.

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// No message shows any text of the section, since a token may stand in the wrong place.
std::vector<TokenSpec> read_tokens(Reader& reader, const Value& auth);

// The files are not opened.
TlsSpec read_tls(Reader& reader, const Value& map, const std::filesystem::path& folder);

// One or a list of them, at least one.
std::vector<std::string> read_job_globs(Reader& reader, const Value& globs);

}  // namespace tablecue::config
