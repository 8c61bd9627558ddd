#include "storage/postgres/connection.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <vector>

#include <boost/algorithm/string/split.hpp>
#include <boost/endian/conversion.hpp>
#include <fmt/format.h>
#include <poll.h>

#include "base/text.h"
#include "storage/replica/shared_log.h"

namespace tablecue::postgres {
namespace {

constexpr int binary = 1;

// libpq's messages run over several lines.
std::string one_line(std::string_view message) {
  std::string line;
  for (const char sign : trimmed(message)) {
    const bool is_space = sign == ' ' || sign == '\n' || sign == '\t';
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : sign;
  }
  return valid_utf8(line);
}

std::string_view field_of(const PGresult* result, int field) {
  const char* const value = PQresultErrorField(result, field);
  return value != nullptr ? value : "";
}

// With a bare @ or / in it, libpq takes a part of the password for the host or the port, and names that in its errors.
bool has_bare_sign_in_password(std::string_view address) {
  if (!address.starts_with("postgresql://") && !address.starts_with("postgres://")) return false;
  address.remove_prefix(address.find("//") + 2);
  const std::size_t first = address.find_first_of("@/");
  if (first == std::string_view::npos) return false;
  const std::string_view rest = address.substr(first + 1);
  return rest.find('@') < rest.find('?');
}

// Where in its list this process last found the primary. A dead host before that would cost each new connection its
// timeout, and so could outlast every lease.
std::atomic<std::size_t> place_of_primary;

// The lists of hosts, their numeric addresses and their ports, each from the place of the primary on.
struct Hosts {
  explicit Hosts(const std::string& address) {
    const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
        PQconninfoParse(address.c_str(), nullptr), PQconninfoFree);
    // libpq's own message would repeat a password.
    if (!options || has_bare_sign_in_password(address)) {
      throw LogError(
          "journal.postgres is not a connection string. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
          "signs such as @ / % in the password percent-encoded, or host=HOST user=USER password=PASSWORD "
          "dbname=DATABASE",
          true);
    }
    for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
      if (option->val != nullptr)
        boost::split(lists[option->keyword], std::string(option->val), [](char sign) { return sign == ','; });
    }
  }

  std::string from_primary(const std::string& key) {
    std::vector<std::string> list = lists[key];
    if (list.size() == lists["host"].size() && first < list.size())
      std::ranges::rotate(list, list.begin() + static_cast<std::ptrdiff_t>(first));
    return fmt::to_string(fmt::join(list, ","));
  }

  void note_primary(PGconn* connection) {
    const auto& ports = lists["port"];
    for (std::size_t place = 0; place < lists["host"].size(); ++place) {
      const bool is_port =
          ports.size() != lists["host"].size() || ports[place].empty() || ports[place] == PQport(connection);
      if (is_port && lists["host"][place] == PQhost(connection)) place_of_primary = place;
    }
  }

  std::size_t first{place_of_primary};
  std::map<std::string, std::vector<std::string>> lists;
};

// Only a verbose message has the code of a refused connection, and only a second try can be verbose.
bool is_refused_for_good(PGconn* connection) {
  if (PQconnectionNeedsPassword(connection) != 0) return true;
  if (std::string_view(PQerrorMessage(connection)).find("FATAL") == std::string_view::npos) return false;
  PQsetErrorVerbosity(connection, PQERRORS_SQLSTATE);
  PQreset(connection);
  const std::string_view message = PQerrorMessage(connection);
  return std::ranges::any_of(std::array{"28P01", "28000", "3D000", "42501"},
                             [&](const char* code) { return message.find(code) != std::string_view::npos; });
}

LogError error_in(const PGresult* result) {
  const std::string_view code = field_of(result, PG_DIAG_SQLSTATE);
  const std::string message = "PostgreSQL says: " + one_line(code.empty() ? PQresultErrorMessage(result)
                                                                          : field_of(result, PG_DIAG_MESSAGE_PRIMARY));
  if (code != "42501" && code != "3F000") return LogError(message);
  return LogError(message + ". The user needs CREATE on a schema in its search_path, and to own the tablecue_ tables",
                  true);
}

