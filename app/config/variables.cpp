#include "app/config/variables.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "app/config/files.h"
#include "base/environment.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/definition/secrets.h"

namespace tablecue::config {
namespace {

constexpr std::string_view variable_start = "${var.";
constexpr std::string_view environment_start = "${env.";

std::size_t find_placeholder(std::string_view text, std::size_t from) {
  for (auto at = text.find("${", from); at != std::string_view::npos; at = text.find("${", at + 2)) {
    if (text.substr(at).starts_with(variable_start) || text.substr(at).starts_with(environment_start)) return at;
  }
  return std::string_view::npos;
}

Value text_value(std::string text, Place place) { return {.node = {Node::Kind::text, place}, .text = std::move(text)}; }

std::optional<Value> from_environment(const std::string& name, Place place) {
  const auto text = environment_variable(name);
  if (!text) return std::nullopt;
  return Value{.node = {Node::Kind::text, place}, .text = *text, .written = name, .referenced = secret_reference(name)};
}

}  // namespace

void Variables::declare(const Value& name, Node default_value) {
  if (name.written || as_name(name).find_first_of("${}= ") != std::string::npos) {
    name.refuse_as("Write a plain name, without spaces or any of $ { } =");
  }
  const auto [found, added] = variables_.try_emplace(name.text, Variable{name, default_value});
  if (!added) {
    name.refuse(fmt::format("{} is declared twice, first at {}", name.shown(),
                            mistakes_.describe(found->second.name.node.place)));
  }
  names_.emplace_back(found->first);
}

void Variables::check(bool has_all) {
  for (const auto& entry : variables_) mistakes_.attempt([&] { look_up(entry.first, entry.second.name.node.place); });
  for (const auto& [name, text] : overrides_) {
    if (variables_.contains(name) || !has_all) continue;
    mistakes_.add({},
                  fmt::format("--var sets {}, which is not declared under variables{}", quote(name), suggest(name)));
  }
}

std::string Variables::stored_values() const {
  std::map<std::string_view, std::string> lines;
  for (const auto& [name, variable] : variables_) {
    if (!variable.value) continue;
    const std::string& text = variable.value->stored_text();
    lines[name] = fmt::format("{} {} {} {}", name, static_cast<int>(variable.value->node.kind), text.size(), text);
  }
  return fmt::format("{}", fmt::join(lines | std::views::values, "\n"));
}

Value Variables::fill_in(const Node& node) {
  if (node.kind != Node::Kind::text) return {.node = node};
  Value value = stored_files_.contains(node.place.file) ? fill_in_stored(node) : fill_in_written(node);
  if (each_ == nullptr) return value;
  value.referenced = with_each(value.referenced, node.place);
  value.text =
      value.written ? text_with_secrets(value.referenced, environment_variable) : with_each(value.text, node.place);
  return value;
}

std::string Variables::with_each(std::string_view text, Place place) const {
  constexpr std::string_view opening = "${each";
  std::string result;
  for (auto start = text.find(opening); start != std::string_view::npos; start = text.find(opening)) {
    result += text.substr(0, start);
    text.remove_prefix(start + opening.size());
    const auto end = text.find('}');
    if (end == std::string_view::npos || (end > 0 && !text.starts_with('.'))) {
      result += opening;
      continue;
    }
    const auto found = each_->find(std::string(end == 0 ? "" : text.substr(1, end - 1)));
    if (found == each_->end()) {
      std::vector<std::string> known;
      for (const auto& [key, item] : *each_) known.push_back(fmt::format("${{each{}{}}}", key.empty() ? "" : ".", key));
      throw Mistake(place,
                    fmt::format("{} is not known here. There is {}",
                                quote(fmt::format("{}{}", opening, text.substr(0, end + 1))), fmt::join(known, ", ")));
    }
    result += found->second;
    text.remove_prefix(end + 1);
  }
  return result.append(text);
}

Value Variables::fill_in_written(const Node& node) {
  Value result{.node = node};
  const std::string_view text = tree_.text(node);
  std::string referenced;
  const auto is_too_long = [&] { return std::max(result.text.size(), referenced.size()) > max_value_bytes; };
  std::size_t copied = 0;
  for (auto start = find_placeholder(text, 0); start != std::string_view::npos;
       start = find_placeholder(text, copied)) {
    const auto end = text.find('}', start);
    if (end == std::string_view::npos) throw Mistake(node.place, "a ${var. or ${env. has no closing }");
    const auto name_start = start + variable_start.size();
    const std::string name(text.substr(name_start, end - name_start));
    auto part =
        text.substr(start).starts_with(variable_start) ? look_up(name, node.place) : from_environment(name, node.place);
    if (!part && is_offline()) part = stand_in_for(name, node.place);
    if (!part) throw Mistake(node.place, fmt::format("the environment variable {} is not set", quote(name)));
    if (is_offline()) stand_ins_->pass_on(part->node.place, node.place);
    if (part->node.kind != Node::Kind::text) {
      if (start == 0 && end + 1 == text.size()) return *part;
      throw Mistake(node.place, fmt::format("the variable {} is a list or map, so it must stand alone", quote(name)));
    }
    if (part->written && !result.written) result.written = text;
    result.text.append(text.substr(copied, start - copied)).append(part->text);
    referenced.append(text.substr(copied, start - copied)).append(part->stored_text());
    copied = end + 1;
    if (is_too_long()) break;
  }
  result.text += text.substr(copied);
  if (is_too_long()) throw Mistake(node.place, fmt::format("this value is longer than {} KiB", max_value_bytes >> 10));
  if (result.written) result.referenced = referenced.append(text.substr(copied));
  return result;
}

Value Variables::fill_in_stored(const Node& node) const try {
  const std::string_view text = tree_.text(node);
  Value value{.node = node, .text = text_with_secrets(text, environment_variable)};
  if (value.text == text) return value;
  value.written = text_with_secrets(text, [](const std::string& name) { return "${env." + name + "}"; });
  value.referenced = text;
  return value;
} catch (const Refusal& refusal) {
  throw Mistake(node.place, refusal.what());
}

Value Variables::look_up(const std::string& name, Place used_at) {
  const auto found = variables_.find(name);
  if (found == variables_.end()) {
    throw Mistake(used_at, fmt::format("the variable {} is not declared{}", quote(name), suggest(name)));
  }
  Variable& variable = found->second;
  if (variable.value) return *variable.value;
  if (const auto first = std::ranges::find(evaluating_, name); first != evaluating_.end()) {
    throw Mistake(used_at,
                  fmt::format("variables form a cycle: {} -> {}", fmt::join(first, evaluating_.end(), " -> "), name));
  }
  if (evaluating_.size() == max_depth) {
    throw Mistake(used_at, fmt::format("variables nest deeper than {} levels", max_depth));
  }
  evaluating_.push_back(name);
  try {
    variable.value = evaluate(variable);
  } catch (const Mistake&) {
    evaluating_.pop_back();
    throw;
  }
  evaluating_.pop_back();
  kept_bytes_ += std::max(variable.value->text.size(), variable.value->referenced.size());
  if (kept_bytes_ > max_config_bytes) {
    mistakes_.stop(used_at, fmt::format("variables expand to more than {} MiB", max_config_bytes >> 20));
  }
  return *variable.value;
}

// It has no reference, so nothing looks for it in the environment.
Value Variables::stand_in_for(const std::string& name, Place place) {
  return {.node = {Node::Kind::text, place}, .text = stand_ins_->text_for(name, place), .written = name};
}

Value Variables::evaluate(const Variable& variable) {
  const std::string& name = variable.name.text;
  const Place place = variable.name.node.place;
  if (const auto found = overrides_.find(name); found != overrides_.end()) return text_value(found->second, place);
  if (auto value = from_environment("BUNDLE_VAR_" + name, place)) return *value;
  if (variable.default_value.kind == Node::Kind::null) {
    if (is_offline()) return stand_in_for("BUNDLE_VAR_" + name, place);
    throw Mistake(place, fmt::format("the variable {} has no value. Give it a default, --var or BUNDLE_VAR_{}",
                                     quote(name), name));
  }
  return fill_in(variable.default_value);
}

std::string Variables::suggest(std::string_view name) { return mistakes_.suggest(name, names_); }

}  // namespace tablecue::config
