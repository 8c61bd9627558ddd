#include "app/config/view_sql.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <string>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <pg_query.h>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

namespace json = boost::json;

// Both bound the recursion of the parser and of our walk. SQL past either is refused.
constexpr std::size_t max_sql_tokens = 20'000;
constexpr std::size_t max_sql_depth = 1000;

// PostgreSQL cuts a longer name short without an error.
constexpr std::size_t max_postgres_name_bytes = 63;

// Any other function in FROM may read a table that the SQL does not show, as IDENTIFIER and table_changes do.
constexpr std::array<std::string_view, 13> row_generators{
    "explode",    "explode_outer",   "generate_series",      "inline", "inline_outer",
    "json_tuple", "posexplode",      "posexplode_outer",     "range",  "stack",
    "unnest",     "variant_explode", "variant_explode_outer"};

[[noreturn]] void refuse(const std::string& why) { throw Refusal(Refusal::Kind::bad_input, why); }

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_word_byte(char byte) { return is_word({&byte, 1}, "_") || static_cast<unsigned char>(byte) >= 0x80; }

// Rewrites Databricks SQL as a query that PostgreSQL's grammar reads the same way. Comments, the content of strings
// and the CREATE VIEW header go. A name that PostgreSQL might misread becomes "N", its index in a list.
class Translation {
 public:
  explicit Translation(std::string_view sql) : rest_(sql) {
    while (!rest_.empty()) read_token();
    drop_header();
  }

  std::string query() const { return fmt::format("{}", fmt::join(tokens_, "")); }

  // A name from the parsed query, as the SQL spelt it but in lower case. No plain name starts with a digit.
  std::string original(std::string_view name) const {
    return name.empty() || !is_digit(name.front()) ? std::string(name) : names_.at(std::stoul(std::string(name)));
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void add(std::string token) {
    if (token == " ") {
      if (!tokens_.empty() && !tokens_.back().ends_with(' ')) tokens_.back() += ' ';
      return;
    }
    if (tokens_.size() == max_sql_tokens) refuse(fmt::format("has more than {} words and signs", max_sql_tokens));
    tokens_.push_back(std::move(token));
  }

  void add_name(std::string_view name) {
    add(fmt::format("\"{}\" ", names_.size()));
    names_.push_back(ascii_lower(name));
  }

  void read_token() {
    const char first = rest_.front();
    if (rest_.starts_with("--")) {
      take(rest_.find_first_of("\r\n"));
      add(" ");
    } else if (rest_.starts_with("/*")) {
      skip_block_comment();
      add(" ");
    } else if (first == '\'') {
      take_quoted(true);
      add("''");
    } else if (first == '`' || first == '"') {
      // Text in double quotes is a string or a name, by a setting. As a name it parses in both places.
      add_name(take_quoted(first == '"'));
    } else if (is_word_byte(first)) {
      read_word();
    } else if (first == '$') {
      refuse("cannot be parsed: it has a $ outside quotes");
    } else {
      const std::string_view sign = take(1);
      add(trimmed(sign).empty() ? " " : std::string(sign));
    }
  }

  void read_word() {
    const std::string word = ascii_lower(take(std::ranges::find_if_not(rest_, is_word_byte) - rest_.begin()));
    if (word == "r" && (rest_.starts_with('\'') || rest_.starts_with('"'))) {
      take_quoted(false);
      add("''");
    } else if (!is_digit(word.front()) && (word.size() > max_postgres_name_bytes || rest_.starts_with('.'))) {
      add_name(word);  // Before a dot, even a reserved word such as `default` is a name.
    } else {
      add(word);
    }
  }

  std::string take_quoted(bool backslash_escapes) {
    const char mark = take(1).front();
    std::string content;
    while (!rest_.empty()) {
      const char byte = take(1).front();
      if (byte == mark && !rest_.starts_with(mark)) return content;
      if (byte == mark || (byte == '\\' && backslash_escapes)) {
        content += take(1);
      } else {
        content += byte;
      }
    }
    refuse(fmt::format("cannot be parsed: a {} is never closed", mark));
  }

  void skip_block_comment() {
    std::size_t depth = 0;
    do {
      if (rest_.empty()) refuse("cannot be parsed: a comment is never closed");
      const bool opens = rest_.starts_with("/*");
      const bool closes = rest_.starts_with("*/");
      if (opens) ++depth;
      if (closes) --depth;
      take(opens || closes ? 2 : 1);
    } while (depth > 0);
  }

  // The header, whatever clauses it has, ends at the first AS outside brackets.
  void drop_header() {
    if (tokens_.empty() || trimmed(tokens_.front()) != "create") return;
    int depth = 0;
    bool is_view = false;
    for (auto token = tokens_.begin(); token != tokens_.end(); ++token) {
      const std::string_view word = trimmed(*token);
      if (!is_view && (word == "materialized" || word == "table")) {
        refuse("makes a table or materialized view, which has commits of its own and belongs under tables");
      }
      if (word == ";") break;
      is_view = is_view || word == "view";
      if (word == "(") ++depth;
      if (word == ")") --depth;
      if (word == "as" && depth == 0 && is_view) {
        tokens_.erase(tokens_.begin(), token + 1);
        return;
      }
    }
    refuse("cannot be parsed: CREATE is not followed by VIEW ... AS");
  }

  std::string_view rest_;
  std::vector<std::string> tokens_;
  std::vector<std::string> names_;
};

json::value parse_query(const std::string& query) {
  PgQueryParseResult result = pg_query_parse(query.c_str());
  const auto release = [](PgQueryParseResult* owned) { pg_query_free_parse_result(*owned); };
  const std::unique_ptr<PgQueryParseResult, decltype(release)> owner(&result, release);
  if (result.error != nullptr) {
    std::string message = result.error->message;
    std::erase(message, '"');
    refuse("cannot be parsed: " + quote(message));
  }
  json::parse_options options;
  options.max_depth = max_sql_depth;
  json::error_code error;
  json::value tree = json::parse(result.parse_tree, error, {}, options);
  if (error) refuse("cannot be parsed: it nests too deeply");
  return tree;
}

class TableFinder {
 public:
  TableFinder(const Translation& translation, const TableName& view) : translation_(translation), view_(view.value) {}

