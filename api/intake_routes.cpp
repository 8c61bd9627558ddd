#include "api/routes.h"
#include "feeds/commits.h"
#include "feeds/s3.h"

namespace tablecue::routes {

void post_commits(Call& call) {
  call.services.host.require_disk_space();
  call.services.scheduler.ingest(
      parse_commits(call.request.body, call.request.header("idempotency-key")), commits_source,
      [respond = std::move(call.respond)](const Tally& tally) {
        respond({.body = fmt::format("{{\"accepted\":{},\"duplicates\":{},\"unwatched\":{}}}\n", tally.accepted,
                                     tally.duplicates, tally.unwatched)});
      });
}

void post_s3_events(Call& call) {
  call.services.host.require_disk_space();
  FeedResult events = parse_s3_events(call.request.body, *call.services.host.locations());
  call.services.scheduler.ingest(
      std::move(events.notices), s3_source,
      [respond = std::move(call.respond), ignored = events.ignored](const Tally& tally) {
        respond({.body = fmt::format("{{\"accepted\":{},\"duplicates\":{},\"unwatched\":{},\"ignored\":{}}}\n",
                                     tally.accepted, tally.duplicates, tally.unwatched, tally.ignored + ignored)});
      });
}

}  // namespace tablecue::routes
