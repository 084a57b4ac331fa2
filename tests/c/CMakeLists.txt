# Each test_*.c is a program. They link the static library, so they can reach its inner functions.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE foothill_static foothill_internal)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endforeach()

foreach(function malloc calloc realloc aligned_alloc free mmap munmap pthread_create)
  target_link_options(test_refused_memory PRIVATE LINKER:--wrap=${function})
endforeach()