// A commit whose wait for the standby is cancelled reports success, with a warning.
void note_warning(void* unsure, const PGresult* notice) {
  if (field_of(notice, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN")
    *static_cast<std::string*>(unsure) = one_line(field_of(notice, PG_DIAG_MESSAGE_PRIMARY));
}

}  // namespace

std::string_view Rows::bytes(int row, int column) const {
  return {PQgetvalue(get(), row, column), static_cast<std::size_t>(PQgetlength(get(), row, column))};
}

std::uint64_t Rows::number(int row, int column) const {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes(row, column)) number = number << 8 | byte;
  return number;
}

Parameter::Parameter(std::uint64_t number) : number_bytes(sizeof number, '\0') {
  boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(number_bytes.data()), number);
}

Connection::Connection(const std::string& address, Duration patience)
    : connection_(nullptr, PQfinish), patience_(patience) {
  Hosts hosts(address);
  const std::array lists{hosts.from_primary("host"), hosts.from_primary("hostaddr"), hosts.from_primary("port")};
  // Each overrides those before it, unless it is empty.
  const auto keys = std::to_array<const char*>({"connect_timeout", "target_session_attrs", "fallback_application_name",
                                                "dbname", "client_encoding", "host", "hostaddr", "port", nullptr});
  const auto values = std::to_array<const char*>({"2", "read-write", "tablecue", address.c_str(), "UTF8",
                                                  lists[0].c_str(), lists[1].c_str(), lists[2].c_str(), nullptr});
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    const std::string message = "cannot connect to PostgreSQL: " + one_line(PQerrorMessage(connection_.get()));
    throw LogError(message, is_refused_for_good(connection_.get()));
  }
  hosts.note_primary(connection_.get());
  PQsetNoticeReceiver(connection_.get(), note_warning, &unsure_);
  PQsetnonblocking(connection_.get(), 1);
}

Rows Connection::query(const char* statement, std::initializer_list<Parameter> parameters) {
  const auto [prepared, is_new] = prepared_.try_emplace(statement, fmt::format("tablecue_{}", prepared_.size()));
  const char* const name = prepared->second.c_str();
  if (is_new) await_result(PQsendPrepare(connection_.get(), name, statement, 0, nullptr));
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    const std::string_view bytes = parameter.number_bytes.empty() ? parameter.bytes : parameter.number_bytes;
    values.push_back(bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
  }
  const std::vector<int> formats(values.size(), binary);
  return await_result(PQsendQueryPrepared(connection_.get(), name, static_cast<int>(values.size()), values.data(),
                                          lengths.data(), formats.data(), binary));
}

Rows Connection::run(const std::string& statements) {
  return await_result(PQsendQuery(connection_.get(), statements.c_str()));
}

Rows Connection::await_result(int was_sent) {
  PGconn* const connection = connection_.get();
  const auto require = [&](bool is_ok) {
    if (!is_ok) throw LogError("the connection to PostgreSQL broke: " + one_line(PQerrorMessage(connection)));
  };
  require(was_sent == 1);
  for (int unsent = 0; (unsent = PQflush(connection)) != 0;) {
    require(unsent == 1);
    await_socket(POLLIN | POLLOUT);
    require(PQconsumeInput(connection) == 1);
  }
  // To the very end, since a statement's rows come before its commit.
  for (Rows last(nullptr);;) {
    while (PQisBusy(connection) != 0) {
      await_socket(POLLIN);
      require(PQconsumeInput(connection) == 1);
    }
    Rows next(PQgetResult(connection));
    if (!unsure_.empty()) throw LogError("PostgreSQL says: " + unsure_);
    if (next.get() == nullptr) return last;
    const ExecStatusType status = PQresultStatus(next.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw error_in(next.get());
    last = std::move(next);
  }
}

void Connection::await_socket(short events) {
  pollfd socket{.fd = PQsocket(connection_.get()), .events = events, .revents = 0};
  if (poll(&socket, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience_).count())) == 0)
    throw LogError(fmt::format("PostgreSQL has not answered for {}", format_duration(patience_)));
}

}  // namespace tablecue::postgres
