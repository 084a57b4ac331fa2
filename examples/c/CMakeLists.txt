# Builds against an installed libfoothill: see docs/c-library.md.
cmake_minimum_required(VERSION 3.20)
project(pack_weights LANGUAGES C)

find_package(foothill 0.1 REQUIRED)

add_executable(pack_weights pack_weights.c)
target_link_libraries(pack_weights PRIVATE foothill::foothill)

add_executable(pack_weights_static pack_weights.c)
target_link_libraries(pack_weights_static PRIVATE foothill::static)
