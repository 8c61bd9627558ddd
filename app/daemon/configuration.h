#pragma once

// How a node reads, checks and stores its configuration, at a start and at a reload.

#include "app/daemon/leader.h"

namespace tablecue {

// Adds what only the database has: teams' last good definitions, and what discovery has found.
Config complete_from_database(Config config, const Node& node, WallTime now, const Caller& caller);

// For a reload. It asks catalogs and stores about the tables that are not as in `tables`. Throws a Refusal.
Config read_new_config(const Node& node, const Config& in_force, std::span<const TableSpec> tables,
                       const Caller& caller, std::vector<std::string>& warnings);
std::shared_ptr<const TlsIdentity> read_new_identity(const Config& config);

// Returns once they are durable. It takes them out of `config` unless discovery needs them, to spare memory.
void store_definitions(Journal& journal, Config& config);

// The settings that a reload cannot change.
Config settings_of(const Config& config);
// Throws a ConfigError if they differ.
void require_same_settings(const Config& config, const Config& settings, const ConfigSource& source);

Refusal refused_reload(const ConfigError& error);

// Logs what is wrong with it, or with the lack of one. Throws a ConfigError.
std::shared_ptr<const TlsIdentity> load_identity_and_warn(const Config& config);

}  // namespace tablecue
