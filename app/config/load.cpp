#include "app/config/load.h"

#include <set>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "app/config/access.h"
#include "app/config/catalogs.h"
#include "app/config/definitions.h"
#include "app/config/feeds.h"
#include "app/config/files.h"
#include "app/config/found.h"
#include "app/config/jobs.h"
#include "app/config/outbound.h"
#include "app/config/parsed_files.h"
#include "app/config/patterns.h"
#include "app/config/reader.h"
#include "app/config/schedule.h"
#include "app/config/secret_values.h"
#include "app/config/settings.h"
#include "app/config/stores.h"
#include "app/config/tables.h"
#include "app/config/teams.h"
#include "base/address.h"
#include "base/glob.h"
#include "base/text.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace config {
namespace {

namespace fs = std::filesystem;

// Loads one configuration: first every file and its variables, then tables, views and jobs, so that the order of
// files and sections never matters.
class Loader {
 public:
  Loader(const fs::path& file, const TextMap& overrides, Includes includes, const Found& found, Reuse reuse = {})
      : file_(file),
        reuse_(std::move(reuse)),
        found_(found),
        includes_(includes),
        main_(mistakes_.add_file(file.native())),
        variables_(tree_, mistakes_, overrides) {}

  Config load(std::optional<std::string> text) {
    if (!mistakes_.attempt([&] { read_main_file(std::move(text)); }) || has_unread_file_) mistakes_.stop_if_any();
    if (skips_teams_ && !config_.teams.empty()) {
      mistakes_.stop_if_any();
      return std::move(config_);
    }
    variables_.check(refused_.empty());
    if (reuse_.create_folder && config_.teams.empty() && config_.journal.postgres.empty()) {
      config_.sources = digest_of({folder_.native(), parsed_.digests(), variables_.stored_values()});
      has_definitions_ = parsed_.are_all_known() && reuse_.has_definitions && reuse_.has_definitions(config_);
    }
    Config config = read_definitions(!config_.smtp.url.empty());
    if (!config.searches.empty() || parsed_.digests().empty()) config.sources.clear();
    if (reuse_.create_folder) keep_parsed_files(config);
    for (const std::string& job : jobs_of_new_teams_) {
      if (config.definitions.contains(job)) continue;
      mistakes_.stop(main_, fmt::format("the job {} would be lost, since its team has no last good definitions yet",
                                        quote(job.substr(job.find('/') + 1))));
    }
    return config;
  }

  // With `stored` in the place of the files of the teams in `refused`.
  std::variant<Config, FailedLoad> load_without(const TextMap& refused, const TextMap& stored, bool skips_teams) try {
    refused_ = refused;
    stored_ = &stored;
    skips_teams_ = skips_teams;
    return load(std::nullopt);
  } catch (const ConfigError& error) {
    FailedLoad failed{error.what()};
    for (const TeamSpec& team : config_.teams) {
      failed.teams.push_back(team.name);
      std::string own = mistakes_.listing([&](Place place) { return around_.team_at(place).name == team.name; });
      if (!own.empty()) failed.mistakes_by_team[team.name] = std::move(own);
    }
    return failed;
  }

  Config load_offline(StandIns& stand_ins) {
    variables_.go_offline(stand_ins);
    mistakes_.excuse_with([&](Place place, const std::string& mistake) { return stand_ins.excuse(place, mistake); });
    return load(std::nullopt);
  }

  StorageSettings load_storage(const std::string& location) {
    is_for_storage_ = true;
    mistakes_.attempt([&] {
      read_main_file(std::nullopt);
      if (location.empty()) return;
      for (const Entry& entry : storage_entries_) {
        if (entry.key.text == "outbound")
          around_.outbound = read_outbound(reader_, reader_.value_of(entry.value, entry.key.text), folder_);
      }
      for (const Entry& entry : storage_entries_) {
        if (entry.key.text != "stores") continue;
        around_.stores = std::make_shared<const Stores>(
            read_stores(reader_, reader_.value_of(entry.value, entry.key.text), around_, location));
      }
    });
    mistakes_.stop_if_any();
    return {config_.data_dir, *around_.stores};
  }

