# What the library links. The build reads this, and so does a project that links the static library.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
# libtiff 4.5 lets each file have its own error handler; before, there was one for the whole process.
set(astra_c_modules blosc cfitsio expat inih jansson kissfft-float libdeflate liblz4 liblzf libolecf
  libpng libtiff-4>=4.5 libzstd)
pkg_check_modules(ASTRA_C_MODULES REQUIRED IMPORTED_TARGET ${astra_c_modules})
find_library(ASTRA_C_CSV_LIBRARY csv REQUIRED)
find_path(ASTRA_C_CSV_INCLUDE_DIR csv.h REQUIRED)
if(NOT TARGET astra_c::csv)
  add_library(astra_c::csv UNKNOWN IMPORTED)
  set_target_properties(astra_c::csv PROPERTIES
    IMPORTED_LOCATION ${ASTRA_C_CSV_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ASTRA_C_CSV_INCLUDE_DIR})
endif()
