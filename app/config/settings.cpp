#include "app/config/settings.h"

#include <array>
#include <cmath>

#include <arpa/inet.h>

#include "base/text.h"

namespace tablecue::config {
namespace {

constexpr std::int64_t max_limit = 1'000'000;
constexpr double max_mebibytes = 1 << 30;
constexpr double max_retention_days = 36'500;

std::size_t as_bytes(const Value& value, double min_mebibytes) {
  return static_cast<std::size_t>(std::llround(as_number(value, min_mebibytes, max_mebibytes, "MiB") * (1 << 20)));
}

// The host in its one numeric spelling, if it is an address.
std::optional<std::string> numeric_host(const std::string& host) {
  if (host == "localhost") return "127.0.0.1";
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  const int family = is_v6 ? AF_INET6 : AF_INET;
  in6_addr address{};  // Has room for either kind.
  if (inet_pton(family, (is_v6 ? host.substr(1, host.size() - 2) : host).c_str(), &address) != 1) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> spelling{};
  return inet_ntop(family, &address, spelling.data(), spelling.size());
}

// Left as it is written: a default that is overridden is never filled in.
Node default_of(Reader& reader, const Entry& variable) {
  Node default_value;
  reader.read_entries(reader.value_of(variable.value, "the variable"), "a key", [&](const Entry& entry) {
    if (entry.key.text == "default") {
      default_value = entry.value;
    } else if (entry.key.text == "lookup") {
      throw Mistake(entry.key.node.place, "lookup is not supported by this version");
    } else if (entry.key.text != "description" && entry.key.text != "type") {
      throw Mistake(entry.key.node.place,
                    fmt::format("unknown key {} in the variable {}. It takes default, description, type",
                                entry.key.shown(), variable.key.shown()));
    }
  });
  return default_value;
}

}  // namespace

ListenAddress as_listen_address(const Value& value) {
  constexpr std::string_view form =
      "Write HOST:PORT, such as 127.0.0.1:8470 or \"[::1]:8470\", with a port up to 65535";
  const std::string_view text = trimmed(value.text);
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) value.refuse_as(form);
  const auto port = to_number<std::uint16_t>(text.substr(colon + 1));
  if (!port) value.refuse_as(form);
  const auto host = numeric_host(ascii_lower(trimmed(as_text(value)).substr(0, colon)));
  if (!host) value.refuse_as("Write localhost or a numeric address, such as 127.0.0.1, [::1], or 0.0.0.0 for all");
  return {*host, *port};
}

Duration as_retention(const Value& value) {
  const double days = as_number(value, 0, max_retention_days, "days");
  if (days == 0) value.refuse_as("It must be above 0, or repeated commits would not be recognised");
  return to_duration(days * 86'400);
}

JournalSpec read_journal(Reader& reader, const Value& map) {
  constexpr double min_lease_seconds = 1;
  constexpr double max_lease_seconds = 3600;
  JournalSpec journal;
  const auto read_address = [&](Value value) {
    value.written = "...";  // It may hold a password.
    journal.postgres = trimmed(as_text(value));
    // To take that for the embedded journal would make two schedulers of two nodes.
    if (journal.postgres.empty()) value.refuse("is empty. For the embedded journal, leave out journal");
  };
  const auto read_lease = [&](const Value& value) {
    journal.lease = to_duration(as_number(value, min_lease_seconds, max_lease_seconds, "seconds"));
  };
  reader.read_keys(map, {{"postgres", read_address, Key::Presence::required}, {"lease_seconds", read_lease}});
  return journal;
}

Limits read_limits(Reader& reader, const Value& map) {
  constexpr double least = 0.001;  // Of MiB or seconds, where 0 would stop all work.
  Limits limits;
  reader.read_keys(
      map,
      {{"max_connections", [&](const Value& value) { limits.max_connections = as_integer(value, 1, max_limit); }},
       {"max_in_flight_mb", [&](const Value& value) { limits.max_bytes_in_flight = as_bytes(value, least); }},
       {"max_waiting_partitions",
        [&](const Value& value) { limits.max_waiting_partitions = as_integer(value, 1, 10 * max_limit); }},
       {"max_running_commands",
        [&](const Value& value) { limits.max_running_commands = as_integer(value, 1, max_limit); }},
       {"max_log_mb", [&](const Value& value) { limits.max_log_bytes = as_bytes(value, least); }},
       {"min_free_disk_mb", [&](const Value& value) { limits.min_free_disk_bytes = as_bytes(value, 0); }},
       {"request_timeout_seconds", [&](const Value& value) { limits.request_timeout = as_seconds(value, least); }},
       {"max_read_failure_seconds", [&](const Value& value) { limits.max_read_failure = as_seconds(value, least); }},
       {"idle_timeout_seconds", [&](const Value& value) { limits.idle_timeout = as_seconds(value, least); }}});
  return limits;
}

void read_variables(Reader& reader, const Value& map) {
  reader.read_entries(map, "the variable", [&](const Entry& entry) {
    const bool is_described = entry.value.kind == Node::Kind::map;
    reader.variables().declare(entry.key, is_described ? default_of(reader, entry) : entry.value);
  });
}

}  // namespace tablecue::config
