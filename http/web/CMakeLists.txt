file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} index.html openapi.json static/*.css static/*.js
  static/*.svg)

set(type.css "text/css; charset=utf-8")
set(type.html "text/html; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.json "application/json")
set(type.svg "image/svg+xml")

# Written while configuring, so that the linter finds it without a build. An edit to a file configures again.
set(rows "")
foreach(file IN LISTS files)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  file(READ ${file} hex HEX)
  file(SIZE ${CMAKE_CURRENT_SOURCE_DIR}/${file} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "{\"${file}\", \"${type${extension}}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(CONFIGURE OUTPUT files.inc CONTENT "@rows@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})

tablecue_library(web SOURCES files.cpp)
target_include_directories(tablecue_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
