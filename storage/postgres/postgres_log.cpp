#include "storage/postgres/postgres_log.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "storage/postgres/connection.h"

namespace tablecue {
namespace {

using postgres::Connection;
using postgres::Parameter;
using postgres::Rows;

// A snapshot is due when the rows after it are larger than it is, and than this.
constexpr std::uint64_t min_bytes_between_snapshots = std::uint64_t{16} << 20;

// The data is compressed already. The lock keeps two nodes from making the tables at once.
constexpr const char* create_tables = R"(
  SELECT pg_advisory_xact_lock(hashtext('tablecue_tables'));
  CREATE TABLE IF NOT EXISTS tablecue_lease (
    instance text PRIMARY KEY, holder text NOT NULL DEFAULT '', term text NOT NULL DEFAULT '', expires_at timestamptz,
    restore_note text NOT NULL DEFAULT '');
  CREATE TABLE IF NOT EXISTS tablecue_log (
    instance text, index bigint, term text NOT NULL, data bytea NOT NULL, PRIMARY KEY (instance, index))
    WITH (toast_tuple_target = 8160);
  CREATE TABLE IF NOT EXISTS tablecue_snapshot (
    instance text, part bigint, cluster text NOT NULL, index bigint NOT NULL, term text NOT NULL, data bytea NOT NULL,
    PRIMARY KEY (instance, part));
  CREATE TABLE IF NOT EXISTS tablecue_reports (instance text NOT NULL, term text NOT NULL, data bytea NOT NULL);
  ALTER TABLE tablecue_log ALTER data SET STORAGE EXTERNAL;
  ALTER TABLE tablecue_snapshot ALTER data SET STORAGE EXTERNAL)";

// What the server's own settings must not take away. A frozen node must not hold locks for long, and a plan that was
// made for an empty table must serve a full one.
constexpr const char* session_settings = R"(
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = '30s';
  SET lock_timeout = '30s';
  SET statement_timeout = 0;
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET jit = off)";

// This lock excludes nobody. It only shows in pg_locks which sessions belong to the instance.
constexpr const char* mark_session = "SELECT pg_advisory_lock_shared('tablecue_lease'::regclass::int, hashtext($1))";

bool has_tables(Connection& connection) {
  return !connection.run("SELECT to_regclass('tablecue_reports')").bytes(0, 0).empty();
}

// A pooler that lends a server for one transaction at a time keeps neither settings nor prepared statements.
void require_own_sessions(const JournalSpec& spec) {
  Connection first(spec.postgres, spec.lease);
  Connection second(spec.postgres, spec.lease);
  const auto backend_of = [](Connection& connection) { return connection.run("SELECT pg_backend_pid()").text(0, 0); };
  const std::string before = backend_of(first);
  const std::string other = backend_of(second);
  // While this holds one server, such a pooler must lend another.
  if (other != before) second.run("BEGIN");
  if (other != before && backend_of(second) == other && backend_of(first) == before) return;
  throw LogError(
      "journal.postgres leads to a pooler that shares sessions between clients, as PgBouncer does with pool_mode "
      "transaction or statement. Connect to PostgreSQL itself, or use pool_mode session",
      true);
}

class PostgresLog final : public SharedLog {
 public:
  PostgresLog(JournalSpec spec, std::string instance, Duration patience)
      : spec_(std::move(spec)), instance_(std::move(instance)), patience_(patience) {}

