#include "rules/definition/discovery.h"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>
#include <fnmatch.h>

#include "base/text.h"
#include "rules/run/keys.h"

namespace tablecue {

bool matches_any(std::span<const std::string> globs, const TableName& name) {
  return std::ranges::any_of(
      globs, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.value.c_str(), FNM_NOESCAPE) == 0; });
}

bool may_match_below(std::span<const std::string> globs, std::string_view start) {
  const std::string lower = ascii_lower(start);
  return std::ranges::any_of(globs, [&](std::string_view glob) {
    const std::string_view literal = glob.substr(0, glob.find_first_of("*?["));
    return literal.starts_with(lower) || (literal != glob && lower.starts_with(literal));
  });
}

const std::string& source_of(const DiscoverySpec& pattern) {
  return pattern.catalog ? pattern.catalog->name : pattern.under;
}

std::string pattern_id(const DiscoverySpec& pattern) {
  const auto joined = [](std::vector<std::string> texts, bool has_order = false) {
    if (!has_order) std::ranges::sort(texts);
    return fmt::to_string(fmt::join(texts, "\n"));
  };
  return digest_of({source_of(pattern), joined(pattern.name_parts, true), joined(pattern.tables),
                    joined(pattern.exclude), pattern.format ? std::to_string(static_cast<int>(*pattern.format)) : ""});
}

const DiscoverySpec* pattern_for(std::span<const DiscoverySpec> patterns, const TableName& name) {
  const auto found = std::ranges::find_if(patterns, [&](const DiscoverySpec& pattern) {
    return matches_any(pattern.tables, name) && !matches_any(pattern.exclude, name) &&
           (pattern.catalog || folders_of_name(pattern, name.value));
  });
  return found == patterns.end() ? nullptr : &*found;
}

std::string name_of_folders(const DiscoverySpec& pattern, std::span<const std::string> folders) {
  std::string name = pattern.name_parts.front();
  for (std::size_t level = 0; level < folders.size(); ++level) name += folders[level] + pattern.name_parts[level + 1];
  return name;
}

std::optional<std::string> folders_of_name(const DiscoverySpec& pattern, std::string_view name) {
  const std::vector<std::string>& parts = pattern.name_parts;
  const std::string lower = ascii_lower(name);
  if (!lower.starts_with(parts.front()) || !lower.ends_with(parts.back()) || lower.find('/') != std::string::npos)
    return std::nullopt;
  std::string folders;
  for (std::size_t part = 1, start = parts.front().size(); part < parts.size(); ++part) {
    const std::size_t end =
        part + 1 == parts.size() ? lower.size() - parts.back().size() : lower.find(parts[part], start + 1);
    if (end == std::string::npos || end <= start || name[start] == '.' || name[start] == '_') return std::nullopt;
    folders.append(part > 1 ? "/" : "").append(name.substr(start, end - start));
    start = end + parts[part].size();
  }
  return folders;
}

std::string default_name_in_catalog(const CatalogSpec& catalog, std::string_view written) {
  std::string name(trimmed(written));
  std::erase(name, '`');
  const bool drops_first = catalog.kind != CatalogSpec::Kind::unity && std::ranges::count(name, '.') >= 2;
  return drops_first ? name.substr(name.find('.') + 1) : name;
}

std::string describe_refusal(const FoundTable& table) {
  return fmt::format("It is not read, since {}. Only the commits that are sent to tablecue count.", table.refusal);
}

void take_look_up(Found& found, const Searches& searches, const NamedTable& table, std::optional<FoundTable> answer,
                  WallTime now) {
  Shared<FoundTable>& known = found.tables[table.name];
  FoundTable next = answer ? *answer : known ? *known : FoundTable{};
  next.source = table.catalog->name;
  if (answer) {
    const DiscoverySpec* const pattern = pattern_for(searches.patterns, table.name);
    const bool was_unlisted =
        pattern != nullptr && pattern->catalog == table.catalog && found.listed.contains(pattern_id(*pattern));
    next.has_existed = true;
    next.is_new = known ? known->is_new || !known->has_existed : was_unlisted;
  }
  next.found_at = known ? known->found_at : now;
  next.name_in_catalog = table.name_in_catalog;
  if (!answer || answer->gone_at) next.gone_at = known && known->gone_at ? known->gone_at : now;
  if (!known || *known != next) known = std::make_shared<const FoundTable>(std::move(next));
}

void take_listing(Found& found, const Searches& searches, const DiscoverySpec& pattern,
                  std::map<TableName, FoundTable> listed, WallTime now, Duration retention) {
  std::unordered_set<TableName> named;
  for (const NamedTable& table : searches.named) named.insert(table.name);
  const auto is_own = [&](const TableName& name) {
    return !named.contains(name) && pattern_for(searches.patterns, name) == &pattern;
  };
  for (auto at = found.tables.begin(); at != found.tables.end();) {
    auto& [name, known] = *at;
    const bool is_gone = !listed.contains(name) && !known->is_view() && is_own(name);
    if (is_gone && !known->gone_at) {
      FoundTable gone = *known;
      gone.gone_at = now;
      known = std::make_shared<const FoundTable>(std::move(gone));
    }
    at = is_gone && now - *known->gone_at >= retention ? found.tables.erase(at) : std::next(at);
  }
  const bool is_first = found.listed.insert(pattern_id(pattern)).second;
  for (auto& [name, table] : listed) {
    if (!is_own(name) && (found.tables.contains(name) || pattern_for(searches.patterns, name) != &pattern)) continue;
    Shared<FoundTable>& known = found.tables[name];
    table.source = source_of(pattern);
    table.has_existed = true;
    table.found_at = known ? known->found_at : now;
    table.is_new = known ? known->is_new || !known->has_existed : !is_first;
    if (!known || *known != table) known = std::make_shared<const FoundTable>(std::move(table));
  }
}

}  // namespace tablecue
