# SPDX-License-Identifier: Apache-2.0
add_library(threads-policy STATIC bounded_loop.c naps.c poll_budget.c)
target_link_libraries(threads-policy PUBLIC base)
use_general_registers_only(bounded_loop.c naps.c poll_budget.c)
