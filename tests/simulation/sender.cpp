#include "tests/simulation/sender.h"

#include <algorithm>

namespace tablecue::simulation {
namespace {

enum TableIndex : std::size_t { dense, sparse, unnumbered, delta, table_count };

void set_truth(Commit& commit, Truth truth) { commit.operation = fmt::format("{} {}", truth.life, truth.request); }

}  // namespace

Truth truth_of(const Commit& commit) {
  std::size_t space = 0;
  const auto life = static_cast<std::uint32_t>(std::stoul(commit.operation, &space));
  return {life, std::stoull(commit.operation.substr(space))};
}

const std::vector<TableName>& table_names() {
  static const std::vector<TableName> names{{"dense"}, {"sparse"}, {"unnumbered"}, {"delta"}};
  return names;
}

std::vector<Notice> Sender::next_request(Duration now) {
  std::erase_if(sent_, [&](Sent& sent) {
    sent.first_sent = std::min(sent.first_sent, now);  // Timers' time may step back over what a crash lost.
    return !sent.notice.commit.id.empty() && now - sent.first_sent > retention / 2;
  });
  std::vector<Notice> request;
  const auto send = [&](Notice notice) {
    sent_.push_back({notice, now});
    request.push_back(std::move(notice));
  };
  const bool is_burst = dice_.one_in(40);  // Enough to push versions out to the archive.
  for (std::size_t items = is_burst ? 40 : dice_.pick({1, 1, 2, 3, 5}); items > 0; --items) {
    const std::size_t table = is_burst ? sparse : dice_.below(table_count);
    const std::size_t roll = dice_.below(100);
    if (roll < 20 && !sent_.empty()) {
      report_.count(Fault::notice_repeated);
      const std::size_t reach = dice_.one_in(2) ? sent_.size() : std::min<std::size_t>(sent_.size(), 3);
      request.push_back(sent_[sent_.size() - 1 - dice_.below(reach)].notice);
    } else if (roll < 30 && !held_back_.empty()) {
      report_.count(Fault::notice_reordered);
      std::swap(held_back_[dice_.below(held_back_.size())], held_back_.back());
      send(std::move(held_back_.back()));
      held_back_.pop_back();
    } else if (roll < 40) {
      held_back_.push_back(write(table, true));
    } else if (roll < 44) {
      report_.count(Fault::notice_lost);
      write(table, true);
    } else if (roll < 50 && (table == sparse || table == unnumbered)) {
      send(event(table, dice_.pick({Event::drop, Event::access_lost, Event::access_restored, Event::access_restored,
                                    Event::access_restored, Event::access_restored})));
    } else {
      send(write(table, table == delta || !dice_.one_in(8)));
    }
  }
  stamp(request);
  return request;
}

std::vector<Notice> Sender::commit_everywhere() {
  std::vector<Notice> request{event(sparse, Event::access_restored), event(unnumbered, Event::access_restored)};
  for (std::size_t table = 0; table < table_count; ++table) request.push_back(write(table, true));
  return request;
}

std::vector<Notice> Sender::make_again(bool is_delta, Version highest) {
  report_.count(Fault::table_made_again);
  std::vector<Notice> requests;
  const std::size_t table = is_delta ? delta : dense;
  if (is_delta) {
    requests.push_back({table_names()[delta], {.version = highest, .id = "removal"}, log_file_event(true)});
    set_truth(requests.back().commit, {writers_[delta].life});
    // From events alone, a file that the daemon never heard of cannot be told from the next life's.
    std::erase_if(held_back_, [](const Notice& notice) { return notice.log_file.has_value(); });
    std::erase_if(sent_,
                  [&](const Sent& sent) { return sent.notice.log_file && sent.notice.commit.version != highest; });
  }
  writers_[table] = {.life = writers_[table].life + 1};
  requests.push_back(write(table, true));
  return requests;
}

void Sender::stamp(std::vector<Notice>& request) {
  const std::uint64_t number = ++serial_;
  for (Notice& notice : request) set_truth(notice.commit, {truth_of(notice.commit).life, number});
}

Notice Sender::write(std::size_t table, bool data_change) {
  Writer& writer = writers_.at(table);
  Notice notice{table_names()[table], {.data_change = data_change}};
  set_truth(notice.commit, {writer.life});
  if (table == sparse) writer.next_version += dice_.pick({1, 2, 1500});
  if (table != unnumbered) notice.commit.version = Version{writer.next_version++};
  if (table == unnumbered || table == delta) notice.commit.id = fmt::format("id-{}", ++serial_);
  if (table == dense) notice.commit.table_id = fmt::format("table-{}", writer.life);
  if (table == delta) notice.log_file = log_file_event(false);
  return notice;
}

Notice Sender::event(std::size_t table, Event event) {
  if (event != Event::access_restored) report_.count(event == Event::drop ? Fault::table_dropped : Fault::access_lost);
  Notice notice{table_names()[table], {.event = event, .id = fmt::format("event-{}", ++serial_)}};
  set_truth(notice.commit, {});
  return notice;
}

LogFileEvent Sender::log_file_event(bool removed) { return {removed, fmt::format("{:X}", ++serial_)}; }

}  // namespace tablecue::simulation
