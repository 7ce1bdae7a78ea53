// SPDX-License-Identifier: Apache-2.0
/*
 * Exported memory lives as long as any copy of its descriptor, in any process or socket. So does
 * an open file description lock, and one at the offset of the memory's mark both tells an importer
 * which memory it is and tells the exporter when the last copy is closed. These keep errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the path of the descriptor's device, to be freed, or NULL if it cannot be watched. */
char *hs_descriptor_mark(int file, uint64_t mark);
/* 0 for none. */
uint64_t hs_descriptor_read_mark(int file);
bool hs_descriptors_are_closed(const char *path, uint64_t mark);
