# SPDX-License-Identifier: Apache-2.0
add_library(fair STATIC gpu.c hold.c samples.c standing.c turn.c)
target_link_libraries(fair PUBLIC cuda fair-shared)
