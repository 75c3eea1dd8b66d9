find_package(OpenMP REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c lower/*.c plan/*.c steps/*.c steps/integer/*.c
     threads/*.c)
add_library(graphfuse_cpu STATIC ${sources})
add_subdirectory(simd)
add_subdirectory(generic)
target_link_libraries(graphfuse_cpu PUBLIC graphfuse_core graphfuse_cpu_generic graphfuse_cpu_simd
                      PRIVATE OpenMP::OpenMP_C)
