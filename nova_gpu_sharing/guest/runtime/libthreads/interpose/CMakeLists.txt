# SPDX-License-Identifier: Apache-2.0
# libhybrid-sync-threads.so, which 'hybrid-sync run' preloads.
add_library(libthreads MODULE call_guard.c handlers.c libraries.c loop_calls.c mpich.c openmp.c
  patch.c pools.c probation.c pthread.c restart.c sampler.c signal_queue.c signal_stack.c sleep.c
  start.c symbols.c syscalls.c thread_stack.c timers.c wait.c yield.c)
use_general_registers_only(call_guard.c loop_calls.c probation.c restart.c sleep.c syscalls.c
  thread_stack.c wait.c yield.c)
# Its probes would make every thread touch the pages of its signal stack.
set_source_files_properties(pthread.c PROPERTIES COMPILE_OPTIONS -fno-stack-clash-protection)
target_compile_options(libthreads PRIVATE -O2 -fno-lto)
target_link_libraries(libthreads PRIVATE threads-policy x86)
# Bound at load, since the loader's lazy binding would use other registers too.
target_link_options(libthreads PRIVATE LINKER:-z,now,-z,nodelete,-Bsymbolic-functions
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
# Fewer mappings and pages for each program that starts; see HS_LARGE.
target_link_options(libthreads PRIVATE LINKER:--as-needed,-z,noseparate-code,--sort-section=name)
set_target_properties(libthreads PROPERTIES OUTPUT_NAME hybrid-sync-threads)
make_preloadable(libthreads)