  Config load_stored(const TextMap& definitions) {
    around_.folder = folder_ = std::string(parse_definition(definitions.at(folder_key)).as_string());
    variables_.expect_stored_text(main_);
    const auto teams = team_files_in(definitions);
    TextMap rest = teams.empty() ? TextMap{} : definitions;
    for (const auto& [team, files] : teams) {
      config_.teams.push_back({team, files.globs});
      read_last_good(team, files, definitions);
      for (const std::string& name : files.definitions) rest.erase(name);
    }
    read_top(tree_.add(document_of(teams.empty() ? definitions : rest), main_));
    return read_definitions(true);  // The mail server is no definition, and was there when these were made.
  }

  const Surroundings& surroundings() const { return around_; }

 private:
  Config read_definitions(bool has_smtp) {
    read_tables_and_jobs(has_smtp);
    if (!has_definitions_) {
      // All of it has been read within the limits, so this second walk is not charged to them.
      Reader reader(tree_, mistakes_, variables_);
      config_.definitions = definitions_of(reader, sections_, around_, config_.found);
    }
    for (const auto& [name, whole] : reduced_jobs_) config_.definitions[name] = whole;
    return std::move(config_);
  }

  void read_tables_and_jobs(bool has_smtp) {
    around_.has_smtp = has_smtp;
    for (const FeedSpec& feed : config_.feeds) around_.feeds.push_back(feed.name);
    Tables tables(reader_, around_, found_);
    tables.reserve(count_entries("tables"));
    read_sections("tables", "table", [&](const Entry& entry) { tables.read_table(entry); });
    read_sections("views", "view", [&](const Entry& entry) { tables.read_view(entry); });
    tables.resolve();
    Jobs jobs(reader_, tables, config_.pools, around_);
    read_sections("jobs", "job", [&](const Entry& entry) { jobs.read_job(entry); });
    jobs.give_to(config_);
    tables.give_to(config_);
    mistakes_.stop_if_any();
  }

  void keep_parsed_files(Config& config) const try {
    parsed_.keep(config.data_dir, reuse_.create_folder);
  } catch (const std::runtime_error& error) {
    config.warnings.push_back(fmt::format("the next start will have to parse the files again: {}", error.what()));
  }

  // From that line alone, since the point is not to parse the rest. A wrong one only finds no parsed file.
  void look_in_data_dir(std::string_view text) try {
    const std::size_t key = text.starts_with("data_dir:") ? 0 : text.find("\ndata_dir:");
    const std::string line(key == text.npos ? "" : text.substr(key, text.find('\n', key + 1) - key));
    parsed_.look_in(line.empty() ? config_.data_dir : load_config_text(line, file_, {}, Includes::refuse).data_dir);
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): the whole file will show a true mistake.
  }

  void read_main_file(std::optional<std::string> text) {
    if (!text) text = read_config_file(file_, bytes_left_, main_);
    std::error_code error;
    around_.folder = folder_ = fs::absolute(file_, error).lexically_normal().parent_path();
    if (error) throw Mistake(main_, "cannot be found: " + error.message());
    config_.data_dir = path_from(folder_, "data");
    is_new(file_);
    if (reuse_.create_folder) look_in_data_dir(*text);
    const Node root = parse(std::move(*text), main_);
    if (root.kind == Node::Kind::null) throw Mistake(main_, "is empty. Declare tables and jobs in it");
    read_top(root);
  }

  // An editor that is saving a file leaves it blank for a moment. To accept that would remove the file's jobs.
  Node parse(std::string bytes, Place file) {
    if (bytes.size() > bytes_left_) throw Mistake(file, fmt::format("is larger than {} MiB", max_config_bytes >> 20));
    bytes_left_ -= bytes.size();
    return parsed_.add(std::move(bytes), file, [&](std::string unknown) {
      std::string text = decode_text(std::move(unknown), file);
      if (trimmed(text).empty()) throw Mistake(file, "is empty. Declare tables and jobs in it");
      return tree_.parse(std::move(text), file);
    });
  }

