# SPDX-License-Identifier: Apache-2.0
foreach(name pace queue share)
  add_executable(test_fair_${name} test_${name}.c)
  target_link_libraries(test_fair_${name} PRIVATE check fair)
  add_test(NAME fair/${name} COMMAND test_fair_${name})
endforeach()
# Its settings files are formats, for the names of whoever runs it.
target_compile_options(test_fair_share PRIVATE -Wno-format-nonliteral)

foreach(name cap turns)
  add_executable(test_fair_${name} test_${name}.c machine.c)
  target_link_libraries(test_fair_${name} PRIVATE program fair)
  add_program_test(fair_${name} simulated-driver adaptive)
  # Other tests' programs and 'hybrid-sync status' would see these jobs. The
  # search for spin loops would make system calls where a test forbids them.
  set_tests_properties(fair_${name}/simulated-driver/adaptive PROPERTIES
    RUN_SERIAL ON ENVIRONMENT HYBRID_SYNC_THREADS=off)
endforeach()

add_test(NAME fair/command
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_command.sh ${PROJECT_BINARY_DIR})
set_tests_properties(fair/command PROPERTIES SKIP_RETURN_CODE 77)
