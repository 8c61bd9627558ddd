#include "connectors/targets/posix.h"

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tablecue {
namespace {

constexpr std::size_t max_sent_descriptors = 4;

struct alignas(cmsghdr) ControlBytes : std::array<char, CMSG_SPACE(max_sent_descriptors * sizeof(int))> {};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

int checked(long result, std::string_view what) {
  const int error = errno;
  if (result < 0) throw std::system_error(error, std::generic_category(), std::string(what));
  return static_cast<int>(result);
}

bool is_shortage(int error) {
  return error == EAGAIN || error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOSPC ||
         error == EDQUOT || error == ENOLCK;
}

Descriptor open_file(const std::string& path, int flags) {
  return Descriptor(checked(open(path.c_str(), flags | O_CLOEXEC, 0666), path));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Pipe make_socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void send_descriptors(const Descriptor& socket, std::span<const int> descriptors, std::string_view note) {
  ControlBytes control{};
  iovec text{const_cast<char*>(note.data()), note.size()};
  msghdr message{nullptr, 0, &text, 1, control.data(), CMSG_SPACE(descriptors.size_bytes()), 0};
  cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  checked(sendmsg(socket.get(), &message, MSG_NOSIGNAL), "sendmsg");
}

SentDescriptors receive_descriptors(const Descriptor& socket) {
  ControlBytes control{};
  SentDescriptors sent{.note = std::string(PATH_MAX, '\0')};
  iovec text{sent.note.data(), sent.note.size()};
  msghdr message{nullptr, 0, &text, 1, control.data(), control.size(), 0};
  sent.note.resize(checked(recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC), "recvmsg"));
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  if (rights == nullptr) return sent;
  std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
  for (const int number : numbers) sent.descriptors.emplace_back(number);
  return sent;
}

void write_all(const Descriptor& file, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) bytes.remove_prefix(checked(write(file.get(), bytes.data(), bytes.size()), what));
}

std::string read_all(const Descriptor& file, std::string_view what) {
  std::string content;
  std::array<char, 16384> buffer;
  while (const int count = checked(read(file.get(), buffer.data(), buffer.size()), what)) {
    content.append(buffer.data(), count);
  }
  return content;
}

std::optional<std::string> read_if_present(const std::string& path) {
  const int number = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0 && errno == ENOENT) return std::nullopt;
  return read_all(Descriptor(checked(number, path)), path);
}

bool make_folder(const std::string& path) {
  const int result = mkdir(path.c_str(), 0777);
  return !(result < 0 && errno == EEXIST) && checked(result, path) == 0;
}

void sync_folder(const std::string& path) { checked(fsync(open_file(path, O_RDONLY | O_DIRECTORY).get()), path); }

Descriptor try_lock(const std::string& path) {
  Descriptor file = open_file(path, O_RDWR | O_CREAT);
  const int result = flock(file.get(), LOCK_EX | LOCK_NB);
  if (result < 0 && errno == EWOULDBLOCK) return {};
  checked(result, path);
  return file;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace tablecue
