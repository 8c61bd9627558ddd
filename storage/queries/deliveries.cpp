#include "storage/queries/deliveries.h"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "rules/run/keys.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

constexpr std::size_t max_erased_at_once = 1000;

// A webhook's URL is a secret, so it is not stored.
std::string mark_of(const std::string& identity) { return digest_of({"recipient", identity}); }

}  // namespace

std::string identity_of(const Recipient& recipient) {
  std::string identity = recipient.address;
  if (!recipient.webhook) return identity;
  const WebhookSpec& webhook = *recipient.webhook;
  if (webhook.format != WebhookSpec::Format::json)
    identity += fmt::format("\n{} {}", static_cast<int>(webhook.format), webhook.routing_key);
  for (const auto& [name, value] : webhook.headers) identity += fmt::format("\n{}: {}", name, value);
  return identity;
}

Recipients recipients_of(const Config& config) {
  Recipients in_force{config.instance, config.smtp};
  for (const auto& job : config.jobs) {
    if (job->recipients.empty()) continue;
    in_force.jobs.emplace(job->name, job);
    if (!job->labels->renamed_from.empty()) in_force.jobs.emplace(job->labels->renamed_from, job);
  }
  return in_force;
}

void Deliveries::set_recipients(std::shared_ptr<const Recipients> in_force) {
  recipients_ = std::move(in_force);
  by_former_name_.reset();
}

void Deliveries::scan(Sequence from, const Visitor& visit) {
  Batch closed;
  std::size_t given_up = 0;
  const auto visit_record = [&](std::string_view key, std::string_view value) {
    const Sequence number{keys::last_number_of(key)};
    const auto delivery = unsynced_.contains(number) ? latest(number) : decode<Delivery>(value);
    if (!delivery) return true;
    if (const auto alert = find(number)) {
      if (const auto recipients = unserved(*alert, *delivery); !recipients.empty()) return visit(*alert, recipients);
    }
    ++given_up;
    closed.erase(std::string(key));
    if (closed.writes.size() == max_erased_at_once) journal_.submit(std::exchange(closed, {}), {});
    return true;
  };
  scan_numbered(journal_.durable(), keys::prefix(keys::Kind::delivery), from, Direction::newer, visit_record);
  if (!closed.writes.empty()) journal_.submit(std::move(closed), {});
  if (given_up > 0) {
    spdlog::warn("gave up {} unsent alert{} whose job or recipient has left the configuration; see GET /v1/alerts",
                 given_up, given_up == 1 ? "" : "s");
  }
}

std::optional<Alert> Deliveries::find(Sequence number) const {
  const auto stored = journal_.durable().get(keys::alert(number));
  return stored ? std::optional(decode<Alert>(*stored)) : std::nullopt;
}

const Recipient* Deliveries::recipient_of(const Alert& alert, const std::string& identity) {
  for (const Recipient* const recipient : unserved(alert, {})) {
    if (identity_of(*recipient) == identity) return recipient;
  }
  return nullptr;
}

std::optional<std::string> Deliveries::partition_of(const Alert& alert) {
  const JobSpec* const job = job_named(alert.job);
  if (job != nullptr && !job->trigger.partition_by) return "";
  const auto run = alert.run ? find_run(journal_.durable(), *alert.run) : std::nullopt;
  return run ? run->partition : std::nullopt;
}

void Deliveries::note_served(std::span<const Alert> alerts, const std::string& identity) {
  const std::string mark = mark_of(identity);
  const std::uint64_t write = ++writes_;
  Batch batch;
  std::vector<Sequence> numbers;
  for (const Alert& alert : alerts) {
    auto delivery = latest(alert.number);
    if (!delivery) continue;
    delivery->served.push_back(mark);
    if (unserved(alert, *delivery).empty()) {
      delivery.reset();
      batch.erase(keys::delivery(alert.number));
    } else {
      batch.put(keys::delivery(alert.number), encode(*delivery));
    }
    unsynced_[alert.number] = {write, std::move(delivery)};
    numbers.push_back(alert.number);
  }
  auto forget = [this, write, numbers = std::move(numbers)] {
    for (const Sequence number : numbers) {
      if (unsynced_.at(number).write == write) unsynced_.erase(number);
    }
  };
  journal_.submit(std::move(batch), [post = post_, forget = std::move(forget)] { post(forget); });
}

std::optional<Delivery> Deliveries::latest(Sequence number) const {
  if (const auto found = unsynced_.find(number); found != unsynced_.end()) return found->second.delivery;
  const auto stored = journal_.durable().get(keys::delivery(number));
  return stored ? std::optional(decode<Delivery>(*stored)) : std::nullopt;
}

std::vector<const Recipient*> Deliveries::unserved(const Alert& alert, const Delivery& delivery) {
  std::vector<const Recipient*> recipients;
  const JobSpec* const job = job_named(alert.job);
  if (job == nullptr) return recipients;
  for (const Recipient& recipient : job->recipients) {
    if (recipient.occasion != alert.occasion()) continue;
    if (delivery.served.empty() || std::ranges::count(delivery.served, mark_of(identity_of(recipient))) == 0) {
      recipients.push_back(&recipient);
    }
  }
  return recipients;
}

// An alert keeps the name that its job had then, and renamed_from may be gone from the file by now.
const JobSpec* Deliveries::job_named(const std::string& name) {
  if (const auto found = recipients_->jobs.find(name); found != recipients_->jobs.end()) return found->second.get();
  if (recipients_->jobs.empty()) return nullptr;
  if (!by_former_name_) {
    by_former_name_.emplace();
    tablecue::scan(journal_.durable(), keys::prefix(keys::Kind::job), [&](std::string_view, std::string_view value) {
      const auto record = decode<JobRecord>(value);
      if (const auto found = recipients_->jobs.find(record.name); found != recipients_->jobs.end()) {
        for (const std::string& former : record.former_names) by_former_name_->emplace(former, found->second.get());
      }
      return true;
    });
  }
  const auto found = by_former_name_->find(name);
  return found == by_former_name_->end() ? nullptr : found->second;
}

}  // namespace tablecue
