/* The messages between quantcheck and a worker. Private: both ends come from one release.
 *
 * A frame is WIRE_MAGIC and a byte count, as two 64-bit words, and then 32-bit little-endian words.
 * Bytes and text are a count followed by the bytes, padded to a whole word.
 *
 *   request  a core to wait on or -1, type, kernel index, timeout in milliseconds, then
 *              WIRE_SELECT  problem
 *              WIRE_RUN     struct wire_run, a problem for each operator
 *              WIRE_TIME    struct wire_timing, problem
 *              WIRE_TRACE   nothing: the answer is what trace.h gathered since the last one
 *   problem  op, layout, WIRE_ATTRIBUTE_BYTES, the operator's name, a count of named attributes and
 *            for each its name, a count, its values, its real number and its word; then has
 *            weights, [tensor], has bias, [tensor], call count, and per call: min, max, input
 *            count, inputs, output
 *   tensor   dtype, rank, shape, strides, parameter count, scales, zero points, block, type of the
 *            scales; then the offsets, the table, the super scales and the super offsets, each
 *            as a count and its values; then the encoding's name, byte size, bytes (rows travel
 *            without their gaps)
 *   reply    for WIRE_SELECT, WIRE_PATH or WIRE_NO_PATH, and text; for a run, any number of
 *            WIRE_OUTPUT and bytes, or of stops that end nothing; then
 *              WIRE_DONE     wire_room and kernels for WIRE_LIST, wire_times for WIRE_TIME, or
 *                            wire_usage and what was printed for WIRE_RUN
 *              WIRE_STOPPED  struct wire_stop, text, what was printed, a count and each wire_frame
 *   printed  bytes, and how many of them belong to the last placement
 */
#pragma once

#include <stdint.h>

#define WIRE_MAGIC UINT64_C(0x3265726977636871)
/* The worker exits with this plus the signal, if the kernel dies between two requests. */
#define WIRE_IDLE_DEATH 32
#define WIRE_PLACEMENTS 3
#define WIRE_BUFFERS 7
#define WIRE_MOST_SAMPLES 4096 /* A timing takes at most this many samples. */
#define WIRE_MOST_OPERATORS 4
#define WIRE_MOST_NAMED_ATTRIBUTES 8 /* This is the limit for one operator. */
/* The fields of qc_problem from `groups` to `sums` hold no pointer, and lie alike on every
 * target, so they travel as they are. */
#define WIRE_ATTRIBUTE_BYTES \
  (offsetof(qc_problem, sums) + sizeof(int32_t) - offsetof(qc_problem, groups))
/* An output buffer holds one of these bytes before the call, depending on the placement. */
#define WIRE_FILLS {0xA5, 0x3C, 0xE1}
/* Margins hold other bytes, or an output copied from one would look as if it were not written. */
#define WIRE_MARGIN_FILLS {0xB6, 0x4D, 0xD2}

enum wire_request { WIRE_LIST, WIRE_SELECT, WIRE_RUN, WIRE_TIME, WIRE_TRACE, WIRE_RESTART };
enum wire_reply { WIRE_OUTPUT, WIRE_DONE, WIRE_STOPPED, WIRE_PATH, WIRE_NO_PATH };
enum wire_placement { WIRE_AT_END, WIRE_AT_START, WIRE_MISALIGNED };
enum wire_step {
  WIRE_LOADING,
  WIRE_SELECTING,
  WIRE_PREPARING,
  WIRE_RUNNING,
  WIRE_RELEASING,
  WIRE_IDLE
};

enum wire_reason {
  WIRE_DECLINED,
  WIRE_REFUSED,
  WIRE_CUT_SHORT, /* The run's time was up before this call. */
  WIRE_KERNEL_ERROR,
  WIRE_WORKER_ERROR,
  /* `code` is the signal, and the text may give a better name for it. */
  WIRE_SIGNALLED,
  WIRE_EXITED, /* `code` is the exit status, or -1 if that is not known. */
  WIRE_TIMED_OUT,
  WIRE_OUT_OF_MEMORY,   /* `code` is the limit in MiB. */
  WIRE_OUT_OF_BOUNDS,   /* `buffer` was touched `code` bytes from its start. */
  WIRE_CHANGED_INPUT,   /* Byte `code` of `buffer` was changed. */
  WIRE_CHANGED_GAP,     /* As above, but the byte lies between two rows. */
  WIRE_USED_AFTER_FREE, /* Byte `code` of a heap block was touched after free(). */
  /* These two do not end a run. */
  WIRE_CLOBBERED, /* `code` is a wire_clobber, and the text names what was left changed. */
  WIRE_LEAKED     /* The heap grew by `code` bytes when the case ran a second time. */
};

static inline int wire_is_bad_access(int32_t reason) {
  return reason >= WIRE_OUT_OF_BOUNDS && reason <= WIRE_USED_AFTER_FREE;
}

enum wire_clobber { WIRE_SAVED_REGISTER, WIRE_FLOAT_MODE, WIRE_CPU_STATE };

enum wire_buffer {
  WIRE_INPUT,
  WIRE_WEIGHTS,
  WIRE_BIAS,
  WIRE_SCALES,
  WIRE_ZERO_POINTS,
  WIRE_RESULT,
  WIRE_HEAP_BLOCK
};
enum wire_access { WIRE_UNKNOWN_ACCESS, WIRE_READ, WIRE_WRITE };

/* These are the bits of wire_run.unguarded. Where only reads are allowed, the margins still show a
 * write. */
