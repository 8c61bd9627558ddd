// The files that commands are given: a Databricks bundle, and the commits of `simulate`.

#include <algorithm>

#include <boost/json/value.hpp>

#include "app/bundle/import.h"
#include "app/bundle/item.h"
#include "app/config/load.h"
#include "app/config/tree.h"
#include "app/daemon/backup_manifest.h"
#include "app/daemon/simulate_request.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

std::filesystem::path as_file(std::string_view name, std::string_view content) {
  static const TemporaryFolder folder;
  std::filesystem::remove(folder / name);  // Some file systems flush a file that is overwritten.
  write_file(folder / name, content);
  return folder / name;
}

// An include is a path. YAML has many spellings, so this goes by what was read.
bool names_other_files(const std::filesystem::path& file) try {
  return bundle::Files().read(file)["include"].is_set();
} catch (const config::Mistake&) {
  return false;  // The import stops at the same mistake.
}

bool check_bundle(std::string_view text) {
  const OneSecret secret;
  const std::filesystem::path file = as_file("databricks.yml", text);
  if (names_other_files(file)) return false;
  ImportedBundle imported;
  try {
    imported = import_bundle(file.parent_path(), "", {});
  } catch (const std::runtime_error& error) {
    INVARIANT(is_one_clean_line(error.what()));
    return false;
  }
  // Each is also a comment, which a line break would end.
  INVARIANT(std::ranges::all_of(imported.left_out, is_one_clean_line));
  INVARIANT(valid_utf8(imported.configuration) == imported.configuration);
  INVARIANT(config::Tree().parse(imported.configuration, {}).kind == config::Node::Kind::map);
  return true;
}

bool check_commit_file(std::string_view text) {
  static const Config config =
      load_config_text("tables: {a: {}}\njobs: {j: {trigger: {table_update: {table_names: [a]}}, run: {command: [x]}}}",
                       "/fuzz/tablecue.yaml", {}, Includes::refuse);
  // A replay starts nothing. Its span is fixed, so that a far timestamp cannot make it long.
  const auto replay = [](std::string_view commits) {
    return simulate_file(config, as_file("commits.jsonl", commits), {.since = "2026-01-01", .until = "2026-01-02"});
  };
  boost::json::value report;
  if (!is_accepted([&] { report = replay(text); })) return false;
  const bool is_plain_utf8 = text.starts_with('{') && text.find('\0') == text.npos;
  if (is_plain_utf8) INVARIANT(replay(fmt::format("\r\n{}\r\n", text)) == report);
  return true;
}

bool check_backup_manifest(std::string_view text) {
  const auto manifest = parse_backup_manifest(std::string(text));
  if (!manifest || manifest->files.empty()) return false;
  for (const BackupFile& file : manifest->files) {
    const std::filesystem::path path = (std::filesystem::path("/data") / file.name).lexically_normal();
    INVARIANT(path == "/data/high-water" || (path.parent_path() == "/data/db" && path.has_filename()));
  }
  INVARIANT(manifest_text(parse_backup_manifest(manifest_text(*manifest)).value()) == manifest_text(*manifest));
  return true;
}

const std::vector<std::string> backup_manifests{
    manifest_text({2, {{"high-water", {{"0-0", 16, "ab"}}}, {"db/CURRENT"}}})};

const std::vector<std::string> bundles{R"(bundle: {name: shop}
variables: {c: {default: main}, t: {type: complex, default: {quiet: 60}}, w: {lookup: {warehouse: W}}}
targets:
  dev: {default: true, mode: development, workspace: {host: "https://example.com/?o=1"}, variables: {c: dev}}
resources:
  jobs:
    a: &a
      trigger: {table_update: {table_names: ["${var.c}.s.t"], wait_after_last_change_seconds: "${var.t.quiet}"}}
      parameters: [{name: p, default: "${bundle.target} ${var.w} {{job.run_id}}"}]
      email_notifications: {on_failure: [a@example.com]}
    b: {<<: *a, tags: {k: v}, description: "${workspace.current_user.short_name}", tasks: [{task_key: k}]}
)",
                                       R"(bundle: {name: b}
presets: {trigger_pause_status: PAUSED}
resources:
  jobs:
    f: {trigger: {file_arrival: {url: /Volumes/c/in/}}, max_concurrent_runs: 2, queue: {enabled: false}}
    s: {schedule: {quartz_cron_expression: "0 0 2 * * ?", timezone_id: UTC}, timeout_seconds: 60}
    p: {trigger: {periodic: {interval: 1, unit: DAYS}}}
  pipelines: {clean: {name: Clean}}
)"};

const std::vector<std::string> commit_files{
    R"({"table": "a", "version": 2, "timestamp": "2026-01-01T09:00:00Z"}

{"table": "a", "version": 1, "timestamp": "2025-12-31T09:00:00Z"}
)",
    R"([{"table": "a", "id": "x", "timestamp": 1767258000000}, {"table": "b", "version": 1, "timestamp": 1767258000000}])"};

}  // namespace

std::vector<FuzzTarget> file_targets() {
  return {{"backup-manifest", check_backup_manifest, backup_manifests},
          {"bundle", check_bundle, bundles, 500},
          {"commit-file", check_commit_file, commit_files, 500}};
}

}  // namespace tablecue::testing
