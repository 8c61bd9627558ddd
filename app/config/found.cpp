#include "app/config/found.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

constexpr std::string_view found_table_prefix = "found/";
// Definitions are written in order, and a listing must not count as whole before its tables are stored.
constexpr std::string_view found_listing_prefix = "found_listing/";

// A folder's name may be any bytes, which JSON cannot hold.
std::string stored_bytes(std::string_view text) { return percent_encode(text, "/:@"); }

std::string found_json(const FoundTable& table) {
  boost::json::object object{{"source", stored_bytes(table.source)}, {"format", static_cast<int>(table.format)}};
  const auto add_text = [&](const char* key, const std::string& text) {
    if (!text.empty()) object[key] = stored_bytes(text);
  };
  add_text("name", table.name_in_catalog);
  add_text("id", table.id);
  add_text("location", table.location);
  add_text("refusal", table.refusal);
  if (table.is_view()) object["depends_on"] = boost::json::value_from(table.depends_on);
  if (table.is_catalog_managed) object["catalog_managed"] = true;
  if (!table.has_existed) object["never_seen"] = true;
  if (table.is_new) object["new"] = true;
  object["found_at"] = table.found_at.time_since_epoch().count();
  if (table.gone_at) object["gone_at"] = table.gone_at->time_since_epoch().count();
  return boost::json::serialize(object);
}

FoundTable parse_found(std::string_view json) {
  const boost::json::object object = boost::json::parse(json).as_object();
  const auto text = [&](const char* key) {
    return object.contains(key) ? percent_decoded(object.at(key).as_string()) : "";
  };
  FoundTable table{.source = text("source"),
                   .name_in_catalog = text("name"),
                   .id = text("id"),
                   .location = text("location"),
                   .format = static_cast<TableFormat>(object.at("format").as_int64()),
                   .refusal = text("refusal"),
                   .is_catalog_managed = object.contains("catalog_managed"),
                   .has_existed = !object.contains("never_seen"),
                   .is_new = object.contains("new"),
                   .found_at = WallTime(Duration(object.at("found_at").as_int64()))};
  if (object.contains("depends_on"))
    table.depends_on = boost::json::value_to<std::vector<std::string>>(object.at("depends_on"));
  if (object.contains("gone_at")) table.gone_at = WallTime(Duration(object.at("gone_at").as_int64()));
  return table;
}

}  // namespace

void add_found_definitions(const Found& found, TextMap& definitions) {
  for (const auto& [name, table] : found.tables)
    definitions[fmt::format("{}{}", found_table_prefix, name)] = found_json(*table);
  for (const std::string& id : found.listed) definitions[fmt::format("{}{}", found_listing_prefix, id)] = "true";
}

Found found_in(const TextMap& definitions) {
  Found found;
  for (const auto& [key, json] : definitions) {
    if (key.starts_with(found_listing_prefix)) found.listed.insert(key.substr(found_listing_prefix.size()));
    if (key.starts_with(found_table_prefix))
      found.tables[TableName{key.substr(found_table_prefix.size())}] =
          std::make_shared<const FoundTable>(parse_found(json));
  }
  return found;
}

}  // namespace tablecue::config
