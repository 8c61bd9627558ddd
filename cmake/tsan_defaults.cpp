// Built into every program of a ThreadSanitizer build, since tests start some with an environment of their own.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer chooses these names.

// Otherwise a race in a daemon that its test kills would pass unseen.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

// Debian's RocksDB and CAF are not instrumented, so the sanitizer cannot see how they order their threads. A pattern
// matches any frame, and every actor runs under CAF's, so of CAF these name only a message's making and the shutdown.
extern "C" const char* __tsan_default_suppressions() {
  return "race:rocksdb::\n"
         "race:caf::anon_send\n"
         "race:caf::monitorable_actor::cleanup\n"
         "race:caf::actor_system::~actor_system\n"
         "race:~CafRuntime\n";
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
