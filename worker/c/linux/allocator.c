/* Replaces malloc() and its relatives. A watched block gets its guard or its margin, and any other
 * call is passed on to the next allocator. These functions also note when the system runs out of
 * memory, and pthread_create() and fork() note when it runs out of threads. A worker leaves this
 * file out if it has a sanitizer's allocator, or if an interpreter loads it. */
#include <stdlib.h>

#ifdef __GLIBC__
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap.h"
#include "segment.h"
#include "shortage.h"

static struct {
  void* (*malloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  void* (*memalign)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  size_t (*malloc_usable_size)(void*);
  void (*free)(void*);
  int (*pthread_create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  pid_t (*fork)(void);
} next;

static Segment libc_code;

static bool is_in_libc(uintptr_t code) {
  return libc_code.header != NULL &&
         code - libc_code.file_start - libc_code.header->p_vaddr < libc_code.header->p_memsz;
}

static void look_up(void* function, const char* name) {
  const void* symbol = dlsym(RTLD_NEXT, name);
  memcpy(function, (const void*)&symbol, sizeof symbol);
}

/* Looks up the next allocator in its first call, which comes before any thread starts. It returns
 * false during that lookup: an old dlsym() asks for memory, and copes with getting none. */
static bool is_ready(void) {
  static bool has_begun;
  if (has_begun) return next.free != NULL;
  has_begun = true;
  libc_code = segment_at((uintptr_t)dlsym(RTLD_NEXT, "gnu_get_libc_version"));
  look_up((void*)&next.malloc, "malloc");
  look_up((void*)&next.calloc, "calloc");
  look_up((void*)&next.realloc, "realloc");
  look_up((void*)&next.aligned_alloc, "aligned_alloc");
  look_up((void*)&next.memalign, "memalign");
  look_up((void*)&next.posix_memalign, "posix_memalign");
  look_up((void*)&next.malloc_usable_size, "malloc_usable_size");
  look_up((void*)&next.pthread_create, "pthread_create");
  look_up((void*)&next.fork, "fork");
  look_up((void*)&next.free, "free");
  return next.free != NULL;
}

/* Changes every symbol of libc whose value is `original`, so that each later lookup finds
 * `replacement`, whatever the order in which it searches the libraries. It changes none if the
 * system forbids writing to the symbol table. */
static void rebind(uintptr_t original, uintptr_t replacement) {
  const void* function = (const void*)original; /* NOLINT(performance-no-int-to-ptr) */
  Dl_info found;
  ElfW(Sym)* symbol = NULL;
  /* A symbol that has been changed no longer matches, so the next search finds another alias. */
  while (dladdr1(function, &found, (void**)&symbol, RTLD_DL_SYMENT) != 0 &&
         found.dli_saddr == function) {
    char* page = (char*)&symbol->st_value - (uintptr_t)&symbol->st_value % (size_t)getpagesize();
    const ElfW(Phdr)* table = segment_at((uintptr_t)symbol).header;
    if (table == NULL) return;
    const int protection = PROT_READ | ((table->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                           ((table->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    if (mprotect(page, 1, protection | PROT_WRITE) != 0) return;
    symbol->st_value += replacement - original;
    mprotect(page, 1, protection);
  }
}

/* A library that is opened with RTLD_DEEPBIND looks for symbols in libc before it looks in the
 * worker. Such a library may be handed a guarded block, so it must not get libc's free(). */
__attribute__((constructor)) static void serve_every_library(void) {
  shortage_denials_are_seen = true;
  if (!is_ready() || !is_in_libc((uintptr_t)next.malloc)) return;
  rebind((uintptr_t)next.free, (uintptr_t)free);
  rebind((uintptr_t)next.realloc, (uintptr_t)realloc);
  rebind((uintptr_t)next.malloc_usable_size, (uintptr_t)malloc_usable_size);
  rebind((uintptr_t)next.malloc, (uintptr_t)malloc);
  rebind((uintptr_t)next.calloc, (uintptr_t)calloc);
  rebind((uintptr_t)next.memalign, (uintptr_t)memalign);
  rebind((uintptr_t)next.aligned_alloc, (uintptr_t)aligned_alloc);
  rebind((uintptr_t)next.posix_memalign, (uintptr_t)posix_memalign);
}

/* No block is watched under a preloaded allocator, which may have further ways to size and free a
 * block, or margins of its own. Nor is a block that libc allocates for itself, such as a stream's
 * buffer. */
static size_t margin_for(size_t size, const void* caller) {
  if (!is_in_libc((uintptr_t)next.malloc) || is_in_libc((uintptr_t)caller)) return 0;
  return heap_margin_for(size);
}

enum { MALLOC_ALIGNMENT = 16, WIDEST_VECTOR = 64, MOST_TRIES = 12, LARGE_BLOCK = 1 << 22 };

static void* noted(void* block, size_t size) {
  if (block == NULL && size > 0 && errno == ENOMEM) shortage_note_memory(size);
  return block;
}

static void* take(size_t alignment, size_t size) {
  return noted(alignment > MALLOC_ALIGNMENT ? next.memalign(alignment, size) : next.malloc(size),
               size);
}

/* An allocator may happen to align a block better than was asked, and a saved case could not repeat
 * that luck. So the placement decides: a block is either aligned for any vector, or no better than
 * was asked. */
static void* take_as_placed(size_t alignment, size_t size) {
  if (alignment >= WIDEST_VECTOR) return take(alignment, size);
  if (heap_alignment() != 0) return take(heap_alignment(), size);
  const size_t least = alignment > MALLOC_ALIGNMENT ? alignment : MALLOC_ALIGNMENT;
  void* lucky[MOST_TRIES];
  size_t tries = 0;
  void* block = take(least, size);
  while (block != NULL && (uintptr_t)block % (2 * least) == 0 && tries < MOST_TRIES) {
    lucky[tries++] = block;
    block = take(least, size + tries * least);
  }
  while (tries > 0) next.free(lucky[--tries]);
  return block;
}

/* Allocates a block, which is watched unless its margin is 0. */
static void* take_watched(size_t alignment, size_t size, size_t margin) {
  if (margin == 0) return take(alignment, size);
  void* block =
      heap_take_guarded(alignment > MALLOC_ALIGNMENT ? alignment : MALLOC_ALIGNMENT, size);
  if (block != NULL) return block;
  block = take_as_placed(alignment, size + margin);
  heap_fill_new(block, size);
  return heap_add(block, size, margin);
}

void* malloc(size_t size) {
  if (!is_ready()) return NULL;
  return take_watched(0, size, margin_for(size, __builtin_return_address(0)));
}

void* calloc(size_t count, size_t each) {
  if (!is_ready()) return NULL;
  size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) return next.calloc(count, each);
  const size_t margin = margin_for(size, __builtin_return_address(0));
  /* A large block has pages of its own, which are zero without being touched. */
  if (margin == 0 || size >= LARGE_BLOCK)
    return heap_add(noted(next.calloc(size + margin, 1), size), size, margin);
  void* block = take_watched(0, size, margin);
  return block == NULL ? NULL : memset(block, 0, size);
}

static void* move_guarded(void* block, size_t size, size_t margin) {
  void* moved = NULL;
  if (size > 0) {
    moved = take_watched(0, size, margin);
    if (moved == NULL) return NULL;
    const size_t old_size = malloc_usable_size(block);
    memcpy(moved, block, old_size < size ? old_size : size);
  }
  free(block);
  return moved;
}

void* realloc(void* block, size_t size) {
  if (!is_ready()) return NULL;
  const bool frees = size == 0 && block != NULL;
  const size_t margin = frees ? 0 : margin_for(size, __builtin_return_address(0));
  if (block == NULL && margin != 0) return take_watched(0, size, margin);
  if (heap_is_guarded(block)) return move_guarded(block, size, margin);
  const size_t old_size = heap_remove(block);
  unsigned char* moved = noted(next.realloc(block, size + margin), size);
  if (moved != NULL && margin != 0 && size > old_size && old_size > 0)
    heap_fill_new(moved + old_size, size - old_size);
  return heap_add(moved, size, margin);
}

void* aligned_alloc(size_t alignment, size_t size) {
  if (!is_ready()) return NULL;
  const size_t margin = margin_for(size, __builtin_return_address(0));
  return margin == 0 ? noted(next.aligned_alloc(alignment, size), size)
                     : take_watched(alignment, size, margin);
}

void* memalign(size_t alignment, size_t size) {
  if (!is_ready()) return NULL;
  const size_t margin = margin_for(size, __builtin_return_address(0));
  return margin == 0 ? noted(next.memalign(alignment, size), size)
                     : take_watched(alignment, size, margin);
}

int posix_memalign(void** block, size_t alignment, size_t size) {
  if (!is_ready()) return ENOMEM;
  const size_t margin = margin_for(size, __builtin_return_address(0));
  const bool is_valid = alignment >= sizeof(void*) && (alignment & (alignment - 1)) == 0;
  if (margin == 0 || !is_valid) {
    const int error = next.posix_memalign(block, alignment, size);
    if (error == ENOMEM) shortage_note_memory(size);
    return error;
  }
  void* taken = take_watched(alignment, size, margin);
  if (taken == NULL) return ENOMEM;
  *block = taken;
  return 0;
}

/* A kernel may use every byte that this reports, so the size leaves out the margin. */
size_t malloc_usable_size(void* block) {
  size_t size = 0;
  return heap_find_size(block, &size) || !is_ready() ? size : next.malloc_usable_size(block);
}

void free(void* block) {
  if (is_ready()) heap_free(block, next.free);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) {
  const int error = is_ready() ? next.pthread_create(thread, attributes, start, argument) : EAGAIN;
  if (error == EAGAIN) shortage_note_threads();
  return error;
}

pid_t fork(void) {
  const pid_t child = is_ready() ? next.fork() : -1;
  if (child < 0) shortage_note_threads();
  return child;
}
#endif
