# SPDX-License-Identifier: Apache-2.0
set(threads_library hybrid-sync-threads)

target_sources(hybrid-sync PRIVATE hazards.c run.c system.c variables.c)
target_compile_definitions(hybrid-sync PRIVATE HS_THREADS_LIBRARY="lib${threads_library}.so")

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

set(pure_sources loops/copy.c loops/decode.c loops/detour.c loops/loop.c budget.c limit.c naps.c
  warmth.c)
get_target_property(shared_sources settings SOURCES)
list(APPEND shared_sources os/sleep.c policy/wake.c)
list(TRANSFORM shared_sources PREPEND ${PROJECT_SOURCE_DIR}/)

add_library(threads MODULE ${pure_sources} ${shared_sources} hazards.c variables.c
  preload/calls.c preload/guards.c preload/libgomp.c preload/objects.c preload/patch.c
  preload/pools.c preload/restart.c preload/sampler.c preload/start.c preload/threads.c
  preload/wait.c preload/warm.c preload/yield.c)
# It runs between two of a program's instructions, where only the general
# registers are saved. So it uses no others, and nothing is bound or inserted
# that might. It is loaded into programs that have no sanitizer.
set_source_files_properties(budget.c limit.c naps.c warmth.c preload/calls.c preload/guards.c
  preload/restart.c preload/wait.c preload/warm.c preload/yield.c
  ${PROJECT_SOURCE_DIR}/os/sleep.c ${PROJECT_SOURCE_DIR}/policy/wake.c
  PROPERTIES COMPILE_OPTIONS "-mgeneral-regs-only;-fno-builtin")
# Without the mark of -fcf-protection, loading it would cost a program its shadow stack.
target_compile_options(threads PRIVATE -O2 -fno-lto -fno-sanitize=all -fcf-protection)
target_link_options(threads PRIVATE -fno-sanitize=all
  LINKER:-z,now,-z,nodelete,-Bsymbolic-functions
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/versions.map)
target_link_libraries(threads PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(threads PROPERTIES
  OUTPUT_NAME ${threads_library}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${runtime_directory})
install(TARGETS threads DESTINATION ${runtime_directory})

if(HYBRID_SYNC_TESTS)
  add_subdirectory(tests)
endif()
