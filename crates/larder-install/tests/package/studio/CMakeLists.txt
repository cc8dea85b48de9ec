# A game with a fiber job system, Bullet and the ImGui panel, which builds Larder itself.
cmake_minimum_required(VERSION 3.17)
set(CMAKE_CONFIGURATION_TYPES Release Address Thread CACHE STRING "")
project(Studio CXX)

include(FetchContent)
FetchContent_Declare(Larder SOURCE_DIR "${LARDER_SOURCE}")
FetchContent_MakeAvailable(Larder)

find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(engine REQUIRED IMPORTED_TARGET bullet imgui)

set(CMAKE_CXX_FLAGS_ADDRESS "-g1 -fsanitize=address")
set(CMAKE_CXX_FLAGS_THREAD "-g1 -fsanitize=thread")
foreach(configuration ADDRESS THREAD)
  set(CMAKE_EXE_LINKER_FLAGS_${configuration} "")
endforeach()

add_executable(game game.cpp)
target_compile_options(game PRIVATE -Wall -Wextra -Werror)
# For an editor with no window, which reads what ImGui has drawn.
target_include_directories(game PRIVATE "${LARDER_SOURCE}/crates/larder-c/tests/c/programs")
target_link_libraries(game PRIVATE
  $<IF:$<CONFIG:Release>,Larder::static,Larder::larder> Boost::context PkgConfig::engine Threads::Threads)
