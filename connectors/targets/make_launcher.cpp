#include "connectors/targets/make_launcher.h"

#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include <sys/syscall.h>
#include <unistd.h>

#include "base/check.h"
#include "base/environment.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/network.h"
#include "connectors/targets/shim_spawner.h"
#include "rules/definition/secrets.h"

namespace tablecue {
namespace {

class ThreadLauncher final : public Launcher {
 public:
  explicit ThreadLauncher(LaunchSettings settings) : shims_(std::move(settings)), thread_([this] { run(); }) {}

  ~ThreadLauncher() override {
    // After the commands that wait for their turn, which another node would have to call unknown.
    Pending stop;
    loop_.post([&] { stop = loop_.in_turn([this] { loop_.stop(); }); });
    thread_.join();
  }

  void launch(Attempt attempt, AttemptObserver observer) override {
    loop_.post([this, attempt = std::move(attempt), observer = std::move(observer)]() mutable {
      auto& follower = followers_[attempt.id];
      TC_CHECK(follower == nullptr);
      follower = follow({paths_of(data_dir(), attempt.id), std::move(attempt), std::move(observer)});
      follower->start();
    });
  }

  void cancel(const AttemptId& id) override {
    loop_.post([this, id] {
      const auto found = followers_.find(id);
      if (found != followers_.end() && !found->second->ended()) found->second->cancel();
    });
  }

  void release(const AttemptId& id) override {
    loop_.post([this, id] {
      const auto found = followers_.find(id);
      if (found == followers_.end()) return remove_attempt_files(paths_of(data_dir(), id));
      found->second->silence();
      found->second->release([this, id] { loop_.post([this, id] { followers_.erase(id); }); });
    });
  }

  void renew_access(const std::vector<std::shared_ptr<const JobSpec>>& jobs) override {
    loop_.post([this, jobs] {
      std::multimap<std::string_view, Follower*> by_job;
      for (const auto& [id, follower] : followers_) by_job.emplace(follower->job(), follower.get());
      for (const auto& job : jobs) {
        // The loader has accepted the values of its secrets, so this throws nothing.
        for (auto [at, end] = by_job.equal_range(job->name); at != end; ++at)
          at->second->renew_access(with_secrets(job->run->target, environment_variable));
      }
    });
  }

  std::string files_id() const override { return files_id_.get(); }

 private:
  const std::string& data_dir() const { return shims_.settings().data_dir; }

  std::unique_ptr<Follower> follow(Launch launch) {
    static_assert(std::variant_size_v<Target> == 3, "Each kind of target needs its follower.");
    const Target& target = launch.attempt.target;
    if (std::holds_alternative<CommandTarget>(target)) return follow_command(loop_, shims_, std::move(launch));
    if (std::holds_alternative<EngineTarget>(target)) return follow_engine(network_, std::move(launch));
    return follow_http(network_, std::move(launch));
  }

  void run() {
    // Signals are for other threads: here they would interrupt system calls, and SIGPIPE would end the process.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    try {
      loop_.run();
    } catch (const std::exception& error) {
      fail_process(fmt::format("the launcher failed: {}", error.what()));
    }
  }

  ShimSpawner shims_;
  mutable FilesId files_id_{data_dir()};
  Network network_;
  EventLoop& loop_{network_.loop};
  std::map<AttemptId, std::unique_ptr<Follower>> followers_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Launcher> make_launcher(LaunchSettings settings) {
  settings.data_dir = std::filesystem::absolute(settings.data_dir);
  settings.shim_path = std::filesystem::absolute(settings.shim_path);
  const std::string complaint = fmt::format("cannot run {}, which starts commands", settings.shim_path);
  checked(access(settings.shim_path.c_str(), X_OK), complaint);
  const Descriptor probe(checked(syscall(SYS_pidfd_open, getpid(), 0), "following commands needs pidfd_open"));
  std::filesystem::create_directories(settings.data_dir);
  make_attempt_folders(settings.data_dir);
  return std::make_unique<ThreadLauncher>(std::move(settings));
}

}  // namespace tablecue
