#include "connectors/formats/delta_source.h"

#include "base/text.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::string_view delta_log_folder = "_delta_log/";

// Shows each staged commit as the N.json that it will be published as, and no version that is not ratified.
class RatifiedLog final : public Store {
 public:
  RatifiedLog(std::unique_ptr<Store> files, const RatifiedCommits& ratified)
      : files_(std::move(files)), end_(ratified.latest < 0 ? ":" : fmt::format("{:020}~", ratified.latest)) {
    for (const auto& [version, file] : ratified.staged) staged_[fmt::format("{:020}.json", version)] = file;
  }

  Listing list(const ListQuery& query) override {
    const auto* const place = std::any_cast<Place>(&query.memory);
    ListQuery inner = query;
    inner.memory = place != nullptr ? place->memory : std::any();
    Listing listing = files_->list(inner);
    const std::string after = place != nullptr ? place->last : query.after;
    const std::string last = listing.next_page.empty() ? ":"
                             : listing.files.empty()   ? after
                                                       : listing.files.back().name;
    // A published file has the same content, and is the one that lasts.
    std::vector<StoredFile> staged;
    for (auto at = staged_.upper_bound(after); at != staged_.end() && at->first <= last; ++at) {
      if (std::ranges::binary_search(listing.files, at->first, {}, &StoredFile::name)) continue;
      staged.emplace_back(at->second).name = at->first;
    }
    std::erase_if(listing.files, [&](const StoredFile& file) { return file.name > end_ && file.name < ":"; });
    std::ranges::move(staged, std::back_inserter(listing.files));
    std::ranges::sort(listing.files, {}, &StoredFile::name);
    listing.memory = Place{std::move(listing.memory), last};
    return listing;
  }

  std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) override {
    const std::string name = path.substr(delta_log_folder.size());
    std::optional<std::string> bytes;
    if (staged_.contains(name))
      bytes = files_->get(fmt::format("{}_staged_commits/{}", delta_log_folder, staged_.at(name).name), offset, length);
    return bytes ? bytes : files_->get(path, offset, length);
  }

  bool shows_partial_files() const override { return files_->shows_partial_files(); }

 private:
  struct Place {
    std::any memory{};
    std::string last{};
  };

  std::unique_ptr<Store> files_;
  std::string end_;  // Sorts after every file of the latest version.
  std::map<std::string, StoredFile> staged_;
};

FoundTable delta_entry(const TableSpec& spec, Catalog& catalog) {
  // Listings tell when a discovered table goes, which spares the catalog a request at each poll.
  const bool is_listed = spec.is_discovered && spec.found && !spec.found->gone_at;
  FoundTable table = is_listed ? *spec.found : catalog.describe(spec.catalog_name);
  if (table.is_view() && spec.found && spec.found->is_view())
    throw ReadFault::failing("it is a view whose new definition does not fit its jobs. `tablecue check` says why");
  if (table.is_view() || !table.refusal.empty() || table.format != TableFormat::delta)
    throw ReadFault::failing("the catalog says that it is no Delta table that can be read, which is being looked into");
  return table;
}

}  // namespace

DeltaSource::DeltaSource(const ReadRequest& request, bool is_catalog_managed) {
  const TableSpec& spec = *request.table;
  if (!spec.catalog) {
    table_.location = spec.location;
    store_ = open_store(spec.stores.get(), spec.location, request);
    return;
  }
  catalog_ = open_catalog(*spec.catalog, request, patience_of_reading);
  can_ratify_ = spec.catalog->kind == CatalogSpec::Kind::unity;
  table_ = delta_entry(spec, *catalog_);
  table_.is_catalog_managed = table_.is_catalog_managed || is_catalog_managed;
  store_ = catalog_->open_files(table_, table_.location, spec.stores.get());
  if (shows_ratified()) store_ = std::make_unique<RatifiedLog>(std::move(store_), catalog_->ratified_commits(table_));
}

}  // namespace tablecue
