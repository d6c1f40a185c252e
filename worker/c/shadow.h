/* Calls that inform MemorySanitizer, in the worker that is built with it. In other workers they do
 * nothing. */
#pragma once

#ifdef QUANTCHECK_MEMORY_SANITIZER
#include <sanitizer/msan_interface.h>
#define shadow_expect_initialized __msan_check_mem_is_initialized
#define shadow_mark_initialized __msan_unpoison
#define shadow_mark_arguments __msan_unpoison_param
#else
#define shadow_expect_initialized(bytes, size) ((void)0)
#define shadow_mark_initialized(bytes, size) ((void)0)
#define shadow_mark_arguments(count) ((void)0)
#endif
