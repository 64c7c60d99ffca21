# Each sample is also a test, which passes if it prints this.
function(add_sample name answer)
  add_executable(sample_${name} ${name}.c)
  set_target_properties(sample_${name} PROPERTIES C_STANDARD 99)
  target_link_libraries(sample_${name} PRIVATE astra_c m)
  add_test(NAME sample_${name} COMMAND sample_${name} ${ARGN})
  set_tests_properties(sample_${name} PROPERTIES PASS_REGULAR_EXPRESSION ${answer}
    FAIL_REGULAR_EXPRESSION Sanitizer RESOURCE_LOCK GPU)
endfunction()

add_sample(disc "disc is 0.020 per pixel")
add_sample(sirt "disc is 0.020 per pixel")
add_sample(live "0.20 per mm halfway, and 0.20 in the end")

add_test(NAME sample_scan COMMAND astra-c simulate -o scan.h5 --columns 64 --rows 4 --center 33 --overwrite)
add_sample(file_to_file "4 slices, about column 33.0" scan.h5 volume.h5)
set_tests_properties(sample_scan PROPERTIES FIXTURES_SETUP scan)
set_tests_properties(sample_file_to_file PROPERTIES FIXTURES_REQUIRED scan)

if(with_cuda)
  add_sample(cuda_buffers "ray is 50.0")
  target_link_libraries(sample_cuda_buffers PRIVATE CUDA::cudart_static)
  set_tests_properties(sample_cuda_buffers PROPERTIES SKIP_RETURN_CODE 77)
endif()
