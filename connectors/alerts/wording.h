#pragma once

// What alerts say, to people and to programs.

#include <span>
#include <string>

#include "connectors/alerts/mail.h"
#include "connectors/client/fetch.h"
#include "rules/trigger/job.h"

namespace tablecue {

// Whether every job that watches the alert's table raises one like it, so that one mail can stand for them all.
bool is_about_table(const Alert& alert);

// `alerts` is one alert, or several of one kind about one table.
Mail mail_for(std::span<const Alert> alerts, const std::string& address, std::string_view instance);

OutboundRequest webhook_for(const Alert& alert, const std::string& url, std::string_view instance);

}  // namespace tablecue