  std::vector<TableName> tables() const { return {tables_.begin(), tables_.end()}; }

  void walk(const json::value& value) {
    if (const auto* list = value.if_array()) {
      for (const json::value& item : *list) walk(item);
    } else if (const auto* object = value.if_object()) {
      const std::size_t outer_ctes = ctes_.size();
      if (const auto* with = object->if_contains("withClause")) enter_ctes(with->as_object());
      for (const auto& member : *object) walk_member(member.key(), member.value());
      ctes_.resize(outer_ctes);
    }
  }

 private:
  void walk_member(std::string_view key, const json::value& value) {
    if (key == "withClause") return;
    if (key == "intoClause" || (key.ends_with("Stmt") && key != "SelectStmt")) refuse("is not a SELECT or CREATE VIEW");
    if (key == "RangeVar") add_table(value.as_object());
    if (key == "RangeFunction") check_functions(value.at("functions").as_array());
    walk(value);
  }

  // A CTE sees those before it, and itself only under RECURSIVE.
  void enter_ctes(const json::object& with) {
    const bool recursive = with.contains("recursive");
    for (const json::value& item : with.at("ctes").as_array()) {
      const json::object& cte = item.at("CommonTableExpr").as_object();
      if (recursive) ctes_.push_back(name_at(cte, "ctename"));
      walk(cte.at("ctequery"));
      if (!recursive) ctes_.push_back(name_at(cte, "ctename"));
    }
  }

  void check_functions(const json::array& functions) const {
    for (const json::value& function : functions) {
      const auto* call = function.at("List").at("items").at(0).as_object().if_contains("FuncCall");
      if (call == nullptr) refuse("has a keyword in FROM where a table should be");
      const json::array& parts = call->at("funcname").as_array();
      const std::string name = name_at(parts.back().at("String").as_object(), "sval");
      if (parts.size() > 1 || std::ranges::find(row_generators, name) == row_generators.end()) {
        refuse(fmt::format("reads from the function {}, which may hide a table", quote(name)));
      }
    }
  }

  void add_table(const json::object& relation) {
    std::string name = name_at(relation, "relname");
    const auto view_dot = view_.rfind('.');
    if (!relation.contains("schemaname")) {
      if (std::ranges::find(ctes_, name) != ctes_.end()) return;
      if (view_dot != std::string::npos) name.insert(0, view_, 0, view_dot + 1);
    } else {
      name = name_at(relation, "schemaname") + "." + name;
      if (relation.contains("catalogname")) {
        name = name_at(relation, "catalogname") + "." + name;
      } else if (view_.find('.') != view_dot) {
        name.insert(0, view_, 0, view_.find('.') + 1);
      }
    }
    try {
      tables_.insert(parse_table_name(name));
    } catch (const Refusal& refusal) {
      refuse(fmt::format("has a table name that {}", refusal.what()));
    }
  }

  std::string name_at(const json::object& object, std::string_view key) const {
    return translation_.original(object.at(key).as_string());
  }

  const Translation& translation_;
  std::string view_;
  std::vector<std::string> ctes_;  // Those in scope.
  std::set<TableName> tables_;
};

}  // namespace

std::vector<TableName> tables_in_sql(std::string_view sql, const TableName& view) {
  const Translation translation(sql);
  const json::value tree = parse_query(translation.query());
  const auto* statements = tree.as_object().if_contains("stmts");
  if (statements == nullptr || statements->as_array().size() != 1) refuse("must be exactly one statement");
  TableFinder finder(translation, view);
  finder.walk(*statements);
  return finder.tables();
}

}  // namespace tablecue::config
