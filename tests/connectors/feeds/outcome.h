#pragma once

#include <string>

#include "connectors/feeds/registry.h"
#include "tests/connectors/feeds/any_sender.h"
#include "tests/connectors/feeds/payloads.h"

namespace tablecue::testing {

FeedResult send(std::string_view feed, std::string_view body, const HeaderList& headers = {});

// One phrase for each notice, such as "orders v3" or "clicks commit day=1", then "unrelated" or "rejected" for each
// ignored event; joined with ", ".
std::string outcome(const FeedResult& result);
std::string outcome(std::string_view feed, std::string_view body, const HeaderList& headers = {});

// Throws unless the body gives one notice and nothing else.
Notice only_notice(std::string_view feed, std::string_view body, const HeaderList& headers = {});

}  // namespace tablecue::testing
