# The library's own calls go to the injector's wrappers, and nobody else's do.
set(wrapped aligned_alloc calloc clock_gettime free kiss_fft_alloc libdeflate_alloc_compressor
  libdeflate_alloc_decompressor libdeflate_free_compressor libdeflate_free_decompressor malloc
  open_memstream pthread_create realloc reallocarray strdup
  _ZdaPvm _ZdlPvm _ZnamRKSt9nothrow_t _ZnwmRKSt9nothrow_t cudaCreateTextureObject
  cudaDestroyTextureObject cudaFree cudaFreeArray cudaFreeHost cudaFuncGetAttributes
  cudaGetLastError cudaMalloc cudaMalloc3DArray cudaMallocHost cudaStreamCreate cudaStreamDestroy)
list(TRANSFORM wrapped PREPEND --wrap=)
add_custom_command(OUTPUT wrapped.o DEPENDS ${astra_c_parts} ${astra_c_objects}
  COMMAND ${CMAKE_LINKER} -r ${wrapped} -o wrapped.o ${astra_c_objects} COMMAND_EXPAND_LISTS VERBATIM)

add_executable(astra_c_faults injector.c test_faults.c wrapped.o)
target_link_libraries(astra_c_faults PRIVATE test_support ${astra_c_libraries})
if(with_cuda)
  target_sources(astra_c_faults PRIVATE injector_cuda.cu)
  set_target_properties(astra_c_faults PROPERTIES LINKER_LANGUAGE C CUDA_STANDARD 17)
endif()

foreach(device cpu cuda)
  add_test(NAME faults_${device} COMMAND astra_c_faults ${device})
  set_tests_properties(faults_${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(faults_cuda PROPERTIES RESOURCE_LOCK GPU)