  // An included file matters here only for its variables, and one that is missing is a mistake where it is used.
  void read_storage_keys(const Node& root) {
    const std::vector<Entry> entries = reader_.entries_of(reader_.value_of(root, "the file"), "a key");
    const auto read = [&](const std::string& key, const ReadValue& read_value) {
      for (const Entry& entry : entries) {
        if (entry.key.text == key) read_value(reader_.value_of(entry.value, key));
      }
    };
    read("variables", [&](const Value& value) { read_variables(reader_, value); });
    if (root.place.file != main_.file) return;
    mistakes_.set_aside([&] { read("include", [&](const Value& value) { read_includes(value); }); });
    read("data_dir", [&](const Value& value) { config_.data_dir = as_path(value, folder_); });
    storage_entries_ = entries;
  }

  void read_top(const Node& root) {
    if (is_for_storage_) return read_storage_keys(root);
    const auto main_only = [&](std::string_view name, const ReadValue& read) -> Key {
      if (root.place.file == main_.file) return {name, read};
      const auto refuse = [](const Value& value) { value.refuse("belongs in the main file, not in an included one"); };
      return {name, refuse, Key::Presence::misplaced};
    };
    const auto kept = [&](const Value& section) { return sections_.emplace_back(section); };
    reader_.read_keys(
        reader_.value_of(root, "the file"),
        {{"variables", [&](const Value& value) { read_variables(reader_, value); }},
         main_only("teams", [&](const Value& value) { read_teams(value); }),
         main_only("include", [&](const Value& value) { read_includes(value); }),
         main_only("auth", [&](const Value& value) { read_auth(value); }),
         main_only("tls", [&](const Value& value) { config_.tls = read_tls(reader_, value, folder_); }),
         main_only("listen", [&](const Value& value) { read_listen(value); }),
         main_only("data_dir", [&](const Value& value) { read_data_dir(value); }),
         main_only("instance", [&](const Value& value) { config_.instance = as_name(value); }),
         main_only("retention_days", [&](const Value& value) { config_.retention = as_retention(value); }),
         main_only("journal", [&](const Value& value) { config_.journal = read_journal(reader_, value); }),
         main_only("limits", [&](const Value& value) { config_.limits = read_limits(reader_, value); }),
         {"tables", kept},
         {"views", kept},
         {"jobs", kept},
         main_only("outbound", [&](const Value& value) { read_defaults_for_outbound(kept(value)); }),
         main_only("stores",
                   [&](const Value& value) {
                     around_.stores = std::make_shared<const Stores>(read_stores(reader_, kept(value), around_));
                   }),
         main_only("catalogs",
                   [&](const Value& value) { around_.catalogs = read_catalogs(reader_, kept(value), around_); }),
         main_only("discover",
                   [&](const Value& value) { around_.patterns = read_patterns(reader_, kept(value), around_); }),
         main_only("pools", [&](const Value& value) { config_.pools = read_pools(reader_, kept(value)); }),
         main_only("feeds", [&](const Value& value) { config_.feeds = read_feeds(reader_, kept(value)); }),
         main_only("smtp", [&](const Value& value) { config_.smtp = read_smtp(reader_, value, around_); })});
  }

  void read_defaults_for_outbound(const Value& map) {
    around_.outbound = read_outbound(reader_, map, folder_);
    if (around_.outbound.proxy.empty() && !around_.outbound.no_proxy.empty())
      config_.warnings.emplace_back("outbound has no_proxy without proxy, to no effect.");
  }

  void read_data_dir(const Value& value) {
    config_.data_dir = as_path(value, folder_);
    if (is_address(value.text))
      config_.warnings.emplace_back("data_dir looks like an address, but names a folder on this machine.");
  }

  // Before the main file's own `include`, which must not take their files.
  void read_teams(const Value& map) {
    reader_.read_entries(map, "the team", [&](const Entry& entry) {
      if (entry.key.written) entry.key.refuse("cannot come from the environment");
      TeamSpec team{as_name(entry.key)};
      std::optional<Value> patterns;
      reader_.read_keys(
          reader_.value_of(entry.value, "the team"),
          {{"jobs", [&](const Value& value) { team.jobs = read_job_globs(reader_, value); }, Key::Presence::required},
           {"include", [&](const Value& value) { patterns = value; }, Key::Presence::required}});
      config_.teams.push_back(team);
      if (!patterns || team.jobs.empty()) return;
      team_ = &team;
      const std::shared_ptr<void> unset(nullptr, [this](void*) { team_ = nullptr; });
      if (!passes_over_team()) add_file("team " + quote(team.name));
      read_includes(*patterns);
      if (refused_.contains(team.name)) read_last_good(team);
    });
  }

