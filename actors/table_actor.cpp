#include "actors/table_actor.h"

#include <algorithm>

#include "storage/archives.h"
#include "storage/retention.h"

namespace tablecue {
namespace {

class TableActor final : public Actor<TableMessage> {
 public:
  TableActor(Context& context, TableName name, Table table)
      : context_(context), name_(std::move(name)), table_(std::move(table)) {}

  void receive(TableMessage message, TableMailbox& /*self*/) override {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

 private:
  using Watchers = std::map<JobId, TriggerMailbox*>;

  void on(Deliver& delivery) {
    const Health health_before = table_.view.health;
    const Life life_before = table_.view.position.life;
    LogRecord record{context_.journal.next_sequence(), context_.clock.now(), std::move(delivery.source)};
    StoredTableArchive archive(context_.journal, name_, record.received.instant);
    const Tally tally = take_notices(table_, std::move(delivery.notices), delivery.only_source, record, archive);
    // Duplicates make an empty batch, which is answered only when their originals are durable.
    context_.journal.submit(std::move(archive).finish(table_, record),
                            [tally, on_durable = std::move(delivery.on_durable)] { on_durable(tally); });

    if (table_.view.health != health_before || table_.view.position.life != life_before) {
      bump(watchers_, record);
      await_change_ = watchers_;
      return;
    }
    if (table_.view.position.sequence == record.sequence) bump(std::exchange(await_change_, {}), record);
    if (std::ranges::count(record.commits, Verdict::late, &LoggedCommit::verdict) > 0) bump(follow_late_, record);
  }

  void on(const Look& look) {
    watchers_[look.job] = await_change_[look.job] = look.watcher;
    if (look.late_commits) {
      follow_late_[look.job] = look.watcher;
    } else {
      follow_late_.erase(look.job);
    }
    look.watcher->send({Seen{name_, table_.view}});
  }

  void on(const Unwatch& unwatch) {
    for (Watchers* const watchers : {&watchers_, &await_change_, &follow_late_}) watchers->erase(unwatch.job);
  }

  void on(DescribeTable& request) {
    TableStatus status{name_, request.declared, table_.view, table_.table_id,
                       warnings_of(table_, context_.clock.now().instant)};
    context_.journal.submit({}, [status = std::move(status), reply = std::move(request.reply)] { reply(status); });
  }

  void on(const ForgetLogFiles& request) {
    context_.journal.submit(expired_log_files(context_.journal, name_, request.versions, request.cutoff), {});
  }

  void bump(const Watchers& watchers, const LogRecord& record) const {
    if (watchers.empty()) return;
    const Bump bump{name_, table_.view, record.lowest_data_version(table_.view.position.life)};
    for (const auto& [job, watcher] : watchers) watcher->send({bump});
  }

  Context& context_;
  TableName name_;
  Table table_;
  Watchers watchers_;
  Watchers await_change_;
  Watchers follow_late_;
};

}  // namespace

std::unique_ptr<Actor<TableMessage>> make_table_actor(Context& context, TableName name, Table table) {
  return std::make_unique<TableActor>(context, std::move(name), std::move(table));
}

}  // namespace tablecue
