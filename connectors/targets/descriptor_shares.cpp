#include "connectors/targets/descriptor_shares.h"

#include <algorithm>

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "connectors/targets/posix.h"

namespace tablecue {
namespace {

// The server's connections may take half. A command holds two and a request one, so an eighth of the
// limit for each leaves an eighth of the descriptors to the database at the worst moment.
constexpr std::size_t limit_per_run = 8;

std::size_t affordable(std::size_t wanted, std::string_view what) {
  rlimit descriptors{};
  checked(getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
  const std::size_t share = std::max<std::size_t>(descriptors.rlim_cur / limit_per_run, 1);
  if (share < wanted) spdlog::info("the limit of {} open files caps {} at {}", descriptors.rlim_cur, what, share);
  return std::min(wanted, share);
}

}  // namespace

std::size_t affordable_commands(std::size_t wanted) { return affordable(wanted, "running commands"); }

std::size_t affordable_requests(std::size_t wanted) { return affordable(wanted, "requests to targets"); }

}  // namespace tablecue
