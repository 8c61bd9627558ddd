#pragma once

#include "rules/trigger/step.h"
#include "storage/records/journal.h"

namespace tablecue {

// Gives a job the records of its tables' logs, and of those that it writes, as far as its views go.
class LogReader {
 public:
  static bool has_unread(Step& step);
  // False if the step's budget runs out first.
  bool read(Step& step, const Reader& reader);

 private:
  using Take = bool (*)(Step&, const TableName&, const LogRecord&);
  void read(Step& step, const Reader& reader, const UnreadLog& log, Take take);

  // A wide one takes many steps, and is decoded once.
  TableName table_;
  std::optional<LogRecord> record_;
};

}  // namespace tablecue
