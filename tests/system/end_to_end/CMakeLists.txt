tablecue_test(end_to_end
  SOURCES command_line_test.cpp commands_test.cpp fixture.cpp http_targets_test.cpp intake_test.cpp many_jobs_test.cpp
          operating_test.cpp routes_test.cpp secrets_test.cpp
  PROGRAMS tablecue tablecue-slow-sync)
