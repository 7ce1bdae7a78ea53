# SPDX-License-Identifier: Apache-2.0
# libhybrid-sync.so, which the preload loads once a program has loaded the driver.
add_library(libcuda MODULE
  attach.c copy_ends.c host_function.c implicit_wait.c launch.c nvml.c query_loop.c wrappers.c)
target_link_libraries(libcuda PRIVATE fair-memory record wait)
target_link_options(libcuda PRIVATE LINKER:-z,nodelete)
set_target_properties(libcuda PROPERTIES OUTPUT_NAME hybrid-sync)
install(TARGETS libcuda DESTINATION ${library_directory})
