#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string>

#include <libpq-fe.h>

#include "base/time.h"

namespace tablecue::postgres {

class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result, PQclear) {}

  int size() const { return PQntuples(result_.get()); }
  // Of a text, a bytea, a bigint and a boolean. A null is empty, zero or false.
  std::string_view bytes(int row, int column) const;
  std::string text(int row, int column) const { return std::string(bytes(row, column)); }
  std::uint64_t number(int row, int column) const;
  bool flag(int row, int column) const { return number(row, column) != 0; }

  const PGresult* get() const { return result_.get(); }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

// A text or a bytea, or a bigint. It is sent apart from the statement.
struct Parameter {
  Parameter(const std::string& text) : bytes(text) {}  // NOLINT(google-explicit-constructor)
  Parameter(std::uint64_t number);                     // NOLINT(google-explicit-constructor)

  std::string number_bytes{};
  std::string_view bytes{};
};

// One session. Each failure throws a LogError, after which it is of no more use.
class Connection {
 public:
  // A call fails if the server is silent for `patience`.
  Connection(const std::string& address, Duration patience);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // `statement` must be a literal: it is prepared once.
  Rows query(const char* statement, std::initializer_list<Parameter> parameters = {});
  // Any number of statements. Gives the last one's rows, as text.
  Rows run(const std::string& statements);

 private:
  Rows await_result(int was_sent);
  void await_socket(short events);

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  Duration patience_;
  std::map<const char*, std::string> prepared_;
  std::string unsure_;  // Why the last commit may not have reached the synchronous standby.
};

}  // namespace tablecue::postgres
