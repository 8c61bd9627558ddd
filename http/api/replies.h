#pragma once

// What the routes share.

#include <boost/json/object.hpp>

#include "connectors/documents/json.h"
#include "http/api/routes.h"

namespace tablecue::routes {

namespace json = boost::json;

Response json_response(const json::object& object);

template <class Item, class... Extra>
json::object page_document(std::string_view name, const Page<Item>& page, const Extra&... extra) {
  json::object object;
  json::array& items = object[name].emplace_array();
  for (const Item& item : page.items) items.emplace_back(to_json(item, extra...));
  object["next_page_token"] = page.next_token.empty() ? json::value() : json::value(json::string_view(page.next_token));
  return object;
}

template <class Item, class... Extra>
Response page_response(std::string_view name, const Page<Item>& page, const Extra&... extra) {
  return json_response(page_document(name, page, extra...));
}

// Responds to an actor's answer. That comes on the journal's thread, which must not spend its time on replies.
template <class T, class Show>
Reply<T> reply_with(Call& call, Show show) {
  return [&host = call.services.host, respond = call.respond, show](Result<T> result) {
    host.after_answer([respond, show, result = std::move(result)]() mutable {
      const auto* const refusal = std::get_if<Refusal>(&result);
      respond(refusal != nullptr ? error_response(*refusal) : show(std::get<T>(result)));
    });
  };
}

template <class T>
Reply<T> reply_with_json(Call& call) {
  return reply_with<T>(call, [](const T& item) { return json_response(to_json(item)); });
}

template <class T>
Reply<Page<T>> reply_with_page(Call& call, std::string_view name) {
  return reply_with<Page<T>>(call, [name](const Page<T>& page) { return page_response(name, page); });
}

// Runs `work` away from the server's thread. It responds, or throws a Refusal.
void in_background(Call& call, std::function<void(Call&)> work);

// The start of the audit entry: who asks for it, and the `reason` in the body or the query.
AuditEntry entry_for(const Call& call, std::string action);
Act act_of(const Call& call, std::string action);

// The job as the call's token may see it.
Reply<JobStatus> reply_with_job(Call& call);

Response healthy_response();
Response metrics_response(std::string text);

// The table that the path names.
TableName table_of(const Call& call);

}  // namespace tablecue::routes
