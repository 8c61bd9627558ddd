// tablecue-bench-job PORT: the command that the harness's jobs run. It posts the time at which it began, and the run
// document on its standard input, to the harness. It needs the C library alone, to load as fast as any plain program.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include <netinet/in.h>
#include <unistd.h>

int main(int count, char** arguments) {
  timespec began{};
  clock_gettime(CLOCK_MONOTONIC, &began);
  if (count != 2) {
    std::fputs("usage: tablecue-bench-job PORT < DOCUMENT\n", stderr);
    return 2;
  }
  char* document = nullptr;
  std::size_t capacity = 0;
  const bool has_document = getdelim(&document, &capacity, '\0', stdin) > 0;
  const char* const body = has_document ? document : "";

  const sockaddr_in address{AF_INET, htons(std::atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}, {}};
  const int harness = socket(AF_INET, SOCK_STREAM, 0);
  std::array<char, 256> reply{};
  const bool reported = harness >= 0 &&
                        connect(harness, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                        dprintf(harness, "POST / HTTP/1.1\r\nBegan-At-Nanos: %ld%09ld\r\nContent-Length: %zu\r\n\r\n%s",
                                began.tv_sec, began.tv_nsec, std::strlen(body), body) > 0 &&
                        read(harness, reply.data(), reply.size()) > 0;
  if (!reported) std::perror("cannot report to tablecue-bench");
  std::free(document);
  return reported ? 0 : 1;
}
