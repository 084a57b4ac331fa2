cmake_minimum_required(VERSION 3.20)
project(foothill VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Moves tensors between strides, dtypes and Ascend storage formats")

option(FOOTHILL_TESTS "Build the C tests" OFF)
option(FOOTHILL_EMULATE_AVX512 "For tests: build the 64-byte kernels from AVX2 instructions" OFF)
option(FOOTHILL_WERROR "Make compiler warnings errors" OFF)
set(FOOTHILL_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${FOOTHILL_WERROR}>:-Werror>)
if(FOOTHILL_SANITIZE)
  add_compile_options(-fsanitize=${FOOTHILL_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${FOOTHILL_SANITIZE})
endif()

add_subdirectory(src)

if(SKBUILD)
  add_subdirectory(python)
else()
  include(cmake/install.cmake)
endif()

if(FOOTHILL_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()

if(FOOTHILL_SANITIZE MATCHES fuzzer)
  add_subdirectory(tests/fuzz)
endif()
