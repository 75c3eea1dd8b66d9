pkg_check_modules(OP_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng icu-uc)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

# The project's options are for its C compiler.
add_library(graphfuse_re2 STATIC text/re2_binding.cc)
set_target_properties(graphfuse_re2 PROPERTIES CXX_STANDARD 17 COMPILE_OPTIONS "-Wall;-Wextra")
target_link_libraries(graphfuse_re2 PRIVATE PkgConfig::RE2)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
graphfuse_list_families(${CMAKE_CURRENT_SOURCE_DIR} kernels kernel_families.inc)

add_library(graphfuse_cpu_generic STATIC ${sources})
# As in TensorFlow, integers wrap on overflow, and complex products rescue no infinity from a NaN.
target_compile_options(graphfuse_cpu_generic PRIVATE -fwrapv -ftree-vectorize
                       "$<$<C_COMPILER_ID:GNU>:-fvect-cost-model=cheap;-fcx-fortran-rules>")
target_link_libraries(graphfuse_cpu_generic PUBLIC graphfuse_core graphfuse_cpu
                      PRIVATE PkgConfig::OP_LIBRARIES graphfuse_re2 farmhash gif)

# Every host must round a weight to the same code, and Arm's compilers would fuse multiply-adds.
file(GLOB quantized_sources quantized/*.c)
set_source_files_properties(${quantized_sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
