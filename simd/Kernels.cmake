# Adds the kernels to hopvec_objects. Only a kernel's own file gets its instruction set's flags, so
# one binary runs on every CPU of its family.
include(CheckCCompilerFlag)
include(CheckSymbolExists)

function(hopvec_add_kernel file)
  set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file})
  target_sources(hopvec_objects PRIVATE ${path})
  set_source_files_properties(${path} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

hopvec_add_kernel(dispatch.c)
hopvec_add_kernel(scalar.c)
# Scalar on purpose: without a 64-bit vector multiply, the compilers' vector version is slower.
hopvec_add_kernel(checksum.c -fno-tree-vectorize -fno-tree-slp-vectorize)

# Ask the compiler: CMAKE_SYSTEM_PROCESSOR knows nothing of flags such as -m32.
check_symbol_exists(__x86_64__ "" HOPVEC_X86)
if(HOPVEC_X86)
  target_compile_definitions(hopvec_objects PRIVATE HV_KERNELS_X86)
  hopvec_add_kernel(avx2.c -mavx2 -mfma -mf16c)
  hopvec_add_kernel(avx512.c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
  return()
endif()

check_symbol_exists(__powerpc64__ "" HOPVEC_POWER)
if(HOPVEC_POWER)
  target_compile_definitions(hopvec_objects PRIVATE HV_KERNELS_POWER)
  # Clang can make a comparison of vectors give one truth value, as XL did. Ours want one a lane.
  check_c_compiler_flag(-faltivec-src-compat=mixed HOPVEC_HAS_ALTIVEC_COMPAT)
  if(HOPVEC_HAS_ALTIVEC_COMPAT)
    target_compile_options(hopvec_objects PRIVATE -faltivec-src-compat=mixed
                           -Wno-deprecated-altivec-src-compat)
  endif()
  hopvec_add_kernel(power8.c -mcpu=power8 -maltivec -mvsx)
  hopvec_add_kernel(power9.c -mcpu=power9 -maltivec -mvsx)
  return()
endif()

check_symbol_exists(__AARCH64EL__ "" HOPVEC_ARM)
if(HOPVEC_ARM)
  target_compile_definitions(hopvec_objects PRIVATE HV_KERNELS_ARM)
  hopvec_add_kernel(neon.c)
endif()
