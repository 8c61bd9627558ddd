#include "app/daemon/configuration.h"

#include <spdlog/spdlog.h>

#include "app/config/found.h"
#include "app/daemon/discovery.h"
#include "app/daemon/table_checks.h"
#include "app/daemon/wait.h"
#include "storage/records/definitions.h"
#include "storage/records/keys.h"

namespace tablecue {
namespace {

// The views may have changed together with the file, so those that do not fit it are lost until they are looked up.
Config with_stored_found(const Config& config, Found found, WallTime now) try {
  return with_found(config, found);
} catch (const ConfigError&) {
  for (auto& [name, table] : found.tables) {
    FoundTable lost = *table;
    lost.gone_at = now;
    if (lost.is_view()) table = std::make_shared<const FoundTable>(std::move(lost));
  }
  return with_found(config, found);
}

LastGood last_good_in(const Database& database) {
  return {[&database] { return stored_definitions(database, ""); }};
}

// It refuses the teams that a reload would.
Config load_with_teams(const Node& node, const Caller& caller) {
  const TextMap definitions = stored_definitions(node.database, "");
  for (LastGood last_good = last_good_in(node.database);;) {
    Config config;
    try {
      config = node.secrets.load(node.source, config::found_in(definitions), last_good, NodeStore::reuse());
    } catch (const ConfigError&) {
      config = node.secrets.load(node.source, {}, last_good, NodeStore::reuse());  // See with_stored_found.
    }
    const std::size_t refused_before = last_good.refused.size();
    last_good.refused.merge(check_edited_team_tables(config, definitions, caller));
    if (last_good.refused.size() == refused_before) return config;
  }
}

}  // namespace

Config complete_from_database(Config config, const Node& node, WallTime now, const Caller& caller) {
  if (!config.teams.empty()) config = load_with_teams(node, caller);
  if (config.searches.empty()) return config;
  return with_stored_found(config, config::found_in(stored_definitions(node.database, config::found_prefix)), now);
}

Config read_new_config(const Node& node, const Config& in_force, std::span<const TableSpec> tables,
                       const Caller& caller, std::vector<std::string>& warnings) try {
  LastGood last_good = last_good_in(node.database);
  const auto load = [&](const Found& found) {
    return node.secrets.load(node.source, found, last_good, NodeStore::reuse());
  };
  while (true) {
    Config config = load(in_force.found);
    require_same_settings(config, in_force, node.source);
    config = with_searches_made(std::move(config), in_force.searches, load, caller);
    Findings findings = check_tables(new_and_edited(config.tables, tables), config, caller);
    if (caller.stop.stop_requested()) throw Refusal(Refusal::Kind::unavailable, "the daemon is stopping");
    const std::size_t refused_before = last_good.refused.size();
    last_good.refused.merge(findings.mistakes_by_team);
    if (last_good.refused.size() > refused_before) continue;
    findings.refuse_mistakes(node.source.file.string());
    warnings = std::move(findings.warnings);
    return config;
  }
} catch (const ConfigError& error) {
  throw refused_reload(error);
}

std::shared_ptr<const TlsIdentity> read_new_identity(const Config& config) try {
  return load_identity_and_warn(config);
} catch (const ConfigError& error) {
  throw refused_reload(error);
}

void store_definitions(Journal& journal, Config& config) {
  if (config.definitions.empty()) return;
  std::vector<Batch> batches = definition_changes(journal.durable(), config.definitions);
  if (config.searches.empty()) config.definitions.clear();
  // After a crash in between, no digest stands for half of them.
  if (config.journal.postgres.empty()) batches.insert(batches.begin(), Batch{{{keys::sources(), std::nullopt}}});
  constexpr std::size_t batches_at_once = 128;  // No commit waits behind more.
  for (std::size_t index = 0; index < batches.size(); ++index) {
    if (index % batches_at_once == batches_at_once - 1) submit_and_wait(journal, {});
    journal.submit(std::move(batches[index]), {});
  }
  submit_and_wait(journal, config.sources.empty() ? Batch{} : Batch{{{keys::sources(), config.sources}}});
}

Config settings_of(const Config& config) {
  return {.listen = config.listen,
          .data_dir = config.data_dir,
          .instance = config.instance,
          .journal = config.journal,
          .limits = config.limits,
          .tls = config.tls};
}

void require_same_settings(const Config& config, const Config& settings, const ConfigSource& source) {
  for (const auto& [key, is_same] : {std::pair{"listen", config.listen == settings.listen},
                                     {"data_dir", config.data_dir == settings.data_dir},
                                     {"instance", config.instance == settings.instance},
                                     {"journal", config.journal == settings.journal},
                                     {"limits", config.limits == settings.limits}}) {
    if (!is_same) throw ConfigError(fmt::format("{}: a change to `{}` needs a restart.", source.file.string(), key));
  }
  if (config.tls.certificate.empty() != settings.tls.certificate.empty()) {
    throw ConfigError(fmt::format("{}: switching `tls` on or off needs a restart.", source.file.string()));
  }
}

Refusal refused_reload(const ConfigError& error) {
  return {Refusal::Kind::bad_input,
          fmt::format("{}\nThe reload is refused; the configuration in force stays.", error.what())};
}

std::shared_ptr<const TlsIdentity> load_identity_and_warn(const Config& config) {
  auto identity = load_identity(config);
  for (const std::string& warning : security_warnings(config, identity.get())) spdlog::warn("{}", warning);
  return identity;
}

}  // namespace tablecue
