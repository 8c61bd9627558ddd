#include "actors/table/table_actor.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "actors/table/log_follower.h"
#include "storage/maintenance/retention.h"
#include "storage/records/archives.h"

namespace tablecue {
namespace {

class TableActor final : public Actor<TableMessage> {
 public:
  TableActor(Context& context, TableName name, Table table)
      : context_(context), name_(std::move(name)), table_(std::move(table)) {}

  void receive(TableMessage message, TableMailbox& self) override {
    self_ = &self;
    std::visit([this](auto& body) { on(body); }, message.body);
  }

 private:
  struct Watcher {
    JobId job{};
    TriggerMailbox* mailbox{};
    bool awaits_change{};
    bool follows_late{};
    bool awaits_record{};
  };

  // What watchers always hear of, if it differs after a record.
  struct Standing {
    Health health{};
    Life life{};

    bool operator==(const Standing&) const = default;
  };

  Standing standing() const { return {table_.view.health, table_.view.position.life}; }

  LogRecord new_record(std::string source) const {
    return {context_.journal.next_sequence(), context_.clock.now(), std::move(source)};
  }

  StoredTableArchive archive_for(const LogRecord& record) const {
    return {context_.journal, name_, record.received.instant, table_.log.has_value()};
  }

  void on(Deliver& delivery) {
    const Standing before = standing();
    LogRecord record = new_record(std::move(delivery.source));
    StoredTableArchive archive = archive_for(record);
    const Prompted taken =
        follower_ ? take_prompts(table_, std::move(delivery.notices), delivery.only_source, record, archive)
                  : Prompted{take_notices(table_, std::move(delivery.notices), delivery.only_source, record, archive)};
    // Duplicates make an empty batch, which is answered only when their originals are durable.
    context_.journal.submit(std::move(archive).finish(table_, record),
                            [tally = taken.tally, on_durable = std::move(delivery.on_durable)] { on_durable(tally); });
    tell_watchers(before, record);
    if (!follower_) return;
    if (before.life != standing().life) follower_->start_over();
    follower_->prompt(taken.expected);
  }

  void on(Follow& follow) {
    const Standing before = standing();
    if (follow_log(table_, follow.spec ? log_identity(*follow.spec) : "")) {
      const LogRecord record = new_record(std::string(log_source));
      table_.view.record = record.sequence;
      context_.journal.submit(archive_for(record).finish(table_, record), {});
      tell_watchers(before, record);
    }
    if (!follow.spec) {
      if (follower_) follower_->stop();
      retired_follower_ = std::move(follower_);
      return;
    }
    if (!follower_)
      follower_ =
          retired_follower_ ? std::move(retired_follower_) : std::make_unique<LogFollower>(context_, table_, *self_);
    follower_->follow(std::move(follow));
  }

  void on(const ReadDue& due) {
    if (follower_) follower_->wake(due.at);
  }

  void on(const ReadDone& done) {
    if (!(follower_ ? follower_ : retired_follower_)->accept_reading()) return;
    const Standing before = standing();
    const Reading::Status status = done.reading->status;
    const bool has_more = done.reading->has_more;
    LogRecord record = new_record(std::string(log_source));
    StoredTableArchive archive = archive_for(record);
    const bool has_lasted = follower_->has_lasted(status, done.took);
    take_reading(table_, follower_->spec(), std::move(*done.reading), has_lasted, record, archive);
    auto on_durable = follower_->end_reading({status, has_more, done.took}, archive);
    Batch batch = std::move(archive).finish(table_, record);
    if (!batch.writes.empty() || on_durable) context_.journal.submit(std::move(batch), std::move(on_durable));
    tell_watchers(before, record);
    if (before.health != Health::ok && table_.view.health == Health::ok) spdlog::info("table {} is back", name_);
    if (before.health != table_.view.health && table_.view.health != Health::ok) {
      spdlog::warn("table {} is {}: {}", name_, name_of(table_.view.health), table_.view.cause);
    }
  }

  void tell_watchers(Standing before, const LogRecord& record) {
    const bool moved = table_.view.position.sequence == record.sequence;
    // History may satisfy a `requires`, but watchers still await their change.
    const bool tells_all = standing() != before || (moved && table_.view.has_only_history());
    const bool has_late = std::ranges::count(record.commits, Verdict::late, &LoggedCommit::verdict) > 0;
    const bool has_commits = !record.commits.empty();
    if (!tells_all && !(moved && any_awaits_change_) && !has_late && !(has_commits && any_awaits_record_)) return;

    const TableChanged bump{name_, table_.view, record.lowest_data_version(table_.view.position.life)};
    for (Watcher& watcher : watchers_) {
      const bool awaited_record = has_commits && std::exchange(watcher.awaits_record, false);
      if (tells_all || awaited_record || (moved && watcher.awaits_change) || (has_late && watcher.follows_late))
        watcher.mailbox->send({bump});
      if (tells_all || moved) watcher.awaits_change = tells_all;
    }
    if (tells_all || moved) any_awaits_change_ = tells_all;
    if (has_commits) any_awaits_record_ = false;
  }

  void on(const Look& look) {
    auto watcher = std::ranges::lower_bound(watchers_, look.job, {}, &Watcher::job);
    if (watcher == watchers_.end() || watcher->job != look.job) watcher = watchers_.emplace(watcher);
    *watcher = {look.job, look.watcher, true, look.late_commits, look.any_record};
    any_awaits_record_ = any_awaits_record_ || look.any_record;
    any_awaits_change_ = true;
    look.watcher->send({Seen{name_, table_.view}});
  }

  void on(const Unwatch& unwatch) {
    std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.job == unwatch.job; });
  }

  void on(DescribeTable& request) {
    TableStatus status{name_,
                       request.declared,
                       table_.view,
                       table_.table_id,
                       warnings_of(table_, context_.clock.now().instant),
                       is_readable(table_)};
    context_.journal.submit({}, [status = std::move(status), reply = std::move(request.reply)] { reply(status); });
  }

  void on(const ForgetLogFiles& request) {
    context_.journal.submit(expired_log_files(context_.journal, name_, request.versions, request.cutoff), {});
  }

  Context& context_;
  TableName name_;
  Table table_;
  TableMailbox* self_{};
  std::unique_ptr<LogFollower> follower_;          // While the table is readable.
  std::unique_ptr<LogFollower> retired_follower_;  // Afterwards, since its last reading may yet come back.
  std::vector<Watcher> watchers_;                  // In order of job.
  bool any_awaits_change_{};
  bool any_awaits_record_{};
};

}  // namespace

std::unique_ptr<Actor<TableMessage>> make_table_actor(Context& context, TableName name, Table table) {
  return std::make_unique<TableActor>(context, std::move(name), std::move(table));
}

}  // namespace tablecue
