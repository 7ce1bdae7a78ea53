// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/objects.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "threads/preload/kernel.h"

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

/* The kernel's, the loader, the driver, ourselves, and libraries that have their own settings. */
static const char *const spared[] = {"linux-vdso",  "ld-linux",	      "libcuda.", "libnvidia-",
				     "hybrid-sync", "libhybrid-sync", "libomp",	  "libiomp"};

static int (*find_object)(const void *address, struct found *found);
static atomic_bool spare_libgomp;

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

bool hs_objects_setup(void)
{
	struct found found;

	*(void **)&find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
	if (!find_object || find_object((const void *)getauxval(AT_ENTRY), &found))
		return false;

	const struct object program = main_program(found.map);

	return !is_go(&program);
}

void hs_objects_spare_libgomp(void)
{
	spare_libgomp = true;
}

static bool is_named(const char *path, const char *start)
{
	const char *slash = strrchr(path, '/');

	return !strncmp(slash ? slash + 1 : path, start, strlen(start));
}

static bool is_spared(const char *path)
{
	for (size_t i = 0; i < sizeof(spared) / sizeof(*spared); i++)
		if (is_named(path, spared[i]))
			return true;
	return spare_libgomp && is_named(path, "libgomp");
}

bool hs_objects_is_spared(const void *address)
{
	struct found found;

	return !find_object(address, &found) && is_spared(found.map->l_name);
}

bool hs_objects_is_libgomp(const void *address)
{
	struct found found;

	return !find_object(address, &found) && is_named(found.map->l_name, "libgomp");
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
	if (is_spared(path) || memcmp(file->e_ident, ELFMAG, SELFMAG) ||
	    file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) > HS_PAGE_SIZE)
		return false;
	*object = (struct object){found->map->l_addr, (const void *)(found->start + file->e_phoff),
				  file->e_phnum};
	return true;
}

bool hs_objects_find(const void *address, struct hs_code *code)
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
