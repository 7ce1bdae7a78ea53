# SPDX-License-Identifier: Apache-2.0
add_library(check STATIC check.c)
target_link_libraries(check PUBLIC Threads::Threads)

foreach(name backlog memory plan settings summary)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE check policy report settings)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

add_library(program STATIC program.c)
target_link_libraries(program PUBLIC check client)
foreach(name results sleeping)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE program)
endforeach()

# Runs a test program on a simulated driver, under a policy or without the runtime.
function(add_program_test name driver policy)
  set(run $<TARGET_FILE:hybrid-sync> run --policy ${policy} --)
  if(policy STREQUAL direct)
    set(run)
  endif()
  add_test(NAME ${name}/${driver}/${policy} COMMAND ${CMAKE_COMMAND} -E env
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:${driver}>
    XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}
    ${run} $<TARGET_FILE:test_${name}>)
endfunction()

add_simulated_driver(old-driver 11080 ${CMAKE_CURRENT_BINARY_DIR}/old-driver)
foreach(policy direct spin block poll-then-block adaptive)
  add_program_test(results simulated-driver ${policy})
endforeach()
foreach(policy block poll-then-block adaptive)
  add_program_test(sleeping simulated-driver ${policy})
endforeach()
add_program_test(results old-driver direct)
add_program_test(results old-driver adaptive)
add_program_test(sleeping old-driver adaptive)

foreach(policy spin adaptive)
  add_test(NAME results/recorded/${policy} COMMAND ${CMAKE_COMMAND} -E env
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simulated-driver>
    XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}
    $<TARGET_FILE:hybrid-sync> report --policy ${policy} $<TARGET_FILE:test_results>)
endforeach()

add_executable(linked linked.c)
target_link_libraries(linked PRIVATE simulated-driver)
set_target_properties(linked PROPERTIES SKIP_BUILD_RPATH ON)

foreach(name command report)
  add_test(NAME ${name}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.sh ${PROJECT_BINARY_DIR})
endforeach()
# A sanitized library cannot be loaded by the plain programs that this uses.
if(NOT HYBRID_SYNC_SANITIZE)
  add_test(NAME system
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_system.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(system PROPERTIES SKIP_RETURN_CODE 77)
endif()
