#pragma once

#include <string>

#include "http/server/message.h"
#include "http/server/request_reader.h"

namespace tablecue {

// Appends the response as it goes over the wire. A control character in a header becomes a space.
void append_reply(std::string& text, const Response& response, ReplyForm form);

}  // namespace tablecue
