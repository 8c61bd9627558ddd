#pragma once

// Keeps text from a user or a sender from being read as anything but text.

#include <string>
#include <string_view>

namespace tablecue {

// Valid UTF-8 of about 2,000 bytes at most, which cannot pass for a line of ours.
std::string on_one_line(std::string_view text);

// `max_bytes` at most, in whole characters. It ends in "..." if some are left out.
std::string cut_to(std::string text, std::size_t max_bytes);

std::string replaced(std::string_view text, std::string_view part, std::string_view with);

// For Slack, and the tools that take its format.
std::string for_chat(std::string_view text);

// Chat tools make a link of a bare address.
std::string without_links(std::string_view text);

}  // namespace tablecue
