# The simulation's speed is worth optimising for. That of the suites is not.
add_subdirectory(world)
add_subdirectory(simulation)

add_compile_options(-O0)
tablecue_precompile(tablecue_test_headers
  HEADERS ${common_headers} <boost/test/unit_test.hpp>
  LIBRARIES ${common_libraries} Boost::unit_test_framework)

foreach(suite support rules connectors/feeds connectors/formats connectors/targets storage http app/config app/bundle
    fuzz bench)
  add_subdirectory(${suite})
endforeach()
# These start the built daemon.
foreach(suite end_to_end access alerts command_line crash discovery disk engines failover load maintenance migration
    operate partitions schedules table_logs teams)
  add_subdirectory(system/${suite})
endforeach()
