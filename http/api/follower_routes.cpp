// What a node answers while it does not lead.

#include "http/api/replies.h"

namespace tablecue {

Response follower_response(const Request& request, const Vitals& vitals) {
  const auto is_get_of = [&](std::string_view path) {
    return request.method == "GET" && request.path.size() == 1 && request.path.front() == path;
  };
  if (is_get_of("healthz")) return routes::healthy_response();
  if (is_get_of("metrics")) return routes::metrics_response(follower_metrics(vitals));
  // The error may name hosts and users.
  const bool tells_cause = access_to(request) != Access::open;
  const ClusterStatus& status = *vitals.cluster;
  if (status.error.empty()) {
    return error_response(503, status.is_leader ? "this node is taking over. Send this again."
                                                : "this node is a follower. Send this to the leader, or again later.");
  }
  return error_response(503, fmt::format("this node cannot use the journal in PostgreSQL{}. Send this again later.",
                                         tells_cause ? ": " + status.error : ""));
}

}  // namespace tablecue
