# SPDX-License-Identifier: Apache-2.0

# A simulated libcuda.so.1 of one CUDA version, in a directory of its own.
function(add_simulated_driver name version directory)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_library(${name} SHARED
    ${here}/addresses.c ${here}/calls.c ${here}/capture.c ${here}/contexts.c ${here}/copies.c
    ${here}/devices.c ${here}/gpu.c ${here}/host.c ${here}/memory.c ${here}/pools.c)
  target_compile_definitions(${name} PRIVATE SIM_CUDA_VERSION=${version})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # Like the real one, it calls its own functions and not the runtime's hooks.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${directory})
endfunction()

set(simulator_directory ${runtime_directory}/simulator)
add_simulated_driver(simulated-driver 13050 ${PROJECT_BINARY_DIR}/${simulator_directory})

add_library(simulated-nvml SHARED devices.c nvml.c)
target_link_libraries(simulated-nvml PRIVATE Threads::Threads)
target_link_options(simulated-nvml PRIVATE LINKER:-Bsymbolic)
# Apart from the driver, so that a test has a machine with no NVML unless it asks for one.
set_target_properties(simulated-nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated-nvml)

add_library(client STATIC client.c)
target_link_libraries(client PUBLIC ${CMAKE_DL_LIBS})

add_executable(step-loop step_loop.c)
target_link_libraries(step-loop PRIVATE client)
set_target_properties(step-loop PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${simulator_directory})

# Only on request: cmake --install BUILD --component simulator
install(TARGETS simulated-driver step-loop DESTINATION ${simulator_directory}
  COMPONENT simulator EXCLUDE_FROM_ALL)
