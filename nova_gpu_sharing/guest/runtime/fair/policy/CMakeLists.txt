# SPDX-License-Identifier: Apache-2.0
add_library(fair-policy STATIC accounts.c costs.c coupling.c progress.c queue.c)
target_link_libraries(fair-policy PUBLIC base)
