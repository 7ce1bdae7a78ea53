# SPDX-License-Identifier: Apache-2.0
add_library(wait-policy STATIC early_ends.c full_queue.c history.c history_table.c plan.c)
target_link_libraries(wait-policy PUBLIC base)
