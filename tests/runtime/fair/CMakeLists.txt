# SPDX-License-Identifier: Apache-2.0
add_unit_tests(progress fair-policy)
# It has one thread, and takes a long time under that sanitizer.
if(NOT HYBRID_SYNC_SANITIZE MATCHES thread)
  add_unit_tests(queue fair-policy)
endif()

add_library(machine STATIC machine.c)
target_link_libraries(machine PUBLIC program fair-shared)
# Their jobs compete for the simulated GPU, and should not have to for a CPU.
set(serial ON)
foreach(name cap directory notices turns)
  add_program(${name} machine)
  # The search for spin loops would make system calls where a test forbids them.
  add_cuda_cases(${name} ${name} simulated-driver
    HYBRID_SYNC_THREADS=off bash ${CMAKE_CURRENT_SOURCE_DIR}/private_directory.sh
    ${command} run --policy adaptive)
endforeach()
# It stands in for madvise.
set_target_properties(test_directory PROPERTIES ENABLE_EXPORTS ON)

foreach(name exports nvml pool_cap)
  add_program(${name} machine)
  add_cuda_cases(${name} ${name} simulated-driver
    COMMAND=${command} NVML=$<TARGET_FILE:simulated-nvml> HYBRID_SYNC_THREADS=off
    bash ${CMAKE_CURRENT_SOURCE_DIR}/private_directory.sh ${command} run --policy adaptive)
endforeach()
add_executable(holder holder.c)
target_link_libraries(holder PRIVATE client)
add_executable(smi smi.c)
target_link_libraries(smi PRIVATE simulated-nvml)
add_script(smi)

add_executable(other_release other_release.c)
target_link_libraries(other_release PRIVATE fair-shared)
foreach(name checkpoint clocks containers releases)
  add_script(${name})
endforeach()
foreach(name mpich openmpi srun torchrun)
  add_script(launchers ${name})
endforeach()
