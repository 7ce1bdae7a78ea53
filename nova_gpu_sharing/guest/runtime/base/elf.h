// SPDX-License-Identifier: Apache-2.0
/* Reads and changes the tables through which loaded libraries find each other's functions. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Returns a function's address, or the one that is to replace it. */
typedef void *hs_replace_function(void *function);

const ElfW(Dyn) * hs_elf_dynamic(const struct dl_phdr_info *library);

/* The entry of a function that the library exports, or NULL. */
ElfW(Sym) * hs_elf_export(const struct dl_phdr_info *library, const char *name);
/* The address that it gives, or NULL. */
void *hs_elf_function(const struct dl_phdr_info *library, const char *name);

/* Makes dlsym and the loader give another address from now on. The rest set errno. */
bool hs_elf_redirect(const struct dl_phdr_info *library, ElfW(Sym) * symbol, void *function);
/* The same by name. A function that the library lacks is no failure. */
bool hs_elf_replace(const struct dl_phdr_info *library, const char *name,
		    hs_replace_function *replace);

/* Corrects the addresses that a library has been given already, for names with this prefix. */
bool hs_elf_rebind(const struct dl_phdr_info *library, const char *prefix,
		   hs_replace_function *replace);
bool hs_elf_rebind_all(const char *prefix, hs_replace_function *replace);
