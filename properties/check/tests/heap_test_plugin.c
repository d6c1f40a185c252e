/* Kernels that use the heap in right and wrong ways. Each copies a concat's only input. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <quantcheck/kernel.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 100, MANY = 50000 };

/* These are volatile, or the compiler would drop the blocks or refuse the overruns. */
static void* volatile kept;

/* This goes in ascending order, so that the first byte out of bounds is the same on every CPU.
 * memset() may store its last vector first. */
static void* fill_in_order(void* block, int value, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) ((volatile unsigned char*)block)[i] = (unsigned char)value;
  return block;
}

static void* (*volatile fill)(void*, int, size_t) = fill_in_order;

static void use(void* block, size_t bytes) { free(fill(block, 0, bytes)); }

static void* from_posix_memalign(void) {
  void* block = NULL;
  return posix_memalign(&block, 64, SIZE) == 0 ? block : NULL;
}

static void past_malloc(void) { use(malloc(SIZE), SIZE + 1); }
static void past_calloc(void) { use(calloc(SIZE / 4, 4), SIZE + 1); }
static void past_realloc(void) { use(realloc(malloc(2 * (size_t)SIZE), SIZE), SIZE + 1); }
static void past_aligned_alloc(void) { use(aligned_alloc(4, SIZE), SIZE + 1); }
static void past_memalign(void) { use(memalign(64, SIZE), SIZE + 1); }
static void past_posix_memalign(void) { use(from_posix_memalign(), SIZE + 1); }
static void past_kept_block(void) { kept = fill(malloc(SIZE), 0, SIZE + 1); }
static void far_past(void) { use(malloc(SIZE), 1 << 30); }
static void far_past_large(void) { use(malloc(1 << 26), 1 << 30); }

static void past_then_aborts(void) {
  past_kept_block();
  abort();
}

static void past_then_hangs(void) {
  past_kept_block();
  for (;;) pause();
}

static void past_with_the_fill(void) {
  unsigned char* block = malloc(SIZE);
  free(fill(block, 0xA5, SIZE + 1));
}

static void* in_thread(void* unused) {
  past_malloc();
  return unused;
}

static void past_in_a_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, in_thread, NULL) == 0) pthread_join(thread, NULL);
}

static void read_at(size_t size, ptrdiff_t offset) {
  kept = malloc(size);
  (void)((const volatile char*)kept)[offset];
  free(kept);
}

static void reads_past(void) { read_at(96, 96); }
static void reads_far_past(void) { read_at(96, 96 + 64); }
static void reads_before(void) { read_at(96, -1); }
static void reads_past_large(void) { read_at(1 << 20, 1 << 20); }

static void writes_before(void) {
  kept = malloc(SIZE);
  fill((char*)kept - 1, 0, 1);
}

static void frees_twice(void) {
  kept = malloc(SIZE);
  free(kept);
  free(kept);
}

static void leaks(void) {
  for (int i = 0; i < 500; ++i) kept = malloc(SIZE);
}

static void uses_all(void) {
  void* blocks[] = {malloc(SIZE), calloc(SIZE, 1), memalign(64, SIZE), from_posix_memalign()};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; ++i)
    use(blocks[i], malloc_usable_size(blocks[i]));
}

static void grows_a_kept_block(void) {
  static size_t size;
  size += SIZE;
  kept = fill(realloc(kept, size), 0, size);
}

static void has_many_blocks(void) {
  static void* blocks[MANY];
  for (size_t i = 0; i < MANY; ++i) blocks[i] = malloc(i % SIZE);
  for (size_t i = 0; i < MANY; ++i) use(blocks[i], i % SIZE);
}

static void asks_for_too_much(void) {
  const volatile size_t most = SIZE_MAX;
  kept = malloc(most);
  if (kept == NULL) kept = calloc(most / 2 + 2, 2);
  if (kept != NULL) abort();
}

static void forks(void) {
  const pid_t child = fork();
  use(malloc(SIZE), SIZE);
  if (child == 0) _exit(0);
  waitpid(child, NULL, 0);
}

/* This allocates as a library does that was opened with RTLD_DEEPBIND. */
static void frees_through_libc(void) {
  static char long_text[4000];
  void (*own_free)(void*) = NULL;
  void* symbol = dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
  memcpy((void*)&own_free, (const void*)&symbol, sizeof symbol);
  own_free(strdup(fill(long_text, 'x', sizeof long_text - 1)));
}

static const struct {
  const char* name;
  void (*use_heap)(void);
} uses[] = {{"overruns/malloc", past_malloc},
            {"overruns/calloc", past_calloc},
            {"overruns/realloc", past_realloc},
            {"overruns/aligned_alloc", past_aligned_alloc},
            {"overruns/memalign", past_memalign},
            {"overruns/posix_memalign", past_posix_memalign},
            {"overruns/kept-block", past_kept_block},
            {"overruns/far", far_past},
            {"overruns/then-aborts", past_then_aborts},
            {"overruns/with-the-fill", past_with_the_fill},
            {"overruns/in-a-thread", past_in_a_thread},
            {"out-of-bounds/reads-past", reads_past},
            {"out-of-bounds/reads-past-large", reads_past_large},
            {"out-of-bounds/reads-before", reads_before},
            {"out-of-bounds/writes-before", writes_before},
            {"out-of-bounds/frees-twice", frees_twice},
            {"slack/reads-past", reads_past},
            {"slack/reads-before", reads_before},
            {"slack/reads-far-past", reads_far_past},
            {"slack/writes-past", past_malloc},
            {"leaks/blocks", leaks},
            {"hangs/after-an-overrun", past_then_hangs},
            {"large/far", far_past_large},
            {"right/uses-all", uses_all},
            {"right/grows-a-kept-block", grows_a_kept_block},
            {"right/has-many-blocks", has_many_blocks},
            {"right/asks-for-too-much", asks_for_too_much},
            {"right/forks", forks},
            {"right/frees-through-libc", frees_through_libc}};
static qc_kernel kernels[sizeof uses / sizeof *uses];

static const char* select_copy(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  return p->op == QC_CONCAT && p->input_count == 1 ? "copy" : NULL;
}

static int32_t run_copy(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  uses[self - kernels].use_heap();
  memcpy(p->output->data, p->inputs[0]->data, (size_t)p->output->shape[0]);
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  if (index >= sizeof kernels / sizeof *kernels) return NULL;
  kernels[index] = (qc_kernel){.struct_size = sizeof(qc_kernel),
                               .name = uses[index].name,
                               .select = select_copy,
                               .run = run_copy};
  if (strncmp(uses[index].name, "slack/", 6) == 0)
    kernels[index].overread.heap_blocks = kernels[index].underread.heap_blocks = 64;
  return &kernels[index];
}
