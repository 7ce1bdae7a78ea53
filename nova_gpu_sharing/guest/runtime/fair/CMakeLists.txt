# SPDX-License-Identifier: Apache-2.0
add_library(fair STATIC
  policy/costs.c policy/pace.c policy/queue.c shared/board.c shared/card.c shared/segment.c
  ${PROJECT_SOURCE_DIR}/settings/section.c ${PROJECT_SOURCE_DIR}/settings/share.c
  ${PROJECT_SOURCE_DIR}/os/sleep.c)
target_link_libraries(fair PUBLIC settings)

target_sources(runtime PRIVATE gpu.c samples.c turn.c
  memory/account.c memory/caches.c memory/cap.c memory/claim.c memory/ledger.c)
target_link_libraries(runtime PRIVATE fair)

target_sources(hybrid-sync PRIVATE options.c status.c)
target_link_libraries(hybrid-sync PRIVATE fair)

if(HYBRID_SYNC_TESTS)
  add_subdirectory(tests)
endif()
