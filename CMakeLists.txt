# Gives Larder::larder and Larder::static to add_subdirectory and FetchContent. docs/install.md is the
# manual. larder-install builds the libraries and defines the targets, as it does for an installation.
cmake_minimum_required(VERSION 3.16...3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # The compiler says what to build for.
  project(Larder LANGUAGES C)
  set(is_top_level ON)
else()
  project(Larder LANGUAGES NONE)
  set(is_top_level OFF)
endif()
if(TARGET Larder::larder)
  return()
endif()

set(LARDER_CARGO_PROFILE release CACHE STRING "Cargo's profile for Larder, in every configuration")
set(LARDER_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds Larder")
set(LARDER_RUST_TARGET "" CACHE STRING "Rust's name for the target, if it is not to be inferred")
option(LARDER_INSTALL "Install Larder with this project" ${is_top_level})

include(crates/larder-install/cmake/Cargo.cmake)
larder_installer_command(installer options)

set(_larder_prefix "${PROJECT_BINARY_DIR}/prefix")
set(_larder_libraries "${_larder_prefix}/lib")
# Not the copies in the prefix, which are made only once the build is under way.
set(_larder_headers "${PROJECT_SOURCE_DIR}/crates/larder-c/include")

message(STATUS "Larder: building larder-install with ${LARDER_CARGO}")
execute_process(COMMAND ${installer} --print-cmake-targets ${options}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  OUTPUT_FILE "${PROJECT_BINARY_DIR}/LarderTargets.cmake.new"
  ERROR_VARIABLE errors
  RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "Larder cannot be built with ${LARDER_CARGO}:\n${errors}")
endif()
configure_file("${PROJECT_BINARY_DIR}/LarderTargets.cmake.new" LarderTargets.cmake COPYONLY)
include("${PROJECT_BINARY_DIR}/LarderTargets.cmake")
file(GLOB definers crates/larder-install/src/* crates/larder-install/templates/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definers})

get_property(archive TARGET Larder::static PROPERTY IMPORTED_LOCATION)
get_property(shared TARGET Larder::larder PROPERTY IMPORTED_LOCATION)
get_property(imports TARGET Larder::larder PROPERTY IMPORTED_IMPLIB)

set(all "")
if(is_top_level OR LARDER_INSTALL)
  set(all ALL)
endif()
# It runs in every build, since only Cargo knows what is out of date. It rewrites only the files that
# have changed, so nothing is linked again without need.
add_custom_target(larder_libraries ${all}
  COMMAND ${installer} --quiet "--prefix=${_larder_prefix}" "--profile=${LARDER_CARGO_PROFILE}" ${options}
  BYPRODUCTS "${archive}" "${shared}" ${imports}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building Larder with Cargo"
  USES_TERMINAL VERBATIM)
foreach(library Larder::larder Larder::static)
  set_property(TARGET ${library} PROPERTY IMPORTED_GLOBAL TRUE)
  add_dependencies(${library} larder_libraries)
endforeach()

if(LARDER_INSTALL)
  install(DIRECTORY "${_larder_prefix}/" DESTINATION . USE_SOURCE_PERMISSIONS)
endif()
