#pragma once

// What the name of a file in a `format: files` table means. Events and listings share it, so that both give one file
// the same id.

#include <optional>
#include <string_view>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

// `path` is relative to the table's location. `tag` tells one writing of the file from another: its ETag, without
// quotes, or a generation.
std::string id_of_file(std::string_view path, std::string_view tag);

// The commit for one writing of a file; null for a file that is skipped, or that is not the table's marker.
std::optional<Commit> commit_of_file(const TableSpec& table, std::string_view path, std::string_view tag,
                                     std::optional<std::uint64_t> size = std::nullopt);

}  // namespace tablecue
