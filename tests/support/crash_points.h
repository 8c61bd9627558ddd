#pragma once

// The values of TABLECUE_CRASH_AT, which only the programs in the build's seams/ folder heed.

#include <array>
#include <string_view>

namespace tablecue::testing {

// The steps of starting and finishing a command, in their order. Each name says what has just been done.
inline constexpr auto daemon_crash_points = std::to_array<std::string_view>({
    "daemon_took_attempt",
    "daemon_took_lock",
    "daemon_wrote_document",
    "daemon_spawned_shim",
    "daemon_saw_start",
    "daemon_read_exit",
    "daemon_took_release",  // From here on, the attempt's end is durable.
    "daemon_removed_claim",
});
inline constexpr auto shim_crash_points = std::to_array<std::string_view>({
    "shim_read_order",
    "shim_forked",
    "shim_created_claim",
    "shim_synced_claim",
    "shim_wrote_claim",
    "shim_started_command",
    "shim_saw_end",
    "shim_drafted_exit",
    "shim_published_exit",
});

}  // namespace tablecue::testing
