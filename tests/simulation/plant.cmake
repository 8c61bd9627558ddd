# cmake -DSOURCE=file -DOUTPUT=file -DFAULT=file -P plant.cmake
# Copies SOURCE with one passage replaced. FAULT holds the passage, a line of "=====", and what takes its place.
file(READ ${SOURCE} code)
file(READ ${FAULT} fault)
string(FIND "${fault}" "\n=====\n" divider)
string(SUBSTRING "${fault}" 0 ${divider} passage)
math(EXPR after "${divider} + 7")
string(SUBSTRING "${fault}" ${after} -1 replacement)
string(FIND "${code}" "${passage}" found)
if(found EQUAL -1)
  message(FATAL_ERROR "${SOURCE} no longer holds the passage to replace: ${passage}")
endif()
string(REPLACE "${passage}" "${replacement}" code "${code}")
file(WRITE ${OUTPUT} "${code}")
