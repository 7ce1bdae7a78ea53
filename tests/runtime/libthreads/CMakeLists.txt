# SPDX-License-Identifier: Apache-2.0
add_unit_tests(budget threads-policy)
add_unit_tests(naps threads-policy)
add_unit_tests(loops x86)
if(NOT TARGET libthreads)
  return()
endif()

add_executable(lengths lengths.c)
target_link_libraries(lengths PRIVATE x86)
add_case(lengths sh -c
  "objdump -d --insn-width=15 $(${CMAKE_C_COMPILER} -print-file-name=libc.so.6) | ./lengths")

# Without optimisation, a loop stores to its stack.
add_compile_options(-O2)
add_library(specimens STATIC computations.c finding.c idle_threads.c locks.c times.c)
target_link_libraries(specimens PUBLIC check)
add_library(plugin MODULE plugin.c)
add_library(openblas-stand-in SHARED sleeper.c)
add_library(mpi-stand-in MODULE progress.c)
add_library(progress MODULE progress.c)

function(run_preloaded name)
  target_compile_definitions(test_${name} PRIVATE
    HS_COMMAND="${command}" HS_PLUGIN="$<TARGET_FILE:plugin>"
    HS_MPI_STAND_IN="$<TARGET_FILE:mpi-stand-in>" HS_PROGRESS="$<TARGET_FILE:progress>")
  target_link_libraries(test_${name} PRIVATE specimens)
  target_link_options(test_${name} PRIVATE -pie)
  add_cases(${name} ${name} ${command} run --policy adaptive)
endfunction()

foreach(name code crowd found handlers libc mpi pools restart room turn_off unseen)
  add_program(${name})
  run_preloaded(${name})
endforeach()
# To show that these expect only what happens without the library.
add_cases(handlers/plain handlers)
add_cases(room/plain room)
target_link_libraries(test_libc PRIVATE rt)
target_link_libraries(test_room PRIVATE rt)
target_link_libraries(test_pools PRIVATE openblas-stand-in)

# Runs a source's tests against the real library with this file name, if it is installed.
function(add_pool_tests name source file)
  find_library(${name}_path ${file})
  if(NOT ${name}_path)
    add_skipped_case(${name} ${file})
    return()
  endif()
  add_executable(test_${name} ${source})
  target_compile_options(test_${name} PRIVATE -fopenmp)
  target_compile_definitions(test_${name} PRIVATE HS_POOL="${file}")
  target_link_libraries(test_${name} PRIVATE ${${name}_path})
  run_preloaded(${name})
endfunction()

add_pool_tests(libomp test_openmp.c libomp.so.5)
add_pool_tests(openblas test_openblas.c libopenblas.so.0)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_pool_tests(libgomp test_openmp.c libgomp.so.1)
else()
  add_skipped_case(libgomp GCC)
endif()

add_executable(one_thread one_thread.c)
target_link_libraries(one_thread PRIVATE Threads::Threads)
# Another preloaded library, with each kind of table that a linker writes.
foreach(style gnu sysv)
  add_library(neighbour-${style} MODULE neighbour.c)
  target_link_options(neighbour-${style} PRIVATE LINKER:--hash-style=${style})
endforeach()

foreach(name neighbour symbols variables)
  add_script(${name})
endforeach()
foreach(case mpich openmpi)
  add_script(real_mpi ${case})
endforeach()
foreach(case faulthandler go go_library java privileged python python_yield sanitized)
  add_script(programs ${case})
endforeach()
