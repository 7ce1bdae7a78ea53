# SPDX-License-Identifier: Apache-2.0
# Nothing here is shared between threads, or can run under a sanitizer.
if(HYBRID_SYNC_SANITIZE STREQUAL thread)
  return()
endif()

list(TRANSFORM pure_sources PREPEND ../)
add_library(loops STATIC ${pure_sources})
target_link_libraries(loops PUBLIC policy)
foreach(name budget loops naps)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE check loops)
  add_test(NAME threads/${name} COMMAND test_${name})
endforeach()

# The library stays off in a sanitized program.
if(HYBRID_SYNC_SANITIZE)
  return()
endif()

add_executable(lengths lengths.c)
target_link_libraries(lengths PRIVATE loops)
add_test(NAME threads/lengths COMMAND sh -c
  "${CMAKE_OBJDUMP} -d --insn-width=15 $(${CMAKE_C_COMPILER} -print-file-name=libc.so.6) | ./lengths")

# Without optimisation, a loop stores to its stack.
add_compile_options(-O2)
add_library(specimens STATIC computations.c locks.c times.c)
target_link_libraries(specimens PUBLIC check ${CMAKE_DL_LIBS})
add_library(plugin MODULE plugin.c)
add_library(openblas-stand-in SHARED sleeper.c)
add_library(mpi-stand-in MODULE progress.c)
add_library(progress MODULE progress.c)
foreach(name code found libgomp mpi pools restart stand_down unseen)
  add_executable(test_${name} test_${name}.c)
  target_compile_definitions(test_${name} PRIVATE
    HS_COMMAND="$<TARGET_FILE:hybrid-sync>" HS_PLUGIN="$<TARGET_FILE:plugin>")
  target_link_libraries(test_${name} PRIVATE specimens)
  target_link_options(test_${name} PRIVATE -pie)
  add_test(NAME threads/${name}
    COMMAND hybrid-sync run --policy adaptive $<TARGET_FILE:test_${name}>)
endforeach()
target_compile_definitions(test_mpi PRIVATE
  HS_MPI_STAND_IN="$<TARGET_FILE:mpi-stand-in>" HS_PROGRESS="$<TARGET_FILE:progress>")
target_link_libraries(test_pools PRIVATE openblas-stand-in)
target_compile_options(test_libgomp PRIVATE -fopenmp)
target_link_options(test_libgomp PRIVATE -fopenmp)

foreach(name boot run)
  add_test(NAME threads/${name}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.sh ${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(threads/boot PROPERTIES SKIP_RETURN_CODE 77)
