#pragma once

#include <string>
#include <vector>

namespace tablecue::bench {

struct Point {
  double x{};
  double y{};
};

// Both axes start at 0.
struct LineChart {
  std::string title{};
  std::string x_label{};
  std::vector<Point> points{};
  std::vector<std::string> x_names{};  // If given, the labels of x = 0, 1, 2...
};

struct Bar {
  std::string label{};
  double margin{};  // How many times better than its target; under 1 misses it.
  std::string note{};
};

// An SVG document: the bars, if any, and the charts under them.
std::string svg_plot(const std::string& title, const std::vector<Bar>& bars, const std::vector<LineChart>& charts);

// For people: 0.0123, 1.23, 123 and 12,345.
std::string figure_text(double value);

}  // namespace tablecue::bench
