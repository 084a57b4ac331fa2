# The benchmark's timing loops. `python -m bench` builds them against the installed libfoothill.
cmake_minimum_required(VERSION 3.20)
project(foothill_bench LANGUAGES C)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-O2 -Wall -Wextra)
include_directories(../../include)

find_package(OpenMP REQUIRED)
add_library(harness MODULE harness.c)
target_link_libraries(harness PRIVATE "${FOOTHILL_LIBRARY}" OpenMP::OpenMP_C)

find_package(dnnl CONFIG QUIET)
if(dnnl_FOUND)
  add_library(onednn MODULE onednn.c)
  target_link_libraries(onednn PRIVATE DNNL::dnnl)
endif()
