# Defines laneops::laneops, the shared library, and laneops::static.
if(TARGET laneops::laneops)
  return()
endif()
get_filename_component(_laneops_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(laneops::laneops SHARED IMPORTED)
set_target_properties(laneops::laneops PROPERTIES
  IMPORTED_LOCATION "${_laneops_prefix}/lib/liblaneops${CMAKE_SHARED_LIBRARY_SUFFIX}"
  INTERFACE_INCLUDE_DIRECTORIES "${_laneops_prefix}/include")

add_library(laneops::static STATIC IMPORTED)
set_target_properties(laneops::static PROPERTIES
  IMPORTED_LOCATION "${_laneops_prefix}/lib/liblaneops.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_laneops_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS};m")

unset(_laneops_prefix)
