tablecue_test(command_line
  SOURCES output_test.cpp simulate_test.cpp waiting_test.cpp ../end_to_end/fixture.cpp
  PROGRAMS tablecue)