#define WIRE_MAY_READ_PAST(buffer) (1U << (buffer))
#define WIRE_MAY_WRITE_PAST(buffer) (1U << ((buffer) + WIRE_BUFFERS))
#define WIRE_MAY_WRITE_FREED (1U << 2 * WIRE_BUFFERS)

/* A shortage is something that the system denied the kernel, although the request was
 * reasonable. */
enum wire_shortage { WIRE_NO_SHORTAGE, WIRE_NO_MEMORY, WIRE_NO_THREADS };

struct wire_stop {
  int32_t reason;
  int32_t code;
  int32_t step;
  int32_t placement;
  int32_t call;
  int32_t buffer;
  int32_t buffer_size;
  int32_t access;
  int32_t is_null;   /* The signal came from an address in the first page. */
  int32_t is_caught; /* The worker's handler saw the signal, so it was not blocked. */
  /* The thread's last error was EFAULT, which a closed buffer causes. */
  int32_t follows_efault;
  int32_t held;     /* overlap.c had held this many threads by then. */
  int32_t shortage; /* This is the last wire_shortage during the request. */
  int32_t has_died; /* The next request goes to a new process. */
};

/* A stop has up to three stacks: where it happened, and where its heap block was allocated and
 * freed. Each goes from the innermost frame outwards. */
enum wire_stack { WIRE_STOPPED_AT, WIRE_ALLOCATED_AT, WIRE_FREED_AT };

struct wire_frame {
  uint64_t offset;
  /* The size tells the file apart from one of the same name on another machine. */
  int64_t file_size;
  int32_t is_workers;
  int32_t stack;  /* This is a wire_stack. */
  char file[512]; /* The name is empty for generated code. */
};

/* A schedule says how the threads of the last call are run: see overlap.h. */
enum wire_schedule { WIRE_FREE, WIRE_CLOSED, WIRE_OVERLAPPED };

/* The kernel may read this many bytes next to each wire_buffer. */
struct wire_slack {
  int32_t after[WIRE_BUFFERS];
  int32_t before[WIRE_BUFFERS];
};

/* The room is how much of a small target's memory a case may take. All fields are 0 if there is no
 * limit. Each tensor is a buffer, and so is each list of scales or of zero points. An output counts
 * once for each placement. */
struct wire_room {
  int32_t bytes;
  int32_t tensors;
  /* A buffer takes this besides its data, its slack and WIRE_ALIGNMENTS_PER_BUFFER alignments. */
  int32_t bytes_per_buffer;
};
#define WIRE_ALIGNMENTS_PER_BUFFER 20

/* These are the bits of wire_run.options. */
enum wire_option {
  WIRE_ZEROES_NEW_BLOCKS = 1 << 0,
  /* Freed blocks get no fill, so a write to one is not seen. */
  WIRE_KEEPS_FREED_BLOCKS = 1 << 1,
  WIRE_NAMES_BLOCKS = 1 << 2,      /* Each block's stacks are recorded: see origins.h. */
  WIRE_MEASURES_LEAK = 1 << 3,     /* This needs two placements. */
  WIRE_SURVIVES_OVERRUNS = 1 << 4, /* See survival.h. */
  WIRE_STEPS_TO_DAMAGE = 1 << 5,   /* watch.c finds the store that does `damage`. */
  WIRE_TRAPS_DAMAGE = 1 << 6,      /* A heap block is placed so that `damage` hits a guard page. */
  WIRE_ZEROES_FREED_BLOCKS = 1 << 7,
  WIRE_ONE_STATE = 1 << 8 /* The `operators` are successive calls on one state instead. */
};

struct wire_run {
  struct wire_slack slack;
  int32_t first_placement;
  int32_t placements;
  /* If there are several, they are alive at once and each has one call: see runs.c. */
  int32_t operators;
  int32_t schedule;
  int32_t unguarded; /* These overruns do not end the run. */
  int32_t options;
  int32_t time_left_ms; /* No call starts after this. */
  /* An earlier run found this damage only after the call had returned. */
  struct wire_stop damage;
};

struct wire_timing {
  struct wire_slack slack;
  int32_t budget_ms;
  int32_t is_cold; /* The caches are emptied before each call. */
};

struct wire_usage {
  int64_t megabytes; /* This is the process's peak memory. */
  /* This is the longest step of the request. */
  int64_t longest_ns;
  /* Other threads ran. For WIRE_OVERLAPPED, several threads were held. */
  int32_t is_parallel;
  int32_t uses_heap; /* The last placement has filled a block. */
  int32_t is_worn;   /* Blocks that the kernel keeps have used up the heap's guards. */
  int32_t checks_registers;
};

/* The times are in nanoseconds. `prepare` and `run` are medians. */
struct wire_times {
  int64_t prepare;
  int64_t run;
  int64_t run_first_quartile;
  int64_t run_third_quartile;
  int64_t run_samples;
};

/* A trace holds a word that says whether there are counters, a counted list of edges, and a counted
 * list of comparisons. */
struct wire_edge {
  uint32_t index;
  uint32_t hits;
};

enum wire_order { WIRE_LESS = 1, WIRE_EQUAL = 2, WIRE_GREATER = 4 };

/* The two numbers are those of the nearest miss. They are equal only if the site had no miss. */
struct wire_comparison {
  int64_t seen;
  int64_t wanted; /* This is the constant, if the comparison has one. */
  uint32_t site;
  uint16_t bytes;
  uint8_t is_constant;
  uint8_t orders; /* These are the bits of wire_order that the site has seen. */
};
