# A user's project, which test_install.py copies out of the checkout. It is never part of our build.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(astra_c GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(astra_c)
elseif(LIBRARY STREQUAL "astra_c::static")
  find_package(astra_c 1.0 REQUIRED COMPONENTS static)
else()
  find_package(astra_c 1.0 REQUIRED)
endif()

add_executable(consumer file_to_file.c)
target_link_libraries(consumer PRIVATE ${LIBRARY})
