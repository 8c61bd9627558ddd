#include "actors/table/table_actor.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "actors/table/log_follower.h"
#include "base/seams.h"
#include "rules/definition/discovery.h"
#include "storage/records/archives.h"
#include "storage/records/audit.h"
#include "storage/records/retention.h"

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
  struct Address {
    TriggerMailbox* mailbox{};
    bool is_in_chain{};
  };

  LogRecord new_record(std::string source) const {
    return {context_.journal.next_sequence(), context_.clock.now(), std::move(source)};
  }

  StoredTableArchive archive_for(const LogRecord& record) const {
    return {context_.journal, name_, record.received.instant, table_.log.has_value()};
  }

  void on(Deliver& delivery) {
    const Standing before(table_);
    LogRecord record = new_record(std::move(delivery.source));
    StoredTableArchive archive = archive_for(record);
    const Prompted taken =
        follower_ ? take_prompts(table_, std::move(delivery.notices), delivery.only_source, record, archive)
                  : Prompted{take_notices(table_, std::move(delivery.notices), delivery.only_source, record, archive)};
    if (TC_PLANTED("reply-before-sync") || (TC_PLANTED("duplicate-answered-early") && taken.tally.accepted == 0))
      std::exchange(delivery.on_durable, [](const Tally&) {})(taken.tally);
    Batch batch = std::move(archive).finish(table_, record);
    if (delivery.act) add_audit_entry(batch, *delivery.act, context_.journal, record.received);
    // Duplicates make an empty batch, which is answered only when their originals are durable.
    store(std::move(batch), before, record,
          [tally = taken.tally, on_durable = std::move(delivery.on_durable)] { on_durable(tally); });
    if (!follower_) return;
    if (before.life != table_.view.position.life) follower_->start_over();
    follower_->prompt(taken.expected);
  }

  void on(Follow& follow) {
    const Standing before(table_);
    if (follow_log(table_, follow.spec ? log_identity(*follow.spec) : "",
                   follow.spec && follow.spec->found && follow.spec->found->is_new)) {
      const LogRecord record = new_record(std::string(log_source));
      table_.view.record = record.sequence;
      store(archive_for(record).finish(table_, record), before, record, {});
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

  void on(const ReadStored& /*event*/) { (follower_ ? follower_ : retired_follower_)->on_stored(); }

  void on(const ReadDone& done) {
    if (!(follower_ ? follower_ : retired_follower_)->accept_reading()) return;
    const Standing before(table_);
    Reading& reading = *done.reading;
    const ReadResult result{reading.status, reading.has_more, done.took, reading.read_again};
    std::any carried = std::move(reading.carried);
    LogRecord record = new_record(std::string(log_source));
    StoredTableArchive archive = archive_for(record);
    const bool has_lasted = follower_->has_lasted(result.status, done.took);
    take_reading(table_, follower_->spec(), std::move(reading), has_lasted, record, archive);
    auto on_durable =
        follower_->end_reading(result, std::move(carried), table_.view.record == record.sequence, archive);
    store(std::move(archive).finish(table_, record), before, record, std::move(on_durable));
    log_health(before);
  }

  void on(ReadStalled& stalled) {
    if (!follower_ || !follower_->is_reading()) return;
    const Standing before(table_);
    LogRecord record = new_record(std::string(log_source));
    StoredTableArchive archive = archive_for(record);
    take_reading(table_, follower_->spec(), {.status = Reading::Status::failing, .cause = std::move(stalled.cause)},
                 true, record, archive);
    store(std::move(archive).finish(table_, record), before, record, {});
    log_health(before);
  }

  void log_health(const Standing& before) const {
    if (before.health != Health::ok && table_.view.health == Health::ok) spdlog::info("table {} is back", name_);
    if (before.health != table_.view.health && table_.view.health != Health::ok) {
      spdlog::warn("table {} is {}: {}", name_, name_of(table_.view.health), table_.view.cause);
    }
  }

  // Hands in the batch, and only then tells the watchers. Those in a chain have stopped being at rest before either.
  void store(Batch batch, Standing before, const LogRecord& record, std::function<void()> on_durable) {
    std::vector<Address> woken;
    watchers_.tell(table_, before, record, [&](JobId job, Address address) {
      if (address.is_in_chain && !TC_PLANTED("woken-job-taken-to-rest")) context_.activity.add(job, 1);
      woken.push_back(address);
    });
    if (!batch.writes.empty() || on_durable) context_.journal.submit(std::move(batch), std::move(on_durable));
    if (woken.empty()) return;
    const TableChanged change{name_, table_.view, record.lowest_data_version(table_.view.position.life)};
    for (const auto& [mailbox, is_in_chain] : woken)
      mailbox->send({Changed{change, is_in_chain && !TC_PLANTED("woken-job-taken-to-rest")}});
  }

  void on(const Refresh& refresh) {
    watchers_.refresh(refresh.job, {refresh.watcher, refresh.is_in_chain}, refresh.interest);
    refresh.watcher->send({View{name_, table_.view}});
  }

  // Whether the job needs to hear of late commits is known only once it is awake.
  void on(const Watch& watch) { watchers_.refresh(watch.job, {watch.watcher}, {.late_commits = true}); }

  void on(const Unwatch& unwatch) { watchers_.remove(unwatch.job); }

  void on(DescribeTable& request) {
    TableStatus status{name_,
                       request.declared,
                       table_.view,
                       table_.table_id,
                       warnings_of(table_, context_.clock.now().instant),
                       is_readable(table_)};
    if (request.found && !request.found->refusal.empty()) status.warnings.push_back(describe_refusal(*request.found));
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
  Watchers<Address> watchers_;
};

}  // namespace

std::unique_ptr<Actor<TableMessage>> make_table_actor(Context& context, TableName name, Table table) {
  return std::make_unique<TableActor>(context, std::move(name), std::move(table));
}

}  // namespace tablecue
