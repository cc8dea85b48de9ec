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
  include("${CMAKE_CURRENT_LIST_DIR}/LarderTargets.cmake")
endif()

unset(_larder_libraries)
unset(_larder_prefix)
unset(_larder_headers)
unset(_larder_problem)
unset(_larder_item)
