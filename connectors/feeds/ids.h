#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tablecue {

// `text` as a commit's id. What is too long or not UTF-8 is cut short and ends in a hash of the whole.
std::string fit_id(std::string text);

// "sender:part:part", from what a sender repeats in each delivery of one event. Other parts give another id.
std::string event_id(std::string_view sender, std::initializer_list<std::string_view> parts);

}  // namespace tablecue