  bool passes_over_team() const { return team_ != nullptr && (skips_teams_ || refused_.contains(team_->name)); }

  Place add_file(std::string_view name) {
    const Place file = mistakes_.add_file(name);
    if (team_ != nullptr) around_.teams[file.file] = *team_;
    return file;
  }

  void read_last_good(const TeamSpec& team) {
    const auto teams = team_files_in(*stored_);
    if (teams.contains(team.name)) return read_last_good(team.name, teams.at(team.name), *stored_);
    // Its jobs may have just been moved out of the main file.
    for (const auto& [name, json] : *stored_) {
      if (name.starts_with("jobs/") && matches_any_glob(team.jobs, name.substr(name.find('/') + 1)))
        jobs_of_new_teams_.push_back(name);
    }
  }

  void read_last_good(const std::string& team, const TeamFiles& files, const TextMap& stored) {
    const Place file = mistakes_.add_file("the last good definitions of team " + quote(team));
    around_.teams[file.file] = {team, files.globs};
    variables_.expect_stored_text(file);
    TextMap definitions;
    for (const std::string& name : files.definitions) {
      const auto found = stored.find(name);
      if (found == stored.end()) continue;
      const auto reduced = name.starts_with("jobs/") ? without_missing_variables(found->second) : std::nullopt;
      if (reduced) reduced_jobs_.insert(*found);
      definitions[name] = reduced.value_or(found->second);
    }
    read_top(tree_.add(document_of(definitions), file));
  }

  void read_auth(const Value& map) {
    has_auth_ = true;
    config_.tokens = read_tokens(reader_, map);
  }

  // After read_auth.
  void read_listen(const Value& value) {
    config_.listen = as_listen_address(value);
    if (has_auth_ || is_loopback(config_.listen)) return;
    value.refuse_as("Without tokens under auth, the daemon listens on loopback only: 127.0.0.1, localhost or [::1]");
  }

  void read_includes(const Value& patterns) {
    if (includes_ == Includes::refuse) patterns.refuse("is not allowed here");
    if (patterns.node.kind == Node::Kind::text) {
      include(patterns);
    } else {
      reader_.read_items(patterns, [&](const Value& pattern) { include(pattern); });
    }
  }

  void include(const Value& pattern) {
    if (as_text(pattern).empty()) pattern.refuse("is empty");
    std::vector<fs::path> paths;
    try {
      paths = match_files(folder_, pattern.text, pattern.node.place);
      // A checkout or a mount that has failed must not remove a team's jobs.
      const fs::path above = (folder_ / pattern.text.substr(0, pattern.text.find_first_of("*?["))).parent_path();
      if (std::error_code error; team_ != nullptr && !fs::is_directory(above, error))
        throw Mistake(pattern.node.place, "names a folder that is not there");
    } catch (const Mistake& mistake) {
      if (passes_over_team()) return;
      has_unread_file_ = true;
      throw Mistake(team_ != nullptr ? add_file("team " + quote(team_->name)) : mistake.place(),
                    fmt::format("include {} {}", pattern.shown(), mistake.what()));
    }
    for (const fs::path& path : paths) {
      if (!is_new(path) || passes_over_team()) continue;
      const fs::path name = (file_.parent_path() / path.lexically_proximate(folder_)).lexically_normal();
      const Place file = add_file(pattern.written.value_or(name));
      const bool was_read =
          mistakes_.attempt([&] { read_top(parse(read_config_file(path, bytes_left_, file), file)); });
      has_unread_file_ = has_unread_file_ || !was_read;
    }
  }

  bool is_new(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return files_.insert(error ? path : real).second;
  }

  std::size_t count_entries(std::string_view key) const {
    std::size_t count = 0;
    for (const Value& section : sections_) {
      if (section.label == key && section.node.kind == Node::Kind::map) count += section.node.size / 2;
    }
    return count;
  }

  void read_sections(std::string_view key, std::string_view kind, const std::function<void(const Entry&)>& read) {
    for (const Value& section : sections_) {
      if (section.label != key) continue;
      mistakes_.attempt([&] {
        reader_.read_entries(section, "the name", [&](const Entry& entry) {
          mistakes_.set_subject(fmt::format("{} {}", kind, entry.key.shown()));
          mistakes_.attempt([&] { read(entry); });
          mistakes_.set_subject("");
        });
      });
    }
  }

