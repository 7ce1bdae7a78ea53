// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/libraries.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/symbols.h"

/* struct dl_find_object, of glibc 2.35, which this may be built without. */
struct found {
	uint64_t flags;
	const uint8_t *start;
	const uint8_t *end;
	struct link_map *map;
	uint64_t unused[8];
};

struct object {
	uintptr_t base;
	const Elf64_Phdr *headers;
	size_t count;
};

/* How their files' names begin. */
static const struct {
	const char *start;
	enum hs_library_kind kind;
} names[] = {
	{"linux-vdso", HS_SYSTEM},
	{"ld-linux", HS_SYSTEM},
	{"libcuda.", HS_SYSTEM},
	{"libnvidia-", HS_SYSTEM},
	{"hybrid-sync", HS_SYSTEM},
	{"libhybrid-sync", HS_SYSTEM},
	{"libgomp", HS_LIBGOMP},
	{"libomp", HS_LIBOMP},
	{"libiomp", HS_LIBOMP},
	{"libopenblas", HS_OPENBLAS},
	{"libscipy_openblas", HS_OPENBLAS},
	{"libopen-pal", HS_MPI},
	{"libmpi", HS_MPI},
	{"libmpich", HS_MPICH},
	{"libmpi.so.12", HS_MPICH},
	{"libmpi_abi", HS_MPICH},
	{"libucs", HS_UCX},
	{"libpython", HS_PYTHON},
};

static int (*find_object)(const void *address, struct found *found);
/* What the program itself is. Its name is read at once, since it may write over that. */
static enum hs_library_kind program_kind;
static atomic_uint spared = HS_SYSTEM | HS_LIBOMP;

static struct object main_program(const struct link_map *map)
{
	return (struct object){map->l_addr, (const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
}

/* Go moves its stacks, and must know every address that a thread can be at. */
static bool is_go(const struct object *object)
{
	for (const Elf64_Phdr *header = object->headers; header < object->headers + object->count;
	     header++)
		if (header->p_type == PT_NOTE &&
		    memmem((const void *)(object->base + header->p_vaddr), header->p_filesz,
			   "\4\0\0\0Go\0", 8))
			return true;
	return false;
}

bool hs_libraries_setup(void)
{
	*(void **)&find_object = hs_symbol("_dl_find_object");
	program_kind = strncmp(program_invocation_short_name, "python", 6) ? 0 : HS_PYTHON;
	return find_object;
}

void hs_libraries_spare_libgomp(void)
{
	spared |= HS_LIBGOMP;
}

static bool is_named(const char *path, enum hs_library_kind kinds)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (names[i].kind & kinds && !strncmp(name, names[i].start, strlen(names[i].start)))
			return true;
	return false;
}

bool hs_is_in_library(const void *address, enum hs_library_kind kinds)
{
	struct found found;

	return kinds && find_object && !find_object(address, &found) &&
	       (*found.map->l_name ? is_named(found.map->l_name, kinds) : kinds & program_kind);
}

static bool read_object(const struct found *found, struct object *object)
{
	const Elf64_Ehdr *file = (const void *)found->start;
	const char *path = found->map->l_name;

	if (!*path) {
		*object = main_program(found->map);
		return true;
	}
	/* Headers that a tool has moved, as patchelf may, are not where they say. */
	if (is_named(path, spared) || memcmp(file->e_ident, ELFMAG, SELFMAG) ||
	    file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) > HS_PAGE_SIZE)
		return false;
	*object = (struct object){found->map->l_addr, (const void *)(found->start + file->e_phoff),
				  file->e_phnum};
	return true;
}

bool hs_is_in_go(const void *address)
{
	struct found found;
	struct object object;

	return !find_object(address, &found) && read_object(&found, &object) && is_go(&object);
}

bool hs_libraries_describe(const void *address, struct dl_phdr_info *library)
{
	struct found found;
	struct object object;

	if (find_object(address, &found) || !read_object(&found, &object))
		return false;
	*library = (struct dl_phdr_info){.dlpi_addr = object.base,
					 .dlpi_phdr = object.headers,
					 .dlpi_phnum = (ElfW(Half))object.count};
	return true;
}

bool hs_libraries_find_code(const void *address, struct hs_code *code)
{
	struct found found;
	struct object object;

	if (find_object(address, &found) || !read_object(&found, &object) || is_go(&object))
		return false;
	for (const Elf64_Phdr *header = object.headers; header < object.headers + object.count;
	     header++) {
		code->start = (const uint8_t *)(object.base + header->p_vaddr);
		code->end = code->start + header->p_filesz;
		if (header->p_type == PT_LOAD && header->p_flags == (PF_R | PF_X) &&
		    (const uint8_t *)address >= code->start && (const uint8_t *)address < code->end)
			return true;
	}
	return false;
}
