// Built into every program of a ThreadSanitizer build, since tests start some with an environment of their own.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer chooses these names.

// Without the halt, a race in a daemon that its test kills would pass unseen. With a shorter history, the stack of a
// write inside RocksDB is soon forgotten, and no suppression can match it.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1 history_size=7"; }

// Debian's libraries are not instrumented, so the sanitizer cannot see how RocksDB orders its threads, how copies of an
// exception share its text, or how CAF shuts down. A pattern matches any frame, so none may name all of CAF.
extern "C" const char* __tsan_default_suppressions() {
  return "race:rocksdb::\n"
         "race:std::runtime_error::~runtime_error\n"
         "race:caf::monitorable_actor::cleanup\n"
         "race:caf::actor_system::~actor_system\n"
         "race:~CafRuntime\n";
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
