#include "app/bundle/workspace.h"

#include <algorithm>

#include "base/encoding.h"

namespace tablecue::bundle {
namespace {

std::string query_value(std::string_view url, const std::string& name) {
  url = url.substr(0, url.find('#'));
  for (const char* const before : {"?", "&"}) {
    const std::string start = before + name + "=";
    if (const auto at = url.find(start); at != std::string_view::npos) {
      const std::string_view rest = url.substr(at + start.size());
      return form_decoded(rest.substr(0, rest.find('&')));
    }
  }
  return {};
}

}  // namespace

Workspace workspace_of(Bundle& bundle) {
  const Item& settings = bundle.root()["workspace"];
  Workspace workspace{bundle.resolve(settings["host"]), bundle.resolve(settings["workspace_id"])};
  std::string& url = workspace.host.text;
  Item& id = workspace.id;
  // An address that is copied from the browser holds the id. This is the order in which Databricks' CLI looks.
  for (const char* const name : {"o", "w", "workspace_id"}) {
    if (id.text.empty()) id = {.kind = Kind::text, .place = workspace.host.place, .text = query_value(url, name)};
  }
  if (id.text.empty()) id = {};
  if (id.is_set()) config::as_name(id.value("the workspace's id"));
  if (!url.empty() && url.find("://") == std::string::npos) url.insert(0, "https://");
  url.resize(std::min(url.size(), url.find_first_of("/?#", url.find("://") + 3)));
  return workspace;
}

}  // namespace tablecue::bundle
