#include "connectors/formats/read.h"

#include "base/text.h"
#include "connectors/client/http_client.h"
#include "connectors/formats/formats.h"
#include "connectors/formats/partitions.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr auto max_reading_time = std::chrono::seconds(10);
constexpr std::size_t max_gap_bytes = 500;

}  // namespace

bool ReadingBudget::is_spent(const Reading& reading) const {
  if (reading.commits.empty()) return false;
  std::size_t items = reading.partitions.size() + reading.file_ids.size();
  for (const Commit& commit : reading.commits) items += commit.partitions.size();
  return reading.commits.size() >= max_commits_ || items >= max_reading_partitions ||
         std::chrono::steady_clock::now() - began_ > max_reading_time;
}

void note_gap(Reading& reading, std::string_view sentence) {
  if (reading.gap.size() < max_gap_bytes) reading.gap.append(reading.gap.empty() ? "" : " ").append(sentence);
}

Reading read_table(const ReadRequest& request) {
  Reading reading{.cursor = request.cursor};
  try {
    // In the order of TableSpec::Format.
    constexpr std::array readers{read_delta, read_iceberg, read_files, read_probe};
    readers.at(static_cast<std::size_t>(request.table->format))(request, reading);
  } catch (const ReadFault& fault) {
    reading.status = fault.status();
    reading.cause = valid_utf8(fault.what());
  } catch (const std::exception& error) {  // Such as a lack of memory.
    reading.status = Reading::Status::failing;
    reading.cause = valid_utf8(error.what());
  }
  return reading;
}

std::string origin_of_table(const TableSpec& table) {
  if (table.probe) return "probes";
  const std::string& location = table.known_location();
  if (table.catalog && (table.has_snapshots() || location.empty())) return origin_of(table.catalog->url);
  const StoreSpec* const store = store_for(table.stores.get(), location);
  // A top folder stands for its disk: asking which one is mounted there could itself hang.
  return store != nullptr && !store->endpoint.empty() ? origin_of(store->endpoint) : std::string(bucket_of(location));
}

}  // namespace tablecue