  fs::path file_;
  Reuse reuse_;
  const Found& found_;
  Includes includes_;
  fs::path folder_;
  Mistakes mistakes_;
  Place main_;
  Tree tree_;
  ParsedFiles parsed_{tree_};
  Variables variables_;
  Reader reader_{tree_, mistakes_, variables_};
  std::set<std::string> files_;
  std::size_t bytes_left_{max_config_bytes};
  bool is_for_storage_{};
  std::vector<Entry> storage_entries_;  // Then those of the main file.
  TextMap refused_;
  const TextMap* stored_{};
  bool skips_teams_{};
  const TeamSpec* team_{};                      // Whose files are being read.
  std::vector<std::string> jobs_of_new_teams_;  // Stored ones, where such a team is refused.
  TextMap reduced_jobs_;                        // As they stay stored, though they were read without_missing_variables.
  bool has_auth_{};
  bool has_definitions_{};       // They are stored already.
  bool has_unread_file_{};       // Then every name that it declares would be reported as undeclared.
  std::vector<Value> sections_;  // Those that hold definitions, each with its key as its label.
  Surroundings around_;
  Config config_;
};

}  // namespace
}  // namespace config

Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides, const Found& found) {
  return config::Loader(file, variable_overrides, Includes::read, found).load(std::nullopt);
}

Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides, const Found& found,
                   std::vector<std::string>& secrets, const LastGood& last_good, const Reuse& reuse) {
  std::optional<TextMap> stored;
  const auto load_without = [&](TextMap refused) {
    refused.insert(last_good.refused.begin(), last_good.refused.end());
    if (!refused.empty() && !stored) stored = last_good.stored();
    const TextMap none;
    config::Loader loader(file, variable_overrides, Includes::read, found, reuse);
    auto result = loader.load_without(refused, stored ? *stored : none, last_good.is_to_come);
    if (const auto* const failed = std::get_if<config::FailedLoad>(&result); failed != nullptr && !last_good.stored)
      throw ConfigError(failed->mistakes);
    config::add_credentials(loader.surroundings(), secrets);
    return result;
  };
  Config config = config::load_around_mistakes(load_without);
  for (TeamSpec& team : config.teams) {
    if (last_good.refused.contains(team.name)) team.error = last_good.refused.at(team.name);
  }
  config::add_secrets(config, secrets);
  return config;
}

Config load_config_offline(const std::filesystem::path& file, const TextMap& variable_overrides) {
  for (config::StandIns stand_ins;;) {
    try {
      Config config = config::Loader(file, variable_overrides, Includes::read, {}).load_offline(stand_ins);
      if (stand_ins.try_others()) continue;
      std::ranges::move(stand_ins.unchecked(), std::back_inserter(config.warnings));
      return config;
    } catch (const ConfigError&) {
      if (!stand_ins.try_others()) throw;
    }
  }
}

StorageSettings load_storage_settings(const std::filesystem::path& file, const TextMap& variable_overrides,
                                      const std::string& location) {
  return config::Loader(file, variable_overrides, Includes::read, {}).load_storage(location);
}

Config load_definitions(const TextMap& definitions) {
  return config::Loader("stored definitions", {}, Includes::refuse, config::found_in(definitions))
      .load_stored(definitions);
}

Config with_found(Config config, const Found& found) {
  Config next = config::Loader("the configuration", {}, Includes::refuse, found).load_stored(config.definitions);
  config.tables = std::move(next.tables);
  config.jobs = std::move(next.jobs);
  config.pools = std::move(next.pools);
  config.feeds = std::move(next.feeds);
  config.searches = std::move(next.searches);
  config.found = std::move(next.found);
  config.left_out = std::move(next.left_out);
  config.definitions = std::move(next.definitions);
  return config;
}

bool is_loopback(const ListenAddress& address) { return address.host == "::1" || address.host.starts_with("127."); }

Config load_config_text(std::string text, const std::filesystem::path& file, const TextMap& variable_overrides,
                        Includes includes) {
  return config::Loader(file, variable_overrides, includes, {}).load(std::move(text));
}

}  // namespace tablecue
