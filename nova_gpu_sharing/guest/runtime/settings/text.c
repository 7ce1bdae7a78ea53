// SPDX-License-Identifier: Apache-2.0
#include "settings/text.h"

#include <string.h>

#define PADDING " \t\r\n\"'"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void hs_text_clean(char value[HS_VALUE_SIZE], const char *text, size_t length)
{
	while (length && strchr(PADDING, *text))
		text++, length--;
	while (length && strchr(PADDING, text[length - 1]))
		length--;
	if (length >= HS_VALUE_SIZE)
		length = HS_VALUE_SIZE - 1;
	/* Not tolower: the program's locale must not matter. */
	for (size_t i = 0; i < length; i++)
		value[i] = text[i] >= 'A' && text[i] <= 'Z' ? (char)(text[i] | 0x20) : text[i];
	value[length] = '\0';
}

bool hs_text_is_key(const char *name, const char *key)
{
	while (*key && (*name == *key || (*key == '-' && (*name == '_' || *name == ' '))))
		name++, key++;
	return !*name && !*key;
}

bool hs_text_split(const char *line, char key[HS_VALUE_SIZE], char value[HS_VALUE_SIZE])
{
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);

	const size_t key_length = strcspn(line, "=#");
	const char *rest = line[key_length] == '=' ? line + key_length + 1 : "";

	hs_text_clean(key, line, key_length);
	hs_text_clean(value, rest, strcspn(rest, "#"));
	return *key || *value;
}
