#pragma once

// Output for people. Names come from senders, so none of their bytes may steer the terminal.

#include <string>
#include <string_view>
#include <vector>

#include <boost/json/fwd.hpp>

namespace tablecue::client {

// One line of valid UTF-8, with an escape such as \x1b for each character that controls a terminal.
std::string printable(std::string_view text);

// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

// Whether standard output is a terminal that can redraw a line.
bool is_interactive();

// A state such as "failed" in its colour, on a terminal and without NO_COLOR. Other text stays as it is.
std::string coloured(std::string_view state);

// Null if the field is absent.
const boost::json::value& field(const boost::json::value& object, std::string_view name);

// Printable: a string without quotes, a list joined by spaces, "-" for null.
std::string cell(const boost::json::value& value);
std::string cell(const boost::json::value& object, std::string_view name);

// "1 run", "2 runs".
std::string counted(std::size_t count, std::string_view noun);

using Row = std::vector<std::string>;

// Aligns printable cells under the first row. A column headed STATE is coloured.
void print_table(const std::vector<Row>& rows);

// On one line, with the same characters escaped as `printable` does.
std::string json_line(const boost::json::value& value);
void print_json(const boost::json::value& value);

}  // namespace tablecue::client
