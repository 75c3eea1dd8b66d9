# Compiles the microkernels of one instruction set, as the objects graphfuse_simd_NAME. If NAME is
# not ISA, it is an extension of ISA with other dot products: it has a table and integer
# microkernels of its own, and shares the rest.
function(graphfuse_compile_microkernels name isa)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.c)
  file(GLOB integer_sources CONFIGURE_DEPENDS ${here}/integer/*.c)
  if(NOT name STREQUAL isa)
    set(sources ${here}/table.c)
  endif()
  add_library(graphfuse_simd_${name} OBJECT ${sources} ${integer_sources})
  target_compile_definitions(graphfuse_simd_${name} PRIVATE GF_ISA=${isa})
  if(NOT name STREQUAL isa)
    target_compile_definitions(graphfuse_simd_${name} PRIVATE GF_DOT_ISA=${name})
  endif()
  target_compile_options(graphfuse_simd_${name} PRIVATE -ffp-contract=off -fno-stack-protector
                         -falign-loops=32 -Wno-psabi ${ARGN})
endfunction()

add_library(graphfuse_cpu_simd STATIC)
function(graphfuse_add_instruction_set name isa)
  graphfuse_compile_microkernels(${name} ${isa} ${ARGN})
  target_sources(graphfuse_cpu_simd PRIVATE $<TARGET_OBJECTS:graphfuse_simd_${name}>)
endfunction()

graphfuse_add_instruction_set(baseline baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mprfchw)
  # Only gemm_bf16.c gets bf16 instructions, and only machines that have them call it.
  set(avx512_flags -mavx512bf16 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mprfchw)
  graphfuse_add_instruction_set(avx2 avx2 ${avx2_flags})
  graphfuse_add_instruction_set(avx_vnni avx2 ${avx2_flags} -mavxvnni)
  graphfuse_add_instruction_set(avx512 avx512 ${avx512_flags})
  graphfuse_add_instruction_set(avx512_vnni avx512 ${avx512_flags} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # A tile fills the registers, so GCC spills if it moves loads up before it allocates them.
  set(neon_flags $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  graphfuse_add_instruction_set(neon neon ${neon_flags})
  graphfuse_add_instruction_set(neon_dotprod neon ${neon_flags} -march=armv8.2-a+dotprod)
  graphfuse_add_instruction_set(neon_i8mm neon ${neon_flags} -march=armv8.2-a+dotprod+i8mm)
endif()
