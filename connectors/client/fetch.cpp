#include "connectors/client/fetch.h"

#include "connectors/client/transfer.h"

namespace tablecue {

std::string_view OutboundReply::header(std::string_view lower_name) const {
  for (const auto& [name, value] : headers) {
    if (name == lower_name) return value;
  }
  return {};
}

OutboundReply fetch(const OutboundRequest& request) {
  Transfer transfer(request);
  return transfer.finish(transfer.handle() != nullptr ? curl_easy_perform(transfer.handle()) : CURLE_FAILED_INIT);
}

}  // namespace tablecue
