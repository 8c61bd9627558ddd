#include "connectors/targets/shim_protocol.h"

#include <charconv>

#include "connectors/targets/posix.h"

namespace tablecue {
namespace {

// A record is its heading, a line "LENGTH BYTES" for each field, and a line with the checksum of all that.
constexpr std::string_view order_heading = "tablecue order 1\n";
constexpr std::string_view claim_heading = "tablecue claim 1\n";
constexpr std::string_view exit_heading = "tablecue exit 1\n";

using Fields = std::vector<std::string>;
using std::to_string;

// 64-bit FNV-1a, since the shim links no library.
std::string checksum_line(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return "checksum " + to_string(hash) + "\n";
}

template <class Number = std::int64_t>
Number number(std::string_view text) {
  Number value{};
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

std::string seal(std::string_view heading, const Fields& fields) {
  std::string bytes(heading);
  for (const auto& field : fields) bytes.append(to_string(field.size())).append(" ").append(field).append("\n");
  return bytes + checksum_line(bytes);
}

// Empty unless the record is whole.
Fields unseal(std::string_view heading, std::string_view bytes) {
  const auto end = bytes.rfind("checksum ");
  if (!bytes.starts_with(heading) || end == bytes.npos) return {};
  if (bytes.substr(end) != checksum_line(bytes.substr(0, end))) return {};
  Fields fields;
  for (auto rest = bytes.substr(heading.size(), end - heading.size()); !rest.empty();) {
    const auto length = number<std::size_t>(rest);
    rest.remove_prefix(rest.find(' ') + 1);
    if (length >= rest.size()) return {};
    fields.emplace_back(rest.substr(0, length));
    rest.remove_prefix(length + 1);
  }
  return fields;
}

}  // namespace

void make_attempt_folders(const std::string& data_dir) {
  for (const std::string& folder : {AttemptPaths{data_dir}.folder(), AttemptPaths{data_dir}.log_folder()}) {
    if (make_folder(folder)) sync_folder(data_dir);  // A synced claim is only as durable as the way to it.
  }
}

std::string encode(const ShimOrder& order) {
  Fields fields{order.paths.data_dir,
                order.paths.name,
                order.working_dir,
                to_string(order.timeout.count()),
                to_string(order.max_log_bytes),
                to_string(order.arguments.size())};
  fields.insert(fields.end(), order.arguments.begin(), order.arguments.end());
  fields.insert(fields.end(), order.environment.begin(), order.environment.end());
  return seal(order_heading, fields);
}

std::optional<ShimOrder> decode_order(std::string_view bytes) {
  constexpr std::ptrdiff_t fixed_fields = 6;
  const Fields fields = unseal(order_heading, bytes);
  if (std::ssize(fields) < fixed_fields) return std::nullopt;
  const auto argument_count = number(fields[5]);
  if (argument_count < 1 || argument_count > std::ssize(fields) - fixed_fields) return std::nullopt;
  const auto arguments = fields.begin() + fixed_fields;
  return ShimOrder{.paths = {fields[0], fields[1]},
                   .working_dir = fields[2],
                   .timeout = std::chrono::microseconds(number(fields[3])),
                   .max_log_bytes = number<std::size_t>(fields[4]),
                   .arguments = Fields(arguments, arguments + argument_count),
                   .environment = Fields(arguments + argument_count, fields.end())};
}

std::string encode(const Claim& claim) {
  return seal(claim_heading, {claim.boot_id, to_string(claim.shim.pid), to_string(claim.shim.start_ticks),
                              to_string(claim.command.pid), to_string(claim.command.start_ticks)});
}

std::optional<Claim> decode_claim(std::string_view bytes) {
  const Fields fields = unseal(claim_heading, bytes);
  if (fields.size() != 5) return std::nullopt;
  Claim claim{fields[0], {number<pid_t>(fields[1]), number(fields[2])}, {number<pid_t>(fields[3]), number(fields[4])}};
  // To kill(), the groups 0 and 1 mean "mine" and "everyone".
  if (claim.shim.pid <= 1 || claim.command.pid <= 1) return std::nullopt;
  return claim;
}

std::string encode(const ExitRecord& record) {
  return seal(exit_heading,
              {to_string(static_cast<int>(record.verdict)), record.exit_code ? to_string(*record.exit_code) : "",
               to_string(record.ended_at.time_since_epoch().count()), record.message});
}

std::optional<ExitRecord> decode_exit_record(std::string_view bytes) {
  const Fields fields = unseal(exit_heading, bytes);
  if (fields.size() != 4) return std::nullopt;
  const auto verdict = number<unsigned>(fields[0]);
  if (verdict > static_cast<unsigned>(ExitRecord::Verdict::cancelled)) return std::nullopt;
  ExitRecord record{.verdict = static_cast<ExitRecord::Verdict>(verdict), .message = fields[3]};
  if (!fields[1].empty()) record.exit_code = number(fields[1]);
  record.ended_at += std::chrono::microseconds(number(fields[2]));
  return record;
}

}  // namespace tablecue
