#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace tablecue::bench {

// CLOCK_MONOTONIC, which all processes of a machine share.
using Time = std::chrono::steady_clock::time_point;
using Span = std::chrono::steady_clock::duration;

inline Time now() { return std::chrono::steady_clock::now(); }
inline double in_seconds(Span span) { return std::chrono::duration<double>(span).count(); }
inline double in_millis(Span span) { return std::chrono::duration<double, std::milli>(span).count(); }
inline Span span_of(double seconds) { return std::chrono::round<Span>(std::chrono::duration<double>(seconds)); }

// Not a std::exception, so that it passes every handler but main's, and destructors end what was started.
struct Interrupted {};

// After the first, SIGINT, SIGTERM and SIGHUP make the other two throw Interrupted.
void catch_interrupts();
void throw_if_interrupted();
void pause_for(Span span);

// Returns the result of a system call, or throws its errno if it is negative.
int checked(int result, std::string_view what);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// A new folder in `parent` (if empty, in the system's temporary one), removed with all in it at the end.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& parent);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Empty if the file is missing.
std::string read_text(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, std::string_view text);

// The number that follows `label` in `text`. Throws if there is none.
double number_after(std::string_view text, std::string_view label);

// A file in the folder of this program. Throws if it is missing.
std::string beside_this_program(std::string_view name);

// `chosen`, or if that is empty the daemon beside this program.
std::string daemon_program(const std::filesystem::path& chosen);

void raise_descriptor_limit();

}  // namespace tablecue::bench
