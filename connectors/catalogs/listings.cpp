#include "connectors/catalogs/listings.h"

#include "base/refusal.h"
#include "base/text.h"
#include "connectors/catalogs/catalog.h"
#include "connectors/stores/fault.h"
#include "rules/definition/discovery.h"

namespace tablecue {
namespace {

constexpr std::size_t max_listed_tables = 1'000'000;

class Lister {
 public:
  Lister(const DiscoverySpec& pattern, const Found& known, const Caller& caller)
      : pattern_(pattern), known_(known), caller_(caller) {}

  TableListing list(const Stores* stores) && {
    if (pattern_.catalog) {
      list_catalog();
    } else {
      store_ = open_store(stores, pattern_.under, caller_);
      walk("", {});
    }
    return std::move(listing_);
  }

 private:
  // Null if the pattern does not cover it.
  std::optional<TableName> covered_name(const std::string& written) try {
    const TableName name = parse_table_name(written);
    const bool is_covered = matches_any(pattern_.tables, name) && !matches_any(pattern_.exclude, name);
    return is_covered ? std::optional(name) : std::nullopt;
  } catch (const Refusal& refusal) {
    listing_.left_out.push_back(fmt::format("{} is not watched: its name {}.", quote(written), refusal.what()));
    return std::nullopt;
  }

  void add(const TableName& name, FoundTable table) {
    if (listing_.tables.size() == max_listed_tables)
      throw ReadFault::unsupported(fmt::format("the pattern covers over {} tables", max_listed_tables));
    const auto [first, is_new] = listing_.tables.try_emplace(name, table);
    const auto place = [&](const FoundTable& it) { return pattern_.catalog ? it.name_in_catalog : it.location; };
    if (is_new || place(first->second) == place(table)) return;
    // Whatever the order of the listing, a name stays with the table that has it.
    if (known_.tables.contains(name) && place(*known_.tables.at(name)) == place(table)) std::swap(first->second, table);
    listing_.left_out.push_back(fmt::format("{} is not watched, since {} has the same name, {}.", quote(place(table)),
                                            quote(place(first->second)), quote(name.value)));
  }

  void list_catalog() {
    // By what stands before the catalog's own name for a table.
    std::map<std::string, std::vector<std::string>> globs;
    for (const std::string& glob : pattern_.tables) {
      const std::string own = default_name_in_catalog(*pattern_.catalog, glob);
      globs[glob.substr(0, glob.size() - own.size())].push_back(own);
    }
    const auto catalog = open_catalog(*pattern_.catalog, caller_, patience_of_discovery);
    for (const auto& group : globs) {
      catalog->list(group.second, [&](FoundTable table) {
        if (const auto name = covered_name(group.first + table.name_in_catalog)) add(*name, std::move(table));
      });
    }
  }

  // A local folder may go while it is listed. That the top one is missing is a fault, since a disk may not be mounted.
  Listing list_folder(const ListQuery& query) try { return store_->list(query); } catch (const ReadFault& fault) {
    if (fault.status() != Reading::Status::missing || query.folder.empty() || !pattern_.under.starts_with('/')) throw;
    return {};
  }

  void walk(const std::string& path, const std::vector<std::string>& folders) {
    if (folders.size() + 1 == pattern_.name_parts.size()) return take_folder(path, folders);
    std::set<std::string> subfolders;
    ListQuery query{.folder = path};
    for (bool more = true; more;) {
      const Listing page = list_folder(query);
      subfolders.insert(page.folders.begin(), page.folders.end());
      more = turn_page(query, page);
    }
    for (const std::string& name : subfolders) {
      if (name.empty() || name.starts_with('_') || name.starts_with('.') || name == "lost+found") continue;
      std::vector<std::string> below = folders;
      below.push_back(name);
      const bool is_last = below.size() + 1 == pattern_.name_parts.size();
      if (is_last || may_match_below(pattern_.tables, name_of_folders(pattern_, below))) walk(path + name + '/', below);
    }
  }

  void take_folder(const std::string& path, const std::vector<std::string>& folders) {
    const auto name = covered_name(name_of_folders(pattern_, folders));
    if (!name) return;
    const std::string location = fmt::format("{}/{}", pattern_.under, fmt::join(folders, "/"));
    std::optional<TableFormat> format = pattern_.format == TableFormat::files ? pattern_.format : std::nullopt;
    if (const auto known = known_.tables.find(*name); !format && known != known_.tables.end()) {
      const FoundTable& table = *known->second;
      if (table.location == location && !table.gone_at && pattern_.format.value_or(table.format) == table.format)
        format = table.format;
    }
    if (!format) format = format_of(path);
    if (format) add(*name, {.location = location, .format = *format});
  }

  std::optional<TableFormat> format_of(const std::string& path) {
    const auto has_file = [&](ListQuery query, std::string_view ending) {
      for (bool more = true; more;) {
        const Listing page = list_folder(query);
        if (std::ranges::any_of(page.files,
                                [&](const StoredFile& file) { return file.name.find(ending) != std::string::npos; }))
          return true;
        more = turn_page(query, page);
      }
      return false;
    };
    using enum TableFormat;
    if (pattern_.format != iceberg && has_file({.folder = path + "_delta_log/"}, "0000")) return delta;
    if (pattern_.format != delta && has_file({.folder = path + "metadata/"}, ".metadata.json")) return iceberg;
    return std::nullopt;
  }

  const DiscoverySpec& pattern_;
  const Found& known_;
  const Caller& caller_;
  std::unique_ptr<Store> store_;
  TableListing listing_;
};

}  // namespace

TableListing list_tables(const DiscoverySpec& pattern, const Stores* stores, const Found& known, const Caller& caller) {
  return Lister(pattern, known, caller).list(stores);
}

std::optional<FoundTable> look_up_table(const NamedTable& table, const Caller& caller) try {
  return open_catalog(*table.catalog, caller, patience_of_discovery)->describe(table.name_in_catalog);
} catch (const ReadFault& fault) {
  if (fault.status() != Reading::Status::missing) throw;
  return std::nullopt;
}

}  // namespace tablecue
