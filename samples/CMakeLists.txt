add_executable(sample_disc disc.c)
set_target_properties(sample_disc PROPERTIES C_STANDARD 99)
target_link_libraries(sample_disc PRIVATE astra_c m)
