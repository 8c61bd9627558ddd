tablecue_library(fuzz_targets
  SOURCES command_line.cpp configuration.cpp expressions.cpp feeds.cpp files.cpp parquet.cpp records.cpp replies.cpp
    requests.cpp table_logs.cpp targets.cpp
  PUBLIC tablecue_rules
  PRIVATE tablecue_alerts tablecue_any_sender tablecue_bundle tablecue_client tablecue_daemon tablecue_replica
    tablecue_simulate tablecue_test_support spdlog::spdlog ${ZSTD_LIBRARY})

tablecue_test(fuzz SOURCES mutation_test.cpp LIBRARIES tablecue_fuzz_targets)

# Compiled in every build, so that it keeps up; only scripts/fuzz can link it.
add_library(tablecue_libfuzzer_main OBJECT libfuzzer_main.cpp)
target_link_libraries(tablecue_libfuzzer_main PUBLIC tablecue_fuzz_targets)
if(TABLECUE_SANITIZE MATCHES fuzzer)
  add_executable(tablecue-fuzzer)
  target_link_libraries(tablecue-fuzzer PRIVATE tablecue_libfuzzer_main)
  target_link_options(tablecue-fuzzer PRIVATE -fsanitize=fuzzer)
endif()
