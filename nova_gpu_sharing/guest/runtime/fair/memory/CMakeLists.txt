# SPDX-License-Identifier: Apache-2.0
add_library(fair-memory STATIC allocations.c cap.c descriptors.c exports.c graphs.c lifetime.c
  pools.c request.c usage.c)
target_link_libraries(fair-memory PUBLIC fair)
