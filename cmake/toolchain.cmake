set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Each target is one translation unit, so its headers and templates are compiled once.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Werror -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage)  # It takes a source in a unity build for a header.
else()
  add_compile_options(-Wno-deprecated-declarations)  # Clang finds one inside gcc 12's own stable_sort.
endif()
# An empty optional or an index out of range stops the process in every build, as TC_CHECK does.
add_compile_definitions(_GLIBCXX_ASSERTIONS)

find_program(CCACHE ccache)
if(CCACHE)
  # So that it caches what uses a precompiled header, and preprocesses nothing twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(-Wl,--as-needed -Wl,--gc-sections)

set(TABLECUE_SANITIZE "" CACHE STRING "The value of -fsanitize, or empty")
if(TABLECUE_SANITIZE)
  add_compile_options(-fsanitize=${TABLECUE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TABLECUE_SANITIZE})
  add_compile_definitions(TABLECUE_SANITIZED)
endif()
if(TABLECUE_SANITIZE STREQUAL thread)
  add_compile_options(-Wno-tsan)  # Asio has fences that ThreadSanitizer cannot follow, beside locks that it can.
  add_library(tablecue_tsan_defaults OBJECT ${CMAKE_CURRENT_LIST_DIR}/tsan_defaults.cpp)
  link_libraries(tablecue_tsan_defaults)
endif()
