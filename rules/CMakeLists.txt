# The rules share a job's state and call each other, so each folder sees them all.
add_library(tablecue_rules INTERFACE)
foreach(folder definition calendar table run trigger partition chain)
  tablecue_library(rules_${folder} FOLDER ${folder} PUBLIC tablecue_base PRIVATE tablecue_rules)
  target_link_libraries(tablecue_rules INTERFACE tablecue_rules_${folder})
endforeach()
target_link_libraries(tablecue_rules_calendar PRIVATE ${CCTZ_LIBRARY})
target_link_libraries(tablecue_rules_run PRIVATE OpenSSL::Crypto)
