// SPDX-License-Identifier: Apache-2.0
/* KEY=VALUE text as people type it: case, spaces, quotes and CRLF do not matter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define HS_VALUE_SIZE 64

/* Copies text in lower case, without the spaces and quotes around it, cut to fit. */
void hs_text_clean(char value[HS_VALUE_SIZE], const char *text, size_t length);

/* Whether a clean name is this key. A hyphen may be typed as a space or an underscore. */
bool hs_text_is_key(const char *name, const char *key);

/* Splits a line at its first '='. Returns false for a comment or an empty line. */
bool hs_text_split(const char *line, char key[HS_VALUE_SIZE], char value[HS_VALUE_SIZE]);
