# find_package(astra_c) gives astra_c::astra_c, the shared library, which needs nothing else.
# With COMPONENTS static it also gives astra_c::static, and finds what that links.
include(${CMAKE_CURRENT_LIST_DIR}/astra_c-targets.cmake)

foreach(astra_c_component IN LISTS astra_c_FIND_COMPONENTS)
  if(astra_c_component STREQUAL "static")
    enable_language(C) # which the search for HDF5 needs, even in a project of C++ alone
    include(${CMAKE_CURRENT_LIST_DIR}/astra_c-dependencies.cmake)
    include(${CMAKE_CURRENT_LIST_DIR}/astra_c_static-targets.cmake)
    set(astra_c_static_FOUND TRUE)
  elseif(astra_c_FIND_REQUIRED_${astra_c_component})
    set(astra_c_FOUND FALSE)
    set(astra_c_NOT_FOUND_MESSAGE "astra_c has no component ${astra_c_component}; its one is static")
  endif()
endforeach()
