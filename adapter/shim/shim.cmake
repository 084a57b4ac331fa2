# Adds the AOTInductor shim, aoti_torch_npu_*, to libtorch_npu.
set(shim_header "${CMAKE_CURRENT_BINARY_DIR}/c_shim_npu.h")
set(shim_source "${CMAKE_CURRENT_BINARY_DIR}/c_shim_npu.c")
add_custom_command(
  OUTPUT "${shim_header}" "${shim_source}"
  COMMAND "${CMAKE_COMMAND}" -E env TORCH_DEVICE_BACKEND_AUTOLOAD=0 "${Python_EXECUTABLE}"
          "${CMAKE_CURRENT_LIST_DIR}/generate.py" "${shim_header}" "${shim_source}"
  DEPENDS "${CMAKE_CURRENT_LIST_DIR}/generate.py" "${TORCH_ROOT}/version.py"
  VERBATIM)

target_sources(torch_npu PRIVATE "${shim_source}" "${CMAKE_CURRENT_LIST_DIR}/call.cpp")
set_source_files_properties("${shim_source}" PROPERTIES INCLUDE_DIRECTORIES
                                                        "${CMAKE_CURRENT_LIST_DIR}")
install(FILES "${shim_header}"
        DESTINATION ${TORCH_NPU_DESTINATION}/include/torch_npu/csrc/inductor/aoti_torch/generated)
