#include "tests/connectors/feeds/outcome.h"

#include <fmt/format.h>

#include "rules/table/table.h"

namespace tablecue::testing {
namespace {

std::string phrase_of(const Notice& notice) {
  const Commit& commit = notice.commit;
  if (notice.is_hint) return notice.table.value + " hint";
  std::string phrase = commit.version ? fmt::format("{} v{}", notice.table, *commit.version)
                                      : fmt::format("{} {}", notice.table, name_of(commit.event));
  if (notice.log_file && notice.log_file->removed) phrase += " removed";
  if (!commit.data_change) phrase += " without data";
  for (const PartitionValues& partition : commit.partitions) {
    for (const auto& [column, value] : partition) phrase += fmt::format(" {}={}", column, value.value_or("(null)"));
  }
  return phrase;
}

}  // namespace

FeedResult send(std::string_view feed, std::string_view body, const HeaderList& headers) {
  return read_feed(feed, {.headers = headers, .body = body}, example_locations());
}

std::string outcome(std::string_view feed, std::string_view body, const HeaderList& headers) {
  return outcome(send(feed, body, headers));
}

std::string outcome(const FeedResult& result) {
  std::vector<std::string> phrases;
  phrases.reserve(result.notices.size() + result.ignored());
  for (const Notice& notice : result.notices) phrases.push_back(phrase_of(notice));
  phrases.insert(phrases.end(), result.unrelated.count, "unrelated");
  phrases.insert(phrases.end(), result.rejected.count, "rejected");
  return fmt::format("{}", fmt::join(phrases, ", "));
}

Notice only_notice(std::string_view feed, std::string_view body, const HeaderList& headers) {
  const FeedResult result = send(feed, body, headers);
  if (result.notices.size() != 1 || result.ignored() != 0) {
    throw std::runtime_error(fmt::format("{} gave: {}", body, outcome(feed, body, headers)));
  }
  return result.notices.front();
}

}  // namespace tablecue::testing
