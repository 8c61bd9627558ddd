#pragma once

// What alerts say.

#include <string>
#include <vector>

#include "connectors/alerts/mail.h"
#include "rules/trigger/alert.h"

namespace tablecue {

// What one mail or one request stands for.
struct AlertMessage {
  // Oldest first: one alert, repeats of one, or for a mail those of several jobs about one table.
  std::vector<Alert> alerts{};
  bool has_repeats{};
  std::string instance{};
  // The partition that it is about, or empty for the whole job. Null if it is about some partition that is not known.
  std::optional<std::string> partition{};

  // The alert whose words and id it has. More repeats may join before a resend, which must then not pass for a copy.
  const Alert& shown() const { return has_repeats ? alerts.back() : alerts.front(); }
};

// Whether every job that watches the alert's table raises one like it, so that one mail can stand for them all.
bool is_about_table(const Alert& alert);

// Each of these is one line.
std::string label_of(std::string_view instance);
std::string headline(const Alert& alert);
std::string advice(const Alert& alert);                 // Empty where nothing needs doing.
std::string repeats_note(const AlertMessage& message);  // Empty if it has no repeats.

Mail mail_for(const AlertMessage& message, const std::string& address);

}  // namespace tablecue
