# Defines Larder's targets, given _larder_prefix, _larder_libraries and _larder_headers.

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
