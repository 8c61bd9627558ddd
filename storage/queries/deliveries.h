#pragma once

// Who has yet to get which alert: the stored deliveries, read against the configuration in force.

#include <functional>
#include <span>
#include <unordered_map>

#include "rules/trigger/job.h"
#include "storage/records/journal.h"
#include "storage/records/records.h"

namespace tablecue {

// What sending needs of a configuration.
struct Recipients {
  std::string instance{};
  SmtpSpec smtp{};
  // The jobs that have recipients, by name and by renamed_from. The keys point into the jobs.
  std::unordered_map<std::string_view, std::shared_ptr<const JobSpec>> jobs{};
};

Recipients recipients_of(const Config& config);

// Tells recipients apart, which the address alone does not: all of PagerDuty has one. It is as secret as a URL.
std::string identity_of(const Recipient& recipient);

// For one thread.
class Deliveries {
 public:
  // Runs a task on this object's thread, or never if the object is gone by then. Safe from any thread.
  using Post = std::function<void(std::function<void()>)>;
  using Visitor = std::function<bool(const Alert&, std::span<const Recipient* const> unserved)>;

  Deliveries(Journal& journal, Post post) : journal_(journal), post_(std::move(post)) {}

  void set_recipients(std::shared_ptr<const Recipients> recipients);
  const Recipients& recipients() const { return *recipients_; }

  // Visits the alerts that someone has yet to get, from `from` on and until the visitor returns false. It closes the
  // deliveries that nobody needs any more.
  void scan(Sequence from, const Visitor& visit);

  std::optional<Alert> find(Sequence number) const;

  // As the alert's job has it, until the next set_recipients. Null if the job does not send this alert there.
  const Recipient* recipient_of(const Alert& alert, const std::string& identity);

  // Empty if the alert's job has no partitions. Null if it has, but the alert has no run that tells which.
  std::optional<std::string> partition_of(const Alert& alert);

  void note_served(std::span<const Alert> alerts, const std::string& identity);

 private:
  struct Unsynced {
    std::uint64_t write{};
    std::optional<Delivery> delivery{};  // Null once it is closed.
  };

  std::optional<Delivery> latest(Sequence number) const;
  std::vector<const Recipient*> unserved(const Alert& alert, const Delivery& delivery);
  const JobSpec* job_named(const std::string& name);

  Journal& journal_;
  Post post_;
  std::shared_ptr<const Recipients> recipients_{std::make_shared<const Recipients>()};
  std::optional<std::unordered_map<std::string, const JobSpec*>> by_former_name_;  // Read when first needed.
  std::unordered_map<Sequence, Unsynced> unsynced_;
  std::uint64_t writes_{};
};

}  // namespace tablecue
