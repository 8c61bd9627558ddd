#include "bench/system.h"

#include <charconv>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

namespace tablecue::bench {
namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    std::signal(number, [](int) { interrupted = 1; });
  }
}

void throw_if_interrupted() {
  if (interrupted != 0) throw Interrupted{};
}

void pause_for(Span span) {
  constexpr Span longest_nap = std::chrono::milliseconds(100);
  for (const Time end = now() + span; now() < end;) {
    std::this_thread::sleep_for(std::min(end - now(), longest_nap));
    throw_if_interrupted();
  }
}

int checked(int result, std::string_view what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), std::string(what));
  return result;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Scratch::Scratch(const fs::path& parent) {
  const fs::path folder = parent.empty() ? fs::temp_directory_path() : fs::absolute(parent);
  std::string name = folder / "tablecue-bench-XXXXXX";
  checked(mkdtemp(name.data()) == nullptr ? -1 : 0, "cannot make a folder in " + folder.string());
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_text(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

void write_text(const fs::path& path, std::string_view text) {
  std::ofstream file(path);
  checked(file << text << std::flush ? 0 : -1, "cannot write " + path.string());
}

double number_after(std::string_view text, std::string_view label) {
  if (const auto at = text.find(label); at != text.npos) {
    const auto start = std::min(text.find_first_not_of(" \t", at + label.size()), text.size());
    double number{};
    if (std::from_chars(text.data() + start, text.data() + text.size(), number).ec == std::errc{}) return number;
  }
  throw std::runtime_error(fmt::format("expected a number after {} in: {:.500}", label, text));
}

std::string beside_this_program(std::string_view name) {
  const fs::path path = fs::read_symlink("/proc/self/exe").parent_path() / name;
  if (!fs::exists(path)) throw std::runtime_error(path.string() + " is missing. Build the target tablecue-bench.");
  return path;
}

std::string daemon_program(const fs::path& chosen) {
  return chosen.empty() ? beside_this_program("tablecue") : chosen.string();
}

void raise_descriptor_limit() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace tablecue::bench
