#include "actors/trigger/log_reader.h"

#include "rules/chain/writes.h"
#include "rules/partition/intake.h"
#include "rules/partition/scheme.h"
#include "storage/records/scan.h"

namespace tablecue {

bool LogReader::has_unread(Step& step) {
  return next_survey(step.job) || next_partition_log(step) || next_written_log(step);
}

bool LogReader::read(Step& step, const Reader& reader) {
  while (!step.effects.has_more) {
    if (const auto name = next_survey(step.job)) {
      survey_partitions(step, partitions_after(reader, step.job.record.id, *name));
    } else if (const auto log = next_partition_log(step)) {
      log->partitions_after
          ? take_present_partitions(step, log->table, partitions_after(reader, log->table, *log->partitions_after))
          : read(step, reader, *log, take_partition_record);
    } else if (const auto written = next_written_log(step)) {
      read(step, reader, *written, take_written_record);
    } else {
      return true;
    }
  }
  return false;
}

void LogReader::read(Step& step, const Reader& reader, const UnreadLog& log, Take take) {
  if (record_ && table_ == log.table) {
    if (take(step, log.table, *record_) || !step.effects.has_more) record_.reset();
    return;
  }
  Sequence read = log.read;
  bool is_cut_short = false;
  scan_log(reader, log.table, Sequence{log.read.value + 1}, Direction::newer, [&](LogEntry entry) {
    if (entry.record.sequence > log.last) return false;
    read = entry.record.sequence;
    is_cut_short = !take(step, log.table, entry.record);
    if (is_cut_short && step.effects.has_more && take == take_partition_record) {
      table_ = log.table;
      record_ = std::move(entry.record);
    }
    return !is_cut_short && read < log.last;
  });
  if (!is_cut_short && read < log.last) take(step, log.table, {.sequence = log.last});  // It is past retention.
}

}  // namespace tablecue
