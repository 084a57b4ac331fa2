# find_package(Torch) wants a CUDA toolkit beside a CUDA build, so ask the installed package.
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env TORCH_DEVICE_BACKEND_AUTOLOAD=0 "${Python_EXECUTABLE}" -c
          "import torch; print(torch.__path__[0], torch.__version__.split('+')[0], sep=';', end='')"
  OUTPUT_VARIABLE torch_facts COMMAND_ERROR_IS_FATAL ANY)
list(GET torch_facts 0 TORCH_ROOT)
list(GET torch_facts 1 TORCH_VERSION)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(with_torch INTERFACE)
target_include_directories(with_torch SYSTEM INTERFACE "${TORCH_ROOT}/include"
                                                       "${TORCH_ROOT}/include/torch/csrc/api/include")
target_compile_definitions(with_torch INTERFACE AT_PER_OPERATOR_HEADERS)
target_link_directories(with_torch INTERFACE "${TORCH_ROOT}/lib")
target_link_libraries(with_torch INTERFACE c10 torch_cpu foothill)

# Both are loaded after `import torch`, which has already brought PyTorch's libraries.
set(rpath $ORIGIN/../lib $ORIGIN/../../../foothill/lib $ORIGIN/../../../torch/lib)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(torch_npu SHARED ${sources})
target_link_libraries(torch_npu PRIVATE with_torch)
set_target_properties(torch_npu PROPERTIES INSTALL_RPATH "${rpath}")
install(TARGETS torch_npu LIBRARY DESTINATION ${TORCH_NPU_DESTINATION}/lib)
include(shim/shim.cmake)

Python_add_library(_adapter MODULE WITH_SOABI python/module.cpp)
Python_add_library(_distributed_c10d MODULE WITH_SOABI hccl/group.cpp)
foreach(module _adapter _distributed_c10d)
  target_link_libraries(${module} PRIVATE with_torch torch_python torch_npu)
  set_target_properties(${module} PROPERTIES INSTALL_RPATH "${rpath}")
  install(TARGETS ${module} LIBRARY DESTINATION ${TORCH_NPU_DESTINATION}/_C)
endforeach()

file(CONFIGURE OUTPUT torch_version.txt CONTENT "${TORCH_VERSION}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/torch_version.txt"
        DESTINATION ${TORCH_NPU_DESTINATION}/lib)
