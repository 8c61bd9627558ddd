#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "actors/scheduler/scheduler.h"
#include "connectors/feeds/activity.h"
#include "connectors/feeds/locations.h"
#include "http/api/auth.h"
#include "http/api/delivery_status.h"
#include "http/api/discovery_status.h"
#include "http/api/job_index.h"
#include "http/api/metrics.h"
#include "http/server/message.h"

namespace tablecue {

// What the routes need of the daemon around them.
class Host {
 public:
  virtual ~Host() = default;

  // Runs work that reads the disk or waits, away from the server's thread.
  virtual void in_background(std::function<void()> work) = 0;

  // Runs work that waits for nothing, such as building a reply, on a thread that such work never holds up.
  virtual void after_answer(std::function<void()> work) { work(); }
  // On the server's thread. Throws a Refusal while the disk is nearly full.
  virtual void require_disk_space() = 0;

  virtual std::shared_ptr<const Locations> locations() const = 0;
  virtual FeedActivity& feed_activity() = 0;
  virtual Vitals vitals() const = 0;
  virtual std::vector<TeamSpec> teams() const { return {}; }
  virtual DiscoveryStatus discovery_status() const { return {}; }
  virtual DeliveryStatus delivery_status() const { return {}; }

  // These wait, so they are for the background. The first three may throw a Refusal.
  virtual std::string reload(AuditEntry act) = 0;                 // Returns a summary.
  virtual void back_up(const std::filesystem::path& folder) = 0;  // Or an address in a store.
  virtual std::string simulate(const std::string& body) const = 0;
  virtual std::optional<std::string> output_of(const AttemptId& id) const = 0;
};

struct Services {
  Scheduler& scheduler;
  Journal& journal;
  const Reader& reader;
  const Clock& clock;
  Host& host;
  const JobIndex& job_index;
  Metrics& metrics;
  std::string instance{};
  std::string secret{};  // Callback tokens are made with it.
};

// Each route as its method and path, such as "GET /v1/jobs/*".
std::vector<std::string> route_names();

// What the request's route asks of its caller. It needs only the header.
Access access_to(const Request& request);

// A Handler for every route of docs/http-api.md. The request has passed Authority::admit.
void handle_request(const Services& services, Request request, Respond respond);

// The same, for a node that does not lead.
Response follower_response(const Request& request, const Vitals& vitals);

}  // namespace tablecue
