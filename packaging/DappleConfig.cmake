# find_package(Dapple) defines Dapple::dat2 (DAT 2.0) and Dapple::dat (DAT 1.2).

# The tree may have been moved, and this folder may be reached through a link.
get_filename_component(_dapple_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_dapple_prefix "${_dapple_prefix}/../../.." ABSOLUTE)

function(_dapple_import name soname)
  if(NOT TARGET Dapple::${name})
    add_library(Dapple::${name} SHARED IMPORTED)
    set_target_properties(Dapple::${name} PROPERTIES
      IMPORTED_LOCATION "${_dapple_prefix}/lib/${soname}"
      IMPORTED_SONAME "${soname}"
      INTERFACE_INCLUDE_DIRECTORIES "${_dapple_prefix}/include")
  endif()
endfunction()

_dapple_import(dat2 libdat2.so.2)
_dapple_import(dat libdat.so.1)
unset(_dapple_prefix)
