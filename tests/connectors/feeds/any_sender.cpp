#include "tests/connectors/feeds/any_sender.h"

#include "base/check.h"
#include "base/refusal.h"
#include "base/text.h"
#include "connectors/feeds/registry.h"

namespace tablecue::testing {
namespace {

HeaderList take_headers(std::string_view& bytes) {
  constexpr std::string_view divider = "\n--\n";
  const std::size_t end = bytes.find(divider);
  HeaderList headers;
  if (end == std::string_view::npos) return headers;
  for (std::string_view lines = bytes.substr(0, end + 1); !lines.empty(); lines.remove_prefix(lines.find('\n') + 1)) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) headers.emplace_back(line.substr(0, colon), trimmed(line.substr(colon + 1)));
  }
  bytes.remove_prefix(end + divider.size());
  return headers;
}

void check_notice(const Notice& notice) {
  const Commit& commit = notice.commit;
  TC_CHECK(!notice.table.value.empty());
  TC_CHECK(notice.is_hint || commit.version || !commit.id.empty() || commit.event == Event::access_lost ||
           commit.event == Event::access_restored);
  TC_CHECK(commit.event != Event::reset);
  TC_CHECK(!commit.version || commit.version->value >= 0);
  TC_CHECK(!notice.log_file || commit.version);
  for (const std::string& text : {notice.table.value, commit.id, commit.operation, commit.table_id}) {
    TC_CHECK(text.size() <= max_name_bytes && valid_utf8(text) == text);
  }
}

}  // namespace

const Locations& example_locations() {
  using enum TableSpec::Format;
  static const std::vector<TableSpec> tables{
      {.name = {"orders"}, .location = "s3://lake/sales/orders", .aliases = {"Sales.Orders"}},
      {.name = {"inner"}, .location = "s3://lake/sales/orders/inner"},
      {.name = {"root"}, .location = "s3://lake"},
      {.name = {"spaced"}, .location = "s3://lake/a b"},
      {.name = {"plus"}, .location = "s3://lake/c+d"},
      {.name = {"clicks"}, .location = "s3://lake/landing/clicks", .format = files},
      {.name = {"landing"}, .location = "s3://other/landing", .format = files},
      {.name = {"marked"}, .location = "s3://other/landing/marked", .format = files, .marker = "_SUCCESS"},
      {.name = {"listed"}, .location = "s3://other/listed", .format = files, .readable = true},
      {.name = {"customers"},
       .location = "s3://lake/warehouse/sales/customers",
       .format = iceberg,
       .readable = true,
       .catalog_name = "Sales.Customers"},
      {.name = {"gcs.orders"}, .location = "gs://lake/orders"},
      {.name = {"gcs.clicks"}, .location = "gs://lake/clicks", .format = files},
      {.name = {"azure.orders"}, .location = "abfss://lake@acct/sales/orders"},
      {.name = {"azure.clicks"}, .location = "abfss://lake@acct/clicks", .format = files},
      {.name = {"local"}, .location = "/data/local"},
      {.name = {"eu.web.visits"}, .format = iceberg, .aliases = {"w2/web.visits"}},
      {.name = {"web.visits"}, .format = iceberg},
      {.name = {"shop"}, .aliases = {"postgres://db:5432/shop.public.sales", "arn:aws:glue:eu-west-1:1:table/a/b"}}};
  static const std::vector<FeedSpec> feeds{
      {.name = "loader",
       .items = "/loads",
       .fields = {{"table", "/target/a~1b"}, {"version", "/batch"}, {"timestamp", "/at"}, {"partitions.day", "/day"}},
       .constants = {{"operation", "LOAD"}},
       .only_when = {{"/ok", "true"}}}};
  static const Locations locations(tables, feeds);
  return locations;
}

FeedResult run_any_sender(std::string_view bytes) {
  if (bytes.empty()) return {};
  const std::vector<std::string_view> names = feed_names(example_locations());
  const std::string_view name = names[static_cast<unsigned char>(bytes.front()) % names.size()];
  bytes.remove_prefix(1);
  const HeaderList headers = take_headers(bytes);
  try {
    FeedResult result = read_feed(name, {.headers = headers, .body = bytes}, example_locations());
    for (const Notice& notice : result.notices) check_notice(notice);
    return result;
  } catch (const Refusal& refusal) {
    TC_CHECK(refusal.kind() == Refusal::Kind::too_large);
    return {};
  }
}

}  // namespace tablecue::testing
