# A host with a C++ plugin and a Rust plugin, each in two builds.
cmake_minimum_required(VERSION 3.16)
project(Engine CXX)

find_package(Larder 0.1 REQUIRED)
find_package(Threads REQUIRED)
find_program(CARGO cargo)
set(CARGO_TARGET_DIR "${CMAKE_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
add_link_options(-Wl,--fatal-warnings -Wl,--gc-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-fno-gnu-unique)
endif()
# As system headers, Larder's would be excused their warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)

add_library(host OBJECT host.cpp)
target_compile_features(host PRIVATE cxx_std_17)
target_include_directories(host PRIVATE $<TARGET_PROPERTY:Larder::larder,INTERFACE_INCLUDE_DIRECTORIES>)
add_executable(host_static $<TARGET_OBJECTS:host>)
add_executable(host_shared $<TARGET_OBJECTS:host>)
target_link_libraries(host_static PRIVATE Larder::static Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(host_shared PRIVATE Larder::larder Threads::Threads ${CMAKE_DL_LIBS})

foreach(build 1 2)
  add_library(cpp_plugin_${build} MODULE cpp_plugin.cpp)
  target_compile_definitions(cpp_plugin_${build} PRIVATE BUILD=${build})
  list(APPEND rust_plugins librust_plugin_${build}.so)
  list(APPEND built_by_cargo "${CARGO_TARGET_DIR}/debug/examples/librust_plugin_${build}.so")
endforeach()
# So each host meets a plugin with a copy of Larder, and one without.
target_link_libraries(cpp_plugin_1 PRIVATE Larder::static)
target_link_libraries(cpp_plugin_2 PRIVATE Larder::larder)

add_custom_target(rust_plugins ALL
  COMMAND "${CARGO}" build --offline --examples --target-dir "${CARGO_TARGET_DIR}"
  COMMAND "${CMAKE_COMMAND}" -E copy ${built_by_cargo} "${CMAKE_BINARY_DIR}"
  BYPRODUCTS ${rust_plugins}
  WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  VERBATIM)
