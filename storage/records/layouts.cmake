# Writes layouts.inc from records.proto: each message's fields with their numbers, and each enum's last value. It is
# done while configuring, so that the linter finds the file without a build.
set(schema ${CMAKE_CURRENT_LIST_DIR}/records.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
file(READ ${schema} text)
string(REGEX REPLACE "// These have no struct.*" "" text "${text}")
string(REGEX REPLACE "//[^\n]*|(syntax|package) [^\n]*| \\[packed = false\\]" "" text "${text}")
string(REGEX REPLACE "enum ([A-Za-z]+) {[^}]* = ([0-9]+);[ \n]*}" "TC_ENUM(\\1, \\2)" text "${text}")
string(REGEX REPLACE "[A-Za-z][A-Za-z0-9<>, ]* ([a-z_]+) = ([0-9]+);" "field(\\2, it.\\1);" text "${text}")
string(REGEX REPLACE "message ([A-Za-z]+) {([^}]*)}" "TC_MESSAGE(\\1, \\2)" text "${text}")
file(CONFIGURE OUTPUT layouts.inc CONTENT "@text@" @ONLY)
