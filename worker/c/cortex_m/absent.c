/* Empty versions of the functions that need an operating system. A Cortex-M has no threads, no
 * coverage, no single steps and no unwinder, and no memory but what the board has given. */
#include "../origins.h"
#include "../overlap.h"
#include "../survival.h"
#include "../trace.h"
#include "../watch.h"

void overlap_begin(int32_t threads, int32_t* held) { (void)threads, *held = 0; }
int32_t overlap_end(void) { return 0; }
OthersTime overlap_others_time(void) { return (OthersTime){0, 0}; }
void system_set_open(void* data, size_t size, bool is_open) {
  (void)data, (void)size, (void)is_open;
}

/* The trace is always empty. */
void trace_put(Message* reply) { message_put(reply, (const int32_t[3]){0}, sizeof(int32_t[3])); }

void watch_begin(const struct wire_stop* damage, Stack* stack) { (void)damage, (void)stack; }
void watch_end(void) {}
void watch_offer(enum wire_buffer role, void* data, size_t size, bool is_writable) {
  (void)role, (void)data, (void)size, (void)is_writable;
}
void watch_forget(const void* data) { (void)data; }

void survival_begin(void) {}
void survival_end(void) {}
void origins_add(Stack* stack) { (void)stack; }

void system_empty_caches(void) {}
void system_look_for_shortage(void) {}
void system_allow_for(size_t problem_bytes) { (void)problem_bytes; }
int64_t system_peak_megabytes(void) { return 0; }
