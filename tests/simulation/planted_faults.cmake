# The simulation again, each time with one fault in a copy of one source file. The copy is linked first, so it takes
# the place of the library's. scripts/plant-faults builds these and expects each to be caught.
add_custom_target(planted-faults)

function(plant_fault name source passage replacement)
  set(base ${CMAKE_CURRENT_BINARY_DIR}/planted/${name})
  file(GENERATE OUTPUT ${base}.fault CONTENT "${passage}\n=====\n${replacement}")
  add_custom_command(OUTPUT ${base}.cpp
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/${source} -DOUTPUT=${base}.cpp -DFAULT=${base}.fault
      -P ${CMAKE_CURRENT_SOURCE_DIR}/plant.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/${source} ${base}.fault plant.cmake)
  add_executable(planted-${name} EXCLUDE_FROM_ALL ${base}.cpp)
  set_target_properties(planted-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/planted OUTPUT_NAME ${name} EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(planted-${name} PRIVATE -w -O0)
  target_link_libraries(planted-${name} PRIVATE tablecue_simulation_main tablecue_documents)
  add_dependencies(planted-faults planted-${name})
endfunction()

plant_fault(reply-before-sync actors/table/table_actor.cpp
  "// Duplicates make an empty batch"
  "std::exchange(delivery.on_durable, [](const Tally&) {})(taken.tally); //")
plant_fault(duplicate-answered-early actors/table/table_actor.cpp
  "// Duplicates make an empty batch"
  "if (taken.tally.accepted == 0) std::exchange(delivery.on_durable, [](const Tally&) {})(taken.tally); //")
plant_fault(start-before-sync actors/trigger/trigger_actor.cpp
  "Batch batch = batch_of(step);"
  "Batch batch = batch_of(step);
   for (Run& run : std::exchange(step.effects.starts, {})) dispatcher_.send({Start{run, self_}});")
plant_fault(release-before-sync actors/trigger/trigger_actor.cpp
  "Batch batch = batch_of(step);"
  "Batch batch = batch_of(step);
   for (AttemptId& id : std::exchange(step.effects.releases, {})) dispatcher_.send({Release{id}});")
plant_fault(fire-without-looking actors/trigger/trigger_actor.cpp
  "if (!is_looking()) settle(step, false);"
  "if (!is_looking()) settle(step, true);")
plant_fault(cursors-not-stored rules/run/lifecycle.cpp
  "step.effects.save_trigger = true;\n  const auto folded"
  "const auto folded")
plant_fault(failure-not-folded rules/run/ranges.cpp
  "reach_back(range.from, missed.from);"
  "")
plant_fault(quiet-period-from-first-change rules/trigger/trigger.cpp
  "timing.last_change + spec.quiet"
  "timing.ready + spec.quiet")
plant_fault(timers-start-over base/time.cpp
  "std::max(wall - stored.wall, Duration::zero())"
  "Duration::zero()")
plant_fault(old-versions-forgotten rules/table/table.cpp
  "archive_.save_old_versions(life(), block, versions);"
  "")
plant_fault(no-catch-up storage/queries/recovery.cpp
  "catch_up(reader, state.tables, job);"
  ";")
plant_fault(late-version-passed-over rules/partition/intake.cpp
  "|| verdict == Verdict::late "
  "")
plant_fault(duplicate-reopens-partition rules/partition/intake.cpp
  "*version > slice.version"
  "*version >= slice.version")
plant_fault(day-whole-at-its-first-hour rules/partition/intake.cpp
  "if (!placement.part) return"
  "return")
plant_fault(open-partitions-not-recovered storage/queries/recovery.cpp
  "partitions_of(job).loaded[name] = decode<PartitionState>(*bytes);"
  "")
plant_fault(partition-runs-beside-itself rules/partition/firing.cpp
  "if (is_running(state) || follows_unfinished_correction(state.partition))"
  "if (follows_unfinished_correction(state.partition))")
plant_fault(correction-not-carried-forward rules/partition/firing.cpp
  "has_new_result && next.revision > 0"
  "false")
plant_fault(second-click-doubles-backfill rules/run/backfill.cpp
  "found.request == request"
  "false")
plant_fault(announcement-lost-in-crash actors/trigger/trigger_actor.cpp
  "if (job_.chain) announce_again(step);"
  "")
plant_fault(pending-upstream-not-awaited rules/chain/chain.cpp
  "return pending.empty() && runs.empty();"
  "return runs.empty();")
plant_fault(trailing-notice-not-awaited rules/chain/writes.cpp
  "if (*write.ended + grace <= step.now.instant) return false;"
  "return false;")
