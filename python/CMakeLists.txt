# The wheel: the foothill package with libfoothill, and torch_npu with the adapter.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# A wheel holds no links, so here the library has no version in its name, and is one file.
install(TARGETS foothill LIBRARY DESTINATION foothill/lib)
install(DIRECTORY ../include DESTINATION foothill)
install(DIRECTORY foothill DESTINATION . FILES_MATCHING PATTERN *.py PATTERN *.pyi PATTERN py.typed)

# Each folder of native/ is one extension module of the foothill package.
file(GLOB module_entries CONFIGURE_DEPENDS native/*/module.c)
file(GLOB shared_sources CONFIGURE_DEPENDS native/*.c)
foreach(entry IN LISTS module_entries)
  get_filename_component(folder "${entry}" DIRECTORY)
  get_filename_component(name "${folder}" NAME)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.c")
  Python_add_library(_${name} MODULE WITH_SOABI ${sources} ${shared_sources})
  target_include_directories(_${name} PRIVATE native)
  target_link_libraries(_${name} PRIVATE foothill)
  set_target_properties(_${name} PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS _${name} LIBRARY DESTINATION foothill)
endforeach()
# A small call is a few dozen nanoseconds, spread over several files.
set_target_properties(_host PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)

# torch_npu stays out of site-packages itself, where a real torch-npu keeps its files. The .pth
# file puts its folder after site-packages on the path, so a real one also wins the import.
set(TORCH_NPU_DESTINATION foothill_npu/torch_npu)
install(FILES foothill.pth DESTINATION .)
install(DIRECTORY torch_npu/ DESTINATION ${TORCH_NPU_DESTINATION}
        FILES_MATCHING PATTERN *.py PATTERN *.pyi)

enable_language(CXX)
add_subdirectory(../adapter adapter)
