# Compiles every source here for one instruction set, as the objects graphfuse_simd_ISA.
function(graphfuse_compile_microkernels isa)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.c)
  add_library(graphfuse_simd_${isa} OBJECT ${sources})
  target_compile_definitions(graphfuse_simd_${isa} PRIVATE GF_ISA=${isa})
  target_compile_options(graphfuse_simd_${isa} PRIVATE -ffp-contract=off -fno-stack-protector
                         -falign-loops=32 -Wno-psabi ${ARGN})
endfunction()

add_library(graphfuse_cpu_simd STATIC)
function(graphfuse_add_instruction_set isa)
  graphfuse_compile_microkernels(${isa} ${ARGN})
  target_sources(graphfuse_cpu_simd PRIVATE $<TARGET_OBJECTS:graphfuse_simd_${isa}>)
endfunction()

graphfuse_add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  graphfuse_add_instruction_set(avx2 -mavx2 -mfma -mprfchw)
  # Only gemm_bf16.c gets bf16 instructions, and only machines that have them call it.
  graphfuse_add_instruction_set(avx512 -mavx512bf16
                                 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mprfchw)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  graphfuse_add_instruction_set(neon)
endif()
