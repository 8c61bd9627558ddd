#pragma once

#include <string>

#include "feeds/registry.h"
#include "tests/feeds/any_sender.h"
#include "tests/feeds/payloads.h"

namespace tablecue::testing {

FeedResult send(std::string_view feed, std::string_view body, const HeaderList& headers = {});

// One phrase for each notice, such as "orders v3" or "clicks commit day=1", then "unrelated" or "rejected" for each
// ignored event; joined with ", ".
std::string outcome(std::string_view feed, std::string_view body, const HeaderList& headers = {});

// Throws unless the body gives one notice and nothing else.
Notice only_notice(std::string_view feed, std::string_view body, const HeaderList& headers = {});

}  // namespace tablecue::testing
