#include "connectors/alerts/webhook.h"

#include <algorithm>
#include <array>

#include <boost/json/serialize.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/alerts/plain_text.h"
#include "connectors/client/http_client.h"
#include "connectors/documents/json.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

using boost::json::array;
using boost::json::object;
using Format = WebhookSpec::Format;

constexpr Duration webhook_timeout = std::chrono::seconds(15);
constexpr std::chrono::seconds longest_retry_after = std::chrono::minutes(5);
constexpr std::size_t max_reply_bytes = 4096;

// The services count characters, of which there are never more than bytes.
constexpr std::size_t max_slack_section = 3000;
constexpr std::size_t max_discord_content = 2000;
constexpr std::size_t max_pagerduty_summary = 1024;

std::string title_of(const AlertMessage& message) {
  return fmt::format("{}: {}", label_of(message.instance), headline(message.shown()));
}

std::string details_of(const Alert& alert) {
  return fmt::format("Job {}: {}", on_one_line(alert.job), on_one_line(alert.message));
}

// Lines that hold no text of a user's, each with a line break before it.
std::string closing_lines(const AlertMessage& message) {
  std::string lines;
  if (message.has_repeats) lines += "\n" + repeats_note(message);
  if (const std::string steps = advice(message.shown()); !steps.empty()) lines += "\nWhat to do: " + steps;
  return lines;
}

object alert_document(const AlertMessage& message) {
  constexpr std::array lists{"on_start", "on_success", "on_failure", "on_trigger_error", "on_late"};
  const Alert& alert = message.shown();
  object document = to_json(alert);
  const std::string kind(document.at("event").as_string());
  document["kind"] = kind;
  document["event"] = lists.at(static_cast<std::size_t>(alert.occasion()));
  document["instance"] = message.instance;
  document["count"] = message.alerts.size();
  document["first_raised_at"] = format_time(message.alerts.front().raised.wall);
  return document;
}

object json_body(const AlertMessage& message) {
  const Alert& alert = message.shown();
  object document = alert_document(message);
  document["text"] = for_chat(fmt::format("{}, job {}: {}{}", label_of(message.instance), on_one_line(alert.job),
                                          on_one_line(alert.message), closing_lines(message)));
  document["mrkdwn"] = false;
  return document;
}

// `text` beside the blocks is what a phone's notification shows.
object slack_body(const AlertMessage& message) {
  const auto escaped = [](std::string_view text) { return cut_to(for_chat(without_links(text)), max_slack_section); };
  array blocks;
  for (const std::string& text : {title_of(message), details_of(message.shown()), closing_lines(message)}) {
    if (text.empty()) continue;
    blocks.emplace_back(object{{"type", "section"},
                               {"text", {{"type", "plain_text"}, {"text", escaped(trimmed(text))}, {"emoji", false}}}});
  }
  return {{"text", escaped(title_of(message))}, {"mrkdwn", false}, {"blocks", std::move(blocks)}};
}

// An Adaptive Card. Unlike a TextBlock, a TextRun is not Markdown, but it does expand {{DATE(...)}}.
object teams_body(const AlertMessage& message) {
  array body;
  const auto add = [&](std::string_view text, std::string_view weight) {
    object run{{"type", "TextRun"}, {"text", replaced(without_links(text), "{", "{\u200b")}, {"weight", weight}};
    body.emplace_back(object{{"type", "RichTextBlock"}, {"inlines", array(1, run)}});
  };
  add(title_of(message), "bolder");
  add(details_of(message.shown()), "default");
  if (message.has_repeats) add(repeats_note(message), "default");
  if (const std::string steps = advice(message.shown()); !steps.empty()) add("What to do: " + steps, "default");
  object card{{"$schema", "http://adaptivecards.io/schemas/adaptive-card.json"},
              {"type", "AdaptiveCard"},
              {"version", "1.2"},
              {"body", std::move(body)}};
  object attachment{{"contentType", "application/vnd.microsoft.card.adaptive"},
                    {"contentUrl", nullptr},
                    {"content", std::move(card)}};
  return {{"type", "message"}, {"attachments", array(1, attachment)}};
}

// In a code block Discord reads no markup, link or mention, and only three backticks in a row end it.
object discord_body(const AlertMessage& message) {
  constexpr int suppress_embeds = 1 << 2;
  const std::string opening = "```\n";
  const std::string closing = "\n```" + closing_lines(message);
  const std::string text = replaced(title_of(message) + "\n" + details_of(message.shown()), "`", "`\u200b");
  object mentions;
  mentions["parse"].emplace_array();
  return {{"content", opening + cut_to(text, max_discord_content - opening.size() - closing.size()) + closing},
          {"allowed_mentions", std::move(mentions)},
          {"flags", suppress_embeds}};
}

