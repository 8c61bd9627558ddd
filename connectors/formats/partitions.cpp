#include "connectors/formats/partitions.h"

#include <array>

#include <boost/algorithm/string/split.hpp>
#include <boost/endian/conversion.hpp>

#include "base/encoding.h"
#include "base/sha256.h"
#include "base/text.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_key_bytes = 4096;
constexpr std::size_t max_sums_bytes = std::size_t{16} << 20;
constexpr std::size_t bytes_of_a_sum = 112;  // Beside its key.

constexpr std::string_view unpartitioned_key = "/";
constexpr std::string_view oversized_key = "/!";

PartitionValues values_of_key(std::string_view key) {
  std::vector<std::string> fields;
  boost::split(fields, key.substr(1), [](char sign) { return sign == '&'; });
  fields.pop_back();
  PartitionValues values;
  for (const std::string_view field : fields) {
    const auto equals = field.find('=');
    auto& value = values[percent_decoded(field.substr(0, equals))];
    if (equals != std::string_view::npos) value = percent_decoded(field.substr(equals + 1));
  }
  return values;
}

void name_partition(const std::string& key, PartitionValues values, bool is_partitioned, Commit& commit) {
  if (key == oversized_key) {
    commit.partition_problem = fmt::format("a partition's values are over the limit of {} bytes", max_key_bytes);
  } else if (key != unpartitioned_key) {
    commit.partitions.push_back(std::move(values));
  } else if (is_partitioned) {
    commit.partition_problem =
        "some of its files were written while the table was not partitioned, so their rows may be of any partition";
  }
}

}  // namespace

std::string partition_key(const PartitionValues& values) {
  std::string key(unpartitioned_key);
  for (const auto& [column, value] : values) {
    key += percent_encode(column);
    if (value) key.append(1, '=').append(percent_encode(*value));
    key += '&';
  }
  return key.size() > max_key_bytes ? std::string(oversized_key) : key;
}

std::uint64_t hash_of_file(std::string_view path, std::string_view part) {
  return boost::endian::load_little_u64(sha256(fmt::format("{}\n{}", path, part)).data());
}

void PartitionSums::add(const std::string& key, std::uint64_t hash, bool changes_rows) {
  if (key <= after_ || (left_out_ && key >= *left_out_)) return;
  const auto [entry, is_new] = sums_.try_emplace(key);
  entry->second.digest += hash;
  entry->second.changes_rows = entry->second.changes_rows || changes_rows;
  if (is_new) bytes_ += bytes_of_a_sum + key.size();
  while (bytes_ > max_sums_bytes) {
    left_out_ = std::move(sums_.extract(std::prev(sums_.end())).key());
    bytes_ -= bytes_of_a_sum + left_out_->size();
  }
}

PartitionLedger PartitionLedger::from(const CursorFields& fields) {
  PartitionLedger ledger;
  ledger.state = static_cast<State>(to_number(fields["state"]).value_or(0));
  ledger.step_ = fields["step"];
  ledger.after_ = fields["step_after"];
  return ledger;
}

void PartitionLedger::add_to(TextMap& fields) const {
  fields.insert({{"state", std::to_string(static_cast<int>(state))}, {"step", step_}, {"step_after", after_}});
}

std::uint64_t PartitionLedger::digest_of(const std::string& key, const ReadRequest& request, const Reading& reading) {
  const auto newer = reading.partitions.find(key);
  return newer != reading.partitions.end() ? newer->second.digest : request.known->digest_of(key);
}

PartitionSums* PartitionLedger::open(const std::string& step) {
  if (!is_within(step)) {
    step_ = step;
    after_.clear();
    sums_.reset();
  }
  return sums_ ? nullptr : &sums_.emplace(after_);
}

bool PartitionLedger::give(const Source& source, const ReadRequest& request, Commit& commit, Reading& reading) {
  const bool is_state = source.use == Use::replace || source.use == Use::compare;
  std::string after = std::exchange(after_, {});  // So that a throw leaves the step.
  std::optional<PartitionSums> window = std::exchange(sums_, std::nullopt);
  commit.is_rest = !after.empty();
  KnownPartitions known;
  KnownPartitions changed;
  for (bool has_more_known = is_state;;) {
    throw_if_stopped(request.stop);
    if (known.empty() && has_more_known) has_more_known = !(known = request.known->partitions_after(after)).empty();
    auto& sums = window->sums_;
    if (sums.empty() && window->left_out_) {
      source.collect(window.emplace(after));
      continue;
    }
    if (sums.empty() && known.empty()) break;
    if (std::max(commit.partitions.size(), changed.size()) >= max_reading_partitions) {
      after_ = std::move(after);
      sums_ = std::move(window);
      break;
    }
    after = known.empty() || (!sums.empty() && sums.begin()->first < known.begin()->first) ? sums.begin()->first
                                                                                           : known.begin()->first;
    const auto found = sums.extract(after);
    const auto before = known.extract(after);
    const PartitionSums::Sum sum = found ? found.mapped() : PartitionSums::Sum{};
    // A rollback may bring back just the files that the commits before it took away.
    const bool differs = sum.digest != (before ? before.mapped().digest : 0) && (is_state || sum.changes_rows);
    if (source.use == Use::compare && !differs) continue;
    PartitionValues values = found ? source.rename(values_of_key(after)) : before.mapped().values;
    if (source.use == Use::add) {
      changed[after] = {digest_of(after, request, reading) + sum.digest, values};
    } else if (is_state && (differs || (before && before.mapped().values != values))) {
      changed[after] = {sum.digest, values};
    }
    if (differs && source.use != Use::replace) name_partition(after, std::move(values), source.is_partitioned, commit);
  }
  for (auto& [key, partition] : changed) reading.partitions[key] = std::move(partition);
  if (after_.empty()) step_.clear();
  return after_.empty();
}

std::optional<bool> PartitionLedger::try_to_give(const std::string& step, const Source& source,
                                                 const ReadRequest& request, Commit& commit, Reading& reading) try {
  commit.partition_problem.clear();
  commit.is_rest = is_within(step);
  if (PartitionSums* const sums = open(step)) source.collect(*sums);
  return give(source, request, commit, reading);
} catch (const ReadFault& fault) {
  if (fault.status() == Reading::Status::failing) throw;
  after_.clear();
  sums_.reset();
  commit.partition_problem = valid_utf8(fault.what());
  return std::nullopt;
}

void add_commit(Reading& reading, Commit commit) {
  if (commit.is_rest && commit.partitions.empty() && commit.partition_problem.empty()) return;
  reading.commits.push_back(std::move(commit));
}

}  // namespace tablecue
