# SPDX-License-Identifier: Apache-2.0
add_library(base STATIC elf.c launcher.c log.c pool_variables.c sampling_obstacles.c section.c
  settings.c settings_file.c sleep.c text.c wake_delay.c)
target_link_libraries(base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
use_general_registers_only(sleep.c wake_delay.c)
