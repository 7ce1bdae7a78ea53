// SPDX-License-Identifier: Apache-2.0
#include "base/elf.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/libraries.h"

#define FOR_EACH(header, library)                             \
	for (const ElfW(Phdr) *header = (library)->dlpi_phdr; \
	     header < (library)->dlpi_phdr + (library)->dlpi_phnum; header++)

const ElfW(Dyn) * hs_elf_dynamic(const struct dl_phdr_info *library)
{
	FOR_EACH(header, library)
		if (header->p_type == PT_DYNAMIC)
			return (const void *)(library->dlpi_addr + header->p_vaddr);
	return NULL;
}

static uintptr_t number_of(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = hs_elf_dynamic(library); entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static void *table_of(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
	return hs_dynamic_address(library->dlpi_addr, number_of(library, tag));
}

/* Only the hash tables say. In GNU's, the last chain ends at the last symbol. */
static size_t count_symbols(const struct dl_phdr_info *library)
{
	const uint32_t *plain = table_of(library, DT_HASH), *gnu = table_of(library, DT_GNU_HASH);
	uint32_t last = 0;

	if (plain || !gnu)
		return plain ? plain[1] : 0;

	const uint32_t *buckets = (const void *)((const ElfW(Addr) *)(gnu + 4) + gnu[2]);
	const uint32_t *chains = buckets + gnu[0];

	for (uint32_t i = 0; i < gnu[0]; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(chains[last - gnu[1]] & 1))
		last++;
	return last + 1;
}

ElfW(Sym) * hs_elf_export(const struct dl_phdr_info *library, const char *name)
{
	ElfW(Sym) *symbol = table_of(library, DT_SYMTAB);
	const char *names = table_of(library, DT_STRTAB);

	for (size_t left = count_symbols(library); left; left--, symbol++)
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
		    !strcmp(names + symbol->st_name, name))
			return symbol;
	return NULL;
}

static void *address_of(const struct dl_phdr_info *library, const ElfW(Sym) * symbol)
{
	return symbol ? (void *)(library->dlpi_addr + symbol->st_value) : NULL;
}

void *hs_elf_function(const struct dl_phdr_info *library, const char *name)
{
	return address_of(library, hs_elf_export(library, name));
}

/* As the loader left it. It makes only whole pages read-only after relocation. */
static int protection_of(const struct dl_phdr_info *library, uintptr_t page, uintptr_t size)
{
	int protection = PROT_READ;

	FOR_EACH(header, library) {
		const uintptr_t start = library->dlpi_addr + header->p_vaddr;
		const uintptr_t end = start + header->p_memsz;

		if (header->p_type == PT_GNU_RELRO && start < page + size && page + size <= end)
			return PROT_READ;
		if (header->p_type == PT_LOAD && start < page + size && page < end)
			protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
				     (header->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

static bool store(const struct dl_phdr_info *library, uintptr_t *word, uintptr_t value)
{
	const uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word & -size;
	const int protection = protection_of(library, page, size);
	const bool is_locked = !(protection & PROT_WRITE);

	if (is_locked && mprotect((void *)page, size, protection | PROT_WRITE))
		return false;
	*word = value;
	return !is_locked || !mprotect((void *)page, size, protection);
}

bool hs_elf_redirect(const struct dl_phdr_info *library, ElfW(Sym) * symbol, void *function)
{
	return store(library, &symbol->st_value, (uintptr_t)function - library->dlpi_addr);
}

bool hs_elf_replace(const struct dl_phdr_info *library, const char *name,
		    hs_replace_function *replace)
{
	ElfW(Sym) *symbol = hs_elf_export(library, name);

	return !symbol || hs_elf_redirect(library, symbol, replace(address_of(library, symbol)));
}

static bool rebind_table(const struct dl_phdr_info *library, const ElfW(Rela) * table, size_t size,
			 const char *prefix, hs_replace_function *replace)
{
	const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
	const char *names = table_of(library, DT_STRTAB);

	for (size_t i = 0; i < size / sizeof(*table); i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
		uintptr_t *word = (uintptr_t *)(library->dlpi_addr + table[i].r_offset);

		if (symbol == symbols || symbol->st_shndx != SHN_UNDEF ||
		    (uintptr_t)word % sizeof(*word) ||
		    strncmp(names + symbol->st_name, prefix, strlen(prefix)))
			continue;

		const uintptr_t wanted = (uintptr_t)replace((void *)*word);

		if (wanted != *word && !store(library, word, wanted))
			return false;
	}
	return true;
}

bool hs_elf_rebind(const struct dl_phdr_info *library, const char *prefix,
		   hs_replace_function *replace)
{
	const ElfW(Rela) *data = table_of(library, DT_RELA);
	/* These come first and name no symbol. A large library has a million. */
	const size_t relative = number_of(library, DT_RELACOUNT);

	return (!data || rebind_table(library, data + relative,
				      number_of(library, DT_RELASZ) - relative * sizeof(*data),
				      prefix, replace)) &&
	       rebind_table(library, table_of(library, DT_JMPREL), number_of(library, DT_PLTRELSZ),
			    prefix, replace);
}

struct rebinding {
	const char *prefix;
	hs_replace_function *replace;
};

static int fails_to_rebind(struct dl_phdr_info *library, size_t size, void *data)
{
	const struct rebinding *rebinding = data;

	(void)size;
	return !hs_elf_rebind(library, rebinding->prefix, rebinding->replace);
}

bool hs_elf_rebind_all(const char *prefix, hs_replace_function *replace)
{
	return !dl_iterate_phdr(fails_to_rebind, &(struct rebinding){prefix, replace});
}
