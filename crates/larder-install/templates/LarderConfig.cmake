# Defines Larder::larder, the shared library, and Larder::static.

# By the real path, since /lib may be a link to /usr/lib.
get_filename_component(_larder_libraries "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_larder_libraries "${_larder_libraries}/../.." ABSOLUTE)
get_filename_component(_larder_prefix "${_larder_libraries}/@UP_TO_PREFIX@" ABSOLUTE)
if(NOT EXISTS "${_larder_prefix}/include/larder.h")
  # The libraries' folder is itself a link to somewhere else.
  get_filename_component(_larder_prefix "${CMAKE_CURRENT_LIST_DIR}/../../@UP_TO_PREFIX@" ABSOLUTE)
endif()
set(_larder_headers "${_larder_prefix}/include")

set(_larder_problem "")
foreach(_larder_item IN LISTS Larder_FIND_COMPONENTS)
  if(Larder_FIND_REQUIRED_${_larder_item})
    set(_larder_problem "Larder has no components, but ${_larder_item} was asked for.")
  endif()
endforeach()
foreach(_larder_item "${_larder_headers}/larder.h" "@SHARED_LOCATION@")
  if(NOT EXISTS "${_larder_item}")
    set(_larder_problem "Larder's installation lacks ${_larder_item}.")
  endif()
endforeach()

if(_larder_problem)
  set(Larder_FOUND FALSE)
  set(Larder_NOT_FOUND_MESSAGE "${_larder_problem}")
elseif(NOT TARGET Larder::larder)
  add_library(Larder::larder SHARED IMPORTED)
  set_target_properties(Larder::larder PROPERTIES
    IMPORTED_LOCATION "@SHARED_LOCATION@"
    @SHARED_NAMING@
    INTERFACE_INCLUDE_DIRECTORIES "${_larder_headers}")

  add_library(Larder::static STATIC IMPORTED)
  set_target_properties(Larder::static PROPERTIES
    IMPORTED_LOCATION "${_larder_libraries}/@ARCHIVE@"
    INTERFACE_INCLUDE_DIRECTORIES "${_larder_headers}"
    INTERFACE_LINK_LIBRARIES "@SYSTEM_LIST@")

  # A project that has not enabled C++ cannot be asked for its features.
  if(CMAKE_CXX_COMPILE_FEATURES)
    set_property(TARGET Larder::larder Larder::static PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()
endif()

unset(_larder_libraries)
unset(_larder_prefix)
unset(_larder_headers)
unset(_larder_problem)
unset(_larder_item)
