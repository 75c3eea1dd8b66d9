# The tests of the fast steps also run the kernels in AVX-512's shape, without its instructions.
graphfuse_compile_microkernels(simulated simulated -DGF_SIMULATE_WIDE -O1)
add_library(graphfuse_test_machines STATIC ${CMAKE_CURRENT_LIST_DIR}/machines.c
                                           ${CMAKE_CURRENT_LIST_DIR}/odd_values.c)
target_link_libraries(graphfuse_test_machines PUBLIC graphfuse_test_support graphfuse_simd_simulated)

file(GLOB step_tests ${CMAKE_CURRENT_LIST_DIR}/*_test.c)
foreach(source ${step_tests})
  get_filename_component(name ${source} NAME_WE)
  target_link_libraries(${name} PRIVATE graphfuse_test_machines)
endforeach()

# The kernels against plain loops: in that shape here, and with NEON under qemu.
set(check_sources ${CMAKE_CURRENT_LIST_DIR}/kernel_check.c
                  ${PROJECT_SOURCE_DIR}/executors/cpu/steps/winograd_points.c)
add_executable(kernel_check ${check_sources})
target_compile_definitions(kernel_check PRIVATE CHECKED_KERNELS=gf_microkernels_simulated)
target_link_libraries(kernel_check PRIVATE graphfuse_simd_simulated m)
add_test(NAME kernel_check COMMAND kernel_check)

find_program(ARM_COMPILER aarch64-linux-gnu-gcc)
find_program(ARM_EMULATOR qemu-aarch64)
if(ARM_COMPILER AND ARM_EMULATOR AND NOT GRAPHFUSE_SANITIZE)
  file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/executors/cpu/simd/*.c)
  file(GLOB kernel_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/executors/cpu/simd/*.h)
  add_custom_command(OUTPUT kernel_check.aarch64
    COMMAND ${ARM_COMPILER} -O2 -Wall -Werror -static -ffp-contract=off -I${PROJECT_SOURCE_DIR}
            -DGF_ISA=neon -DCHECKED_KERNELS=gf_microkernels_neon ${check_sources} ${kernel_sources} -lm
            -o kernel_check.aarch64
    DEPENDS ${check_sources} ${kernel_sources} ${kernel_headers})
  add_custom_target(kernel_check_neon ALL DEPENDS kernel_check.aarch64)
  add_test(NAME kernel_check_neon COMMAND ${ARM_EMULATOR} kernel_check.aarch64)
endif()
