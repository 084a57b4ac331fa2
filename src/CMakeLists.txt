find_package(Threads REQUIRED)

# What code inside the library, and its tests, compile with.
add_library(foothill_internal INTERFACE)
target_include_directories(foothill_internal INTERFACE . ../include)
target_compile_definitions(foothill_internal INTERFACE _GNU_SOURCE)
# Without contraction every level rounds alike.
target_compile_options(foothill_internal INTERFACE -ffp-contract=off -fno-math-errno)

file(GLOB common_sources CONFIGURE_DEPENDS */*.c)
file(GLOB isa_sources CONFIGURE_DEPENDS */*.isa.c)
list(FILTER common_sources EXCLUDE REGEX "\\.isa\\.c$")

add_library(foothill_common OBJECT ${common_sources})
target_link_libraries(foothill_common PRIVATE foothill_internal)
target_compile_definitions(foothill_common PRIVATE FH_VERSION="${PROJECT_VERSION}")
set(objects $<TARGET_OBJECTS:foothill_common>)

set(kernel_optimisation -O3)
if(FOOTHILL_SANITIZE MATCHES fuzzer)
  # Clang takes ten minutes to optimise the unrolled transposes once they are instrumented.
  set(kernel_optimisation -O0)
endif()

macro(add_isa_level level vector_bytes)
  add_library(foothill_${level} OBJECT ${isa_sources})
  target_link_libraries(foothill_${level} PRIVATE foothill_internal)
  target_compile_definitions(foothill_${level}
                             PRIVATE FH_ISA=${level} FH_VECTOR_BYTES=${vector_bytes})
  # The kernels count on the vectoriser, which must be free to evaluate both sides of a choice.
  target_compile_options(foothill_${level} PRIVATE ${kernel_optimisation} -fno-trapping-math ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:foothill_${level}>)
endmacro()

add_isa_level(generic 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi2)
  add_isa_level(avx2 32 ${avx2_flags})
  if(FOOTHILL_EMULATE_AVX512)
    target_compile_definitions(foothill_common PRIVATE FH_EMULATE_AVX512)
    add_isa_level(avx512 64 ${avx2_flags} -Wno-psabi)
  else()
    add_isa_level(avx512 64 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  endif()
endif()

add_library(foothill SHARED ${objects})
add_library(foothill_static STATIC ${objects})
foreach(library foothill foothill_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME foothill)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads m)
endforeach()
