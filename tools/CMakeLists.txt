add_library(commands OBJECT
  cli/arguments.c cli/bench.c cli/bench_arrays.c cli/bench_corrections.c cli/bench_projection.c
  cli/console.c cli/info.c cli/reconstruct.c cli/selftest.c cli/simulate.c)
target_link_libraries(commands PUBLIC astra_c PkgConfig::JANSSON m)

add_executable(astra-c cli/main.c)
target_link_libraries(astra-c PRIVATE commands)

add_executable(reconstruct cli/main.c)
target_compile_definitions(reconstruct PRIVATE ONLY_RECONSTRUCT)
target_link_libraries(reconstruct PRIVATE commands)
