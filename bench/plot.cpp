#include "bench/plot.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace tablecue::bench {
namespace {

constexpr double width = 960;
constexpr std::string_view blue = "#2a6fb0";
constexpr std::string_view orange = "#d9662b";
constexpr std::string_view ink = "#222222";
constexpr std::string_view faint = "#dddddd";

// 1, 2 or 5 times a power of ten, so that about five steps reach `most`.
double axis_step(double most) {
  if (most <= 0) return 1;
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * 6 >= most) return factor * power;
  }
  return 10 * power;
}

std::string axis_text(double value) { return value >= 1000 ? figure_text(value) : fmt::format("{:g}", value); }

// Drawn from the top down.
class Canvas {
 public:
  void heading(std::string_view title, int size) {
    top_ += 30;
    text({20, top_}, title, "start", size);
    top_ += 14;
  }

  void bars(const std::vector<Bar>& bars) {
    constexpr double row = 24;
    constexpr double centre = 590;
    constexpr double doubling = 40;
    constexpr int most_doublings = 3;
    const double bottom = top_ + row * static_cast<double>(bars.size());
    for (int step = -most_doublings; step <= most_doublings; ++step) {
      const double x = centre + step * doubling;
      line({x, top_}, {x, bottom}, step == 0 ? ink : faint);
      text({x, bottom + 16}, step == 0 ? "target" : fmt::format("{}{}", step < 0 ? "1/" : "", 1 << std::abs(step)));
    }
    for (const Bar& bar : bars) {
      const double length = doubling * std::clamp<double>(std::log2(bar.margin), -most_doublings, most_doublings);
      body_ += fmt::format("<rect x='{:.1f}' y='{}' width='{:.1f}' height='16' fill='{}'/>\n",
                           centre + std::min(length, 0.0), top_ + 4, std::abs(length), length < 0 ? orange : blue);
      text({centre - most_doublings * doubling - 12, top_ + 16}, bar.label, "end");
      text({centre + most_doublings * doubling + 12, top_ + 16}, bar.note, "start");
      top_ += row;
    }
    text({centre, bottom + 34}, "times better than the target (bars stop at 8)");
    top_ += 44;
  }

  void chart(const LineChart& chart) {
    constexpr double left = 90;
    constexpr double right = width - 40;
    constexpr double height = 160;
    heading(chart.title, 14);
    const double bottom = top_ + height;
    const double last_x = std::ranges::max(chart.points, {}, &Point::x).x;
    const double most_y = std::ranges::max(chart.points, {}, &Point::y).y;
    const Point step{chart.x_names.empty() ? axis_step(last_x) : 1, axis_step(most_y)};
    const int rows = std::max(1, static_cast<int>(std::ceil(most_y / step.y)));
    const auto place = [&](Point point) {
      return Point{left + (right - left) * point.x / last_x, bottom - height * point.y / (rows * step.y)};
    };
    for (int index = 0; index <= rows; ++index) {
      const double y = place({0, index * step.y}).y;
      line({left, y}, {right, y}, index == 0 ? ink : faint);
      text({left - 8, y + 4}, axis_text(index * step.y), "end");
    }
    for (int index = 0; index * step.x <= last_x; ++index) {
      text({place({index * step.x, 0}).x, bottom + 16},
           chart.x_names.empty() ? axis_text(index * step.x) : chart.x_names.at(index));
    }
    text({(left + right) / 2, bottom + 34}, chart.x_label);
    body_ += fmt::format("<polyline fill='none' stroke='{}' stroke-width='2' points='", blue);
    for (const Point& point : chart.points) body_ += fmt::format("{:.1f},{:.1f} ", place(point).x, place(point).y);
    body_ += "'/>\n";
    top_ = bottom + 40;
  }

  std::string document() const {
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif'>\n<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
        width, top_ + 10, body_);
  }

 private:
  // Labels are the harness's own words, and hold no markup.
  void text(Point at, std::string_view words, std::string_view anchor = "middle", int size = 12) {
    body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' font-size='{}' fill='{}'>{}</text>\n", at.x,
                         at.y, anchor, size, ink, words);
  }

  void line(Point from, Point to, std::string_view colour) {
    body_ += fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}' stroke='{}'/>\n", from.x, from.y, to.x,
                         to.y, colour);
  }

  std::string body_;
  double top_{};
};

}  // namespace

std::string svg_plot(const std::string& title, const std::vector<Bar>& bars, const std::vector<LineChart>& charts) {
  Canvas canvas;
  canvas.heading(title, 17);
  if (!bars.empty()) canvas.bars(bars);
  for (const LineChart& chart : charts) {
    if (chart.points.size() > 1) canvas.chart(chart);
  }
  return canvas.document();
}

std::string figure_text(double value) {
  if (value < 100) return fmt::format("{:.3g}", value);
  std::string digits = fmt::format("{:.0f}", value);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(digits.begin() + at, ',');
  return digits;
}

}  // namespace tablecue::bench
