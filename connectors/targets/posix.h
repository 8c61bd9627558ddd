#pragma once

// System calls that the daemon and the shim share. A failure throws std::system_error.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tablecue {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_{-1};
};

struct Pipe {
  Descriptor reader{};
  Descriptor writer{};
};

// Returns a system call's result, or throws errno if it is negative.
int checked(long result, std::string_view what);

// True for a lack of processes, descriptors, memory or disk space, which may pass.
bool is_shortage(int error);

// These are close-on-exec.
Descriptor open_file(const std::string& path, int flags);
Pipe make_pipe();
// Each end may read and write, and one write is one read.
Pipe make_socket_pair();

// Gives copies of the descriptors to the process at the other end of such a pair, with a note that is not empty.
void send_descriptors(const Descriptor& socket, std::span<const int> descriptors, std::string_view note);
struct SentDescriptors {
  std::vector<Descriptor> descriptors{};  // Fewer than were sent, if this process has no room for them.
  std::string note{};                     // Empty once the other end is closed.
};
SentDescriptors receive_descriptors(const Descriptor& socket);

void write_all(const Descriptor& file, std::string_view bytes, std::string_view what);
std::string read_all(const Descriptor& file, std::string_view what);

// Nothing only if the file is certainly missing.
std::optional<std::string> read_if_present(const std::string& path);

// False if it is there already.
bool make_folder(const std::string& path);
void sync_folder(const std::string& path);

// Locks the file, making it if need be. Empty if the lock is held. The lock lasts until every copy of the
// descriptor is closed, in whatever process.
Descriptor try_lock(const std::string& path);

// As exec takes them, with a null at the end.
std::vector<char*> pointers_to(const std::vector<std::string>& strings);

}  // namespace tablecue