  LogStatus status(std::uint64_t index) override {
    const Rows rows = query(R"(
      SELECT (SELECT cluster FROM tablecue_snapshot WHERE instance = $1 AND part = 0), last.index, last.term,
        (SELECT term FROM tablecue_log WHERE instance = $1 AND index <= $2 ORDER BY index DESC LIMIT 1),
        lease.term, holder, coalesce(expires_at < clock_timestamp(), true), expires_at IS NULL, restore_note
      FROM (SELECT) AS one
      LEFT JOIN (SELECT index, term FROM tablecue_log WHERE instance = $1 ORDER BY index DESC LIMIT 1) AS last ON true
      LEFT JOIN tablecue_lease AS lease ON lease.instance = $1)",
                            {instance_, index});
    return {.cluster = rows.text(0, 0),
            .last = {rows.number(0, 1), {rows.text(0, 2)}},
            .term_at_index = {rows.text(0, 3)},
            .lease = {rows.text(0, 4)},
            .holder = rows.text(0, 5),
            .is_expired = rows.flag(0, 6),
            .is_released = rows.flag(0, 7),
            .restore_note = rows.text(0, 8)};
  }

  bool take_lease(const std::string& node, const Term& term) override {
    end_abandoned_writes(node);
    return has_row(R"(
      INSERT INTO tablecue_lease AS lease (instance, holder, term, expires_at)
      VALUES ($1, $2, $3, clock_timestamp() + $4::bigint * interval '1 microsecond')
      ON CONFLICT (instance) DO UPDATE SET holder = $2, term = $3, expires_at = excluded.expires_at
      WHERE lease.holder = $2 OR coalesce(lease.expires_at < clock_timestamp(), true) RETURNING true)",
                   {instance_, node, term.value, lease_microseconds()});
  }

  std::optional<std::string> renew_lease(const Term& term, const RowId& last) override {
    const Rows rows = query(R"(
      UPDATE tablecue_lease SET expires_at = clock_timestamp() + $3::bigint * interval '1 microsecond'
      WHERE instance = $1 AND term = $2 AND expires_at IS NOT NULL AND ($4::bigint = 0 OR EXISTS (
        SELECT FROM tablecue_log WHERE instance = $1 AND index >= $4 AND term = $5))
      RETURNING restore_note)",
                            {instance_, term.value, lease_microseconds(), last.index, last.term.value});
    return rows.size() == 0 ? std::nullopt : std::optional(rows.text(0, 0));
  }

  void release_lease(const Term& term) override {
    query("UPDATE tablecue_lease SET expires_at = NULL WHERE instance = $1 AND term = $2", {instance_, term.value});
  }

  bool holds(const RowId& last) override {
    return has_row(R"(
      SELECT FROM tablecue_lease JOIN tablecue_log USING (instance, term) WHERE instance = $1 AND index = $2 AND term = $3)",
                   {instance_, last.index, last.term.value});
  }

  // A row that is sent again is written again, so that this commit too waits for the standby.
  bool append(const RowId& previous, const Row& row) override {
    return has_row(R"(
      INSERT INTO tablecue_log AS log SELECT $1::text, $2::bigint, $3::text, $4::bytea
      WHERE EXISTS (SELECT FROM tablecue_lease WHERE instance = $1 AND term = $3)
        AND EXISTS (SELECT FROM tablecue_log WHERE instance = $1 AND index = $5 AND term = $6)
      ON CONFLICT (instance, index) DO UPDATE SET term = $3 WHERE log.term = $3 AND log.data = $4 RETURNING true)",
                   {instance_, row.id.index, row.id.term.value, row.data, previous.index, previous.term.value});
  }

  std::vector<Row> rows_after(const RowId& last) override {
    const Rows found = query(R"(
      SELECT index, term, data FROM (
        SELECT *, sum(octet_length(data)) OVER (ORDER BY index) - octet_length(data) AS bytes_before
        FROM (SELECT * FROM tablecue_log WHERE instance = $1 AND index > $2 ORDER BY index LIMIT 1000) AS next) AS sized
      WHERE bytes_before < 1000000
        AND $3 = (SELECT term FROM tablecue_log WHERE instance = $1 AND index <= $2 ORDER BY index DESC LIMIT 1)
      ORDER BY index)",
                             {instance_, last.index, last.term.value});
    std::vector<Row> rows;
    rows.reserve(found.size());
    for (int row = 0; row < found.size(); ++row)
      rows.push_back({{found.number(row, 0), {found.text(row, 1)}}, found.text(row, 2)});
    return rows;
  }

  void write_snapshot(const SnapshotHead& head, const SnapshotParts& parts) override {
    const bool is_written = in_transaction("BEGIN", [&] {
      // Followers that are a little behind need no snapshot.
      query(R"(
        DELETE FROM tablecue_log WHERE instance = $1 AND octet_length(data) > 0
          AND index < (SELECT index FROM tablecue_snapshot WHERE instance = $1 AND part = 0))",
            {instance_});
      replace_snapshot(head, parts);
      return holds(head.row);
    });
    // Autovacuum may be a minute away, and until then no space is used again.
    if (is_written)
      on_connection([](Connection& it) { it.run("VACUUM (TRUNCATE false) tablecue_log, tablecue_snapshot"); });
  }

  bool seed(const SnapshotHead& head, const SnapshotParts& parts, const std::vector<RowId>& rows) override {
    return in_transaction("BEGIN", [&] {
      replace_snapshot(head, parts);
      for (const RowId& row : rows)
        query("INSERT INTO tablecue_log VALUES ($1, $2, $3, '')", {instance_, row.index, row.term.value});
      // These rows need not follow the last, so no index keeps another leader from going on before they are committed.
      query("SELECT FROM tablecue_lease WHERE instance = $1 FOR SHARE", {instance_});
      return holds(head.row);
    });
  }

  SnapshotHead read_snapshot(const std::function<void(std::string_view)>& take) override {
    SnapshotHead head;
    in_transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", [&] {
      for (std::uint64_t part = 0;; ++part) {
        const Rows rows =
            query("SELECT cluster, index, term, data FROM tablecue_snapshot WHERE instance = $1 AND part = $2",
                  {instance_, part});
        if (rows.size() == 0) return true;
        head = {rows.text(0, 0), {rows.number(0, 1), {rows.text(0, 2)}}};
        take(rows.bytes(0, 3));
      }
    });
    if (head.cluster.empty()) throw LogError("PostgreSQL no longer holds a snapshot");
    return head;
  }

  // A row takes about a hundred bytes beside its data.
  bool is_snapshot_due() override {
    return query(R"(
      SELECT (SELECT sum(octet_length(data) + 100) FROM tablecue_log WHERE instance = $1 AND index > snapshot.index)
        > greatest(snapshot.bytes, $2::bigint)
      FROM (SELECT max(index) AS index, sum(octet_length(data)) AS bytes FROM tablecue_snapshot WHERE instance = $1)
        AS snapshot)",
                 {instance_, min_bytes_between_snapshots})
        .flag(0, 0);
  }

  void set_restore_note(const std::string& note) override {
    query(R"(
      INSERT INTO tablecue_lease (instance, restore_note) VALUES ($1, $2)
      ON CONFLICT (instance) DO UPDATE SET restore_note = $2)",
          {instance_, note});
  }

  void clear_restore_note(const Term& term, const std::string& note) override {
    query("UPDATE tablecue_lease SET restore_note = '' WHERE instance = $1 AND term = $2 AND restore_note = $3",
          {instance_, term.value, note});
  }

  void report(const Term& term, const std::string& data) override {
    query(R"(
      INSERT INTO tablecue_reports SELECT $1::text, $2::text, $3::bytea
      WHERE NOT EXISTS (SELECT FROM tablecue_reports WHERE instance = $1 AND term = $2 AND data = $3))",
          {instance_, term.value, data});
  }

  std::vector<std::string> take_reports(const Term& term) override {
    const Rows rows = query(R"(
      WITH taken AS (DELETE FROM tablecue_reports WHERE instance = $1 RETURNING term, data)
      SELECT data FROM taken WHERE term = $2)",
                            {instance_, term.value});
    std::vector<std::string> reports;
    reports.reserve(rows.size());
    for (int row = 0; row < rows.size(); ++row) reports.push_back(rows.text(row, 0));
    return reports;
  }

 private:
  std::uint64_t lease_microseconds() const { return std::chrono::microseconds(spec_.lease).count(); }

  // A node that is lost between a statement and its commit leaves a session that waits for it, with the lease's row or
  // the next index locked. No timeout of PostgreSQL 15 covers that wait, and a proxy would answer TCP's keepalives.
  // Another user's session does not show what it waits for, and has no state.
  void end_abandoned_writes(const std::string& node) try {
    const Rows ended = query(R"(
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
      WHERE datname = current_database() AND backend_xid IS NOT NULL AND (wait_event = 'ClientRead' OR state IS NULL)
        AND locktype = 'advisory' AND classid = 'tablecue_lease'::regclass AND objid = hashtext($1)::oid
        AND NOT EXISTS (
          SELECT FROM tablecue_lease WHERE instance = $1 AND holder <> $2 AND expires_at >= clock_timestamp()))",
                             {instance_, node});
    if (ended.size() > 0) spdlog::info("ended the sessions in PostgreSQL in which a lost leader had begun a write");
  } catch (const LogError& error) {
    if (!error.is_mistake()) throw;
    spdlog::warn("if a lost leader has left locks in PostgreSQL, this node cannot free them. {}", error.what());
  }

  // A newer snapshot is not deleted, so the first part fails.
  void replace_snapshot(const SnapshotHead& head, const SnapshotParts& parts) {
    query("DELETE FROM tablecue_snapshot WHERE instance = $1 AND index <= $2", {instance_, head.row.index});
    std::uint64_t number = 0;
    while (const auto part = parts()) {
      query("INSERT INTO tablecue_snapshot VALUES ($1, $2, $3, $4, $5, $6)",
            {instance_, number++, head.cluster, head.row.index, head.row.term.value, *part});
    }
  }

  // Commits if `work` returns true.
  bool in_transaction(const char* begin, const std::function<bool()>& work) {
    bool commits = false;
    on_connection([&](Connection& connection) {
      connection.run(begin);
      commits = work();
      connection.run(commits ? "COMMIT" : "ROLLBACK");
    });
    return commits;
  }

  Rows query(const char* statement, std::initializer_list<Parameter> parameters) {
    Rows rows(nullptr);
    on_connection([&](Connection& connection) { rows = connection.query(statement, parameters); });
    return rows;
  }

  bool has_row(const char* statement, std::initializer_list<Parameter> parameters) {
    return query(statement, parameters).size() > 0;
  }

  template <class Work>
  void on_connection(const Work& work) try {
    if (!connection_) {
      connection_.emplace(spec_.postgres, patience_);
      connection_->run(session_settings);
      if (!has_tables(*connection_)) connection_->run(create_tables);
      connection_->query(mark_session, {instance_});
    }
    work(*connection_);
  } catch (...) {
    connection_.reset();
    throw;
  }

  JournalSpec spec_;
  std::string instance_;
  Duration patience_;
  std::optional<Connection> connection_;
};

}  // namespace

std::unique_ptr<SharedLog> make_postgres_log(JournalSpec spec, std::string instance, Duration patience) {
  return std::make_unique<PostgresLog>(std::move(spec), std::move(instance), patience);
}

void check_postgres(const JournalSpec& spec) {
  require_own_sessions(spec);
  Connection connection(spec.postgres, spec.lease);
  connection.run("BEGIN");
  if (!has_tables(connection)) connection.run(create_tables);
  for (const char* const table : {"tablecue_lease", "tablecue_log", "tablecue_snapshot", "tablecue_reports"}) {
    connection.run(
        fmt::format("INSERT INTO {0} SELECT * FROM {0} WHERE false; UPDATE {0} SET term = '' WHERE false; DELETE FROM "
                    "{0} WHERE false",
                    table));
  }
  connection.run("ROLLBACK");
}

}  // namespace tablecue
