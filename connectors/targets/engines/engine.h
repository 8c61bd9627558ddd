#pragma once

// One engine's API, as requests and the readings of their replies. An Engine does no I/O and keeps no time: a
// Conversation sends what it asks for, and deals with credentials, outages and rate limits.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/encoding.h"
#include "connectors/targets/launcher.h"

namespace boost::json {
class value;
}

namespace tablecue::engines {

// What a question to an engine came to.
struct Finding {
  enum class Kind {
    live,       // The run has not ended. `detail` says what holds it back, if anything does.
    succeeded,  // These four are the run's end.
    failed,
    cancelled,
    unclear,
    absent,    // The engine itself says that it has no such run.
    agreed,    // To a stop or a check. `detail` is a warning, if there is one.
    refused,   // Asking again would not help.
    denied,    // For the credential.
    obstacle,  // No usable answer, for now.
  };

  Kind kind{};
  std::string detail{};  // A sentence without its full stop.
  std::string id{};      // Of the run, if the answer shows that there is one.
  std::string link{};
  // Work may go on after this end. It counts once the engine has shown it for so long, and the run is live till then.
  Duration settle{};
};

class Reply {
 public:
  Reply(unsigned status, std::string body);

  unsigned status() const { return status_; }
  bool ok() const { return status_ / 100 == 2; }

  // False for a proxy's page, which says nothing about the run.
  bool is_json() const;
  bool is_not_found() const { return status_ == 404 && is_json(); }

  // These take a JSON pointer. What is not text is given as JSON; null and what is absent are empty.
  const boost::json::value* find(std::string_view pointer) const;
  std::string text(std::string_view pointer) const;
  std::int64_t number(std::string_view pointer) const;
  std::size_t count(std::string_view pointer) const;

  // The status and the server's own words.
  std::string complaint() const;

 private:
  unsigned status_;
  std::string body_;
  std::shared_ptr<const boost::json::value> json_;
};

struct Next;

struct Call {
  std::string method{"GET"};
  std::string path{};  // After the API's root.
  std::string body{};
  std::string content_type{"application/json"};
  bool creates{};    // It may make the run.
  bool is_repeat{};  // It only adds detail, so `then` also gets the replies that are outages or denials.
  std::function<Next(const Reply&)> then{};
};

// A finding, or the call that leads to one.
struct Next {
  Next(Finding found) : finding(std::move(found)) {}
  Next(Call next) : call(std::move(next)) {}

  Finding finding;
  std::optional<Call> call;
};

// A request that answers with an `access_token`.
struct Login {
  std::string path{};
  std::string content_type{};
  std::string authorization{};
  std::string body{};
};

class Engine {
 public:
  // The attempt must outlive this.
  Engine(std::string_view name, const Attempt& attempt)
      : attempt_(attempt), target_(std::get<EngineTarget>(attempt.target)), name_(name) {}
  virtual ~Engine() = default;

  // Makes the run under the attempt's idempotency key, or finds that it is there.
  virtual Next start() = 0;

  // With an empty id, by the idempotency key.
  virtual Next poll(const std::string& id) = 0;

  virtual Next stop(const std::string& id) = 0;

  // Stronger means, if it is time for them, against a run that is still live this long after it was told to stop.
  virtual std::optional<Call> insist(Duration /*waited*/) { return std::nullopt; }

  virtual bool stop_removes_run() const { return false; }

  // For an engine that keeps ended runs for ever: how long this one is to stay. `expire` leaves its removal to the
  // engine, and `remove` is for a credential that may not do that.
  virtual std::optional<Duration> keep_time() const { return std::nullopt; }
  virtual Next expire() { return Finding{agreed}; }
  virtual Next remove() { return Finding{agreed}; }

  // True for a 403 that has nothing to do with the credential. The call's `then` gets it.
  virtual bool is_over_quota(const Reply&) const { return false; }

  // Whether the credential is taken and the work is known. Starts nothing.
  virtual Next check() = 0;

  virtual std::string api_root() const { return target_.url; }
  virtual TextMap api_headers() const { return {}; }
  virtual std::optional<Login> login() const { return std::nullopt; }

  std::string_view name() const { return name_; }
  const std::string& job_name() const { return attempt_.job; }
  Rank rank() const { return attempt_.rank; }
  std::string setting(const std::string& key, std::string_view otherwise = {}) const;
  Duration wait_setting(const std::string& key, Duration otherwise) const;

 protected:
  using enum Finding::Kind;

  const std::string& key() const { return attempt_.idempotency_key; }

  // "Airflow", then `what`.
  std::string says(std::string_view what) const;

  // For a reply that is none of those expected: to a start or a check, and to anything else.
  Finding refusal(std::string_view what, const Reply& reply) const;
  Finding surprise(const Reply& reply) const;

  // The reply to a stop. That the run has gone or ended is for the next poll to say.
  Finding stop_reply(const Reply& reply) const;

  // For an end after which work may go on unseen: `unclear`, unless the job says to assume that it does not.
  Finding in_doubt(Finding end, std::string_view why) const;

  // A state that a later version of the engine has added is taken for a live one.
  std::string strange_state(std::string_view state) const;

  const Attempt& attempt_;
  const EngineTarget& target_;

 private:
  std::string_view name_;
};

std::unique_ptr<Engine> make_engine(const Attempt& attempt);

std::unique_ptr<Engine> make_airflow(const Attempt& attempt);
std::unique_ptr<Engine> make_databricks(const Attempt& attempt);
std::unique_ptr<Engine> make_kubernetes(const Attempt& attempt);
std::unique_ptr<Engine> make_prefect(const Attempt& attempt);
std::unique_ptr<Engine> make_temporal(const Attempt& attempt);

// The name of the parameter that carries the run document, where an engine has named parameters.
constexpr std::string_view document_parameter = "tablecue_run";

// `what`, and after a colon `why` if there is one.
std::string with_reason(std::string what, std::string_view why);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

}  // namespace tablecue::engines