// Events API v2.
object pagerduty_body(const AlertMessage& message, const std::string& routing_key) {
  const Alert& alert = message.shown();
  const Incident incident = incident_of(message);
  object event{{"routing_key", routing_key},
               {"event_action", incident.is_resolved ? "resolve" : "trigger"},
               {"dedup_key", incident.key}};
  if (incident.is_resolved) return event;
  object details = alert_document(message);
  details["message"] = on_one_line(alert.message);
  details["what_to_do"] = advice(alert);
  event["payload"] = object{
      {"summary", cut_to(fmt::format("{}. {}", title_of(message), on_one_line(alert.message)), max_pagerduty_summary)},
      {"source", label_of(message.instance)},
      {"severity", alert.occasion() == Occasion::late ? "warning" : "error"},
      {"timestamp", format_time(alert.raised.wall)},
      {"component", on_one_line(alert.job)},
      {"class", details.at("kind")},
      {"custom_details", details}};
  return event;
}

object body_of(const AlertMessage& message, const WebhookSpec& webhook) {
  switch (webhook.format) {
    case Format::slack: return slack_body(message);
    case Format::teams: return teams_body(message);
    case Format::discord: return discord_body(message);
    case Format::pagerduty: return pagerduty_body(message, webhook.routing_key);
    case Format::json: break;
  }
  return json_body(message);
}

// Without wait=true, Discord answers before it has saved the message, and reports no failure to do so.
std::string confirming_url(std::string url) {
  url = url.substr(0, url.find('#'));
  if (url.find("?wait=") != url.npos || url.find("&wait=") != url.npos) return url;
  return url + (url.find('?') == url.npos ? "?" : "&") + "wait=true";
}

// Teams' older connectors answer 200, and give the true status in the text.
unsigned true_status(const OutboundReply& reply, Format format) {
  constexpr std::string_view words = "Microsoft Teams endpoint returned HTTP error ";
  const auto at = reply.body.find(words);
  if (format != Format::teams || reply.status != 200 || at == std::string::npos) return reply.status;
  return to_number<unsigned>(std::string_view(reply.body).substr(at + words.size(), 3)).value_or(500);
}

std::vector<std::string> secrets_of(const Recipient& recipient) {
  std::vector<std::string> secrets{recipient.webhook->routing_key};
  for (const auto& [name, value] : recipient.webhook->headers) secrets.push_back(value);
  for (const std::string& url : {recipient.address, recipient.webhook->outbound.proxy}) {
    if (url.empty()) continue;
    const std::string rest = url.substr(url.find("://") + 3);
    const std::size_t path = std::min(rest.find_first_of("/?"), rest.size());
    secrets.push_back(rest.substr(path));
    if (const auto at = rest.rfind('@', path); at != rest.npos) {
      const std::string login = percent_decoded(rest.substr(0, at));
      secrets.insert(secrets.end(), {login, login.substr(login.find(':') + 1), base64_encoded(login)});
    }
  }
  return secrets;
}

}  // namespace

Incident incident_of(const AlertMessage& message) {
  using enum Alert::Kind;
  const Alert& alert = message.shown();
  const auto key_for = [&](std::string_view kind, std::string_view name) {
    return "tablecue-" + digest_of({message.instance, alert.job, kind, name});
  };
  if (alert.kind == trigger_error || alert.kind == trigger_recovered)
    return {key_for("table", alert.table ? alert.table->value : ""), alert.kind == trigger_recovered};
  const bool ends_with_success = alert.run || alert.kind == job_late || alert.kind == deadline_missed;
  if (ends_with_success && message.partition) return {key_for("work", *message.partition), alert.kind == run_succeeded};
  // No alert tells of its end, so it must not hide in an older incident that someone has left open.
  return {key_for("alert", fmt::format("{} {}", alert.number, format_time(alert.raised.wall))),
          alert.kind == run_succeeded};
}

OutboundRequest webhook_for(const AlertMessage& message, const Recipient& recipient) {
  const WebhookSpec& webhook = *recipient.webhook;
  OutboundRequest request{
      .method = "POST",
      .url = webhook.format == Format::discord ? confirming_url(recipient.address) : recipient.address,
      .headers = {webhook.headers.begin(), webhook.headers.end()},
      .body = boost::json::serialize(body_of(message, webhook)),
      .timeout = webhook_timeout,
      .max_reply_bytes = max_reply_bytes,
      .outbound = webhook.outbound};
  if (std::ranges::none_of(webhook.headers, [](const auto& it) { return ascii_lower(it.first) == "content-type"; }))
    request.headers.emplace_back("Content-Type", "application/json");
  request.headers.emplace_back("Idempotency-Key", fmt::format("alert-{}", message.shown().number));
  return request;
}

SendResult result_of(const OutboundReply& reply, const Recipient& recipient) {
  if (reply.status == 0) return {.error = reply.error};
  const unsigned status = true_status(reply, recipient.webhook->format);
  if (status / 100 == 2) return {};
  return {.error = fmt::format("it answered {}", status),
          .reason = reason_from(reply.body, secrets_of(recipient)),
          .content_is_refused = status == 400 || status == 413 || status == 422,
          .retry_after = std::min(retry_after(reply), longest_retry_after)};
}

}  // namespace tablecue
