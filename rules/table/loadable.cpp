#include "rules/table/loadable.h"

#include <algorithm>

#include "base/text.h"

namespace tablecue {
namespace {

bool is_same_commit(const Position& one, const Position& other) {
  return one.version == other.version && one.id == other.id;
}

void move_within_same_rows(Position& position, const Position& later) {
  position.version = later.version;
  position.id = later.id;
}

class Lineage {
 public:
  Lineage(const Loadable& loadable, bool has_snapshots) : loadable_(loadable), has_snapshots_(has_snapshots) {}

  bool can_end(const Position& to) const {
    if (!has_snapshots_) return to.version >= nearest_end().version;
    return snapshot_of(to.id).empty() || loadable_.ancestors.empty() || find(to) != loadable_.ancestors.end();
  }

  // A range of versions needs only those after its start.
  bool can_start(const Position& from, const Position& to) const {
    if (!has_snapshots_) return from.version.value + 1 >= loadable_.oldest.value;
    return snapshot_of(from.id).empty() || (find(from) != loadable_.ancestors.end() && find(from) >= find(to));
  }

  // Every commit after a range's end has its rows, or the range would end later.
  Position nearest_end() const {
    if (!has_snapshots_) return {.version = std::max(loadable_.oldest, loadable_.vacuumed)};
    return {.id = std::to_string(loadable_.ancestors.front())};
  }

 private:
  std::vector<std::int64_t>::const_iterator find(const Position& position) const {
    const auto snapshot = to_number(snapshot_of(position.id));
    return snapshot ? std::ranges::find(loadable_.ancestors, *snapshot) : loadable_.ancestors.end();
  }

  const Loadable& loadable_;
  bool has_snapshots_;
};

}  // namespace

Range loadable_range(Range range, const Loadable& loadable) {
  Position& from = range.from;
  Position& to = range.to;
  if (loadable.life != to.life || !to.has_data()) return range;
  const Lineage lineage(loadable, range.has_snapshots);
  const auto& same = loadable.same_rows;
  if (!lineage.can_end(to)) {
    const bool has_later = same && is_same_commit(same->change, to) && lineage.can_end(same->later);
    const Position end = has_later ? same->later : lineage.nearest_end();
    if (is_same_commit(from, to)) move_within_same_rows(from, end);
    move_within_same_rows(to, end);
  }
  if (from.has_data() && !lineage.can_start(from, to) && same && is_same_commit(same->change, from))
    move_within_same_rows(from, same->later);
  if (!lineage.can_start(from, to)) from = {.life = to.life};
  return range;
}

}  // namespace tablecue
