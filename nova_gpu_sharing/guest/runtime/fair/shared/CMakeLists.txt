# SPDX-License-Identifier: Apache-2.0
add_library(fair-shared STATIC directory.c marks.c process.c queue_file.c registration.c
  report.c ruling.c shared_queue.c slots.c system_v.c)
target_link_libraries(fair-shared PUBLIC fair-policy)
