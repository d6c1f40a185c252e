/* Linux's side of the transport and the memory that message.c uses. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system.h"

size_t system_read(int channel, void* bytes, size_t least, size_t most) {
  (void)least;
  ssize_t count = read(channel, bytes, most);
  while (count < 0 && errno == EINTR) count = read(channel, bytes, most);
  return count < 0 ? 0 : (size_t)count;
}

size_t system_write(int channel, const void* bytes, size_t size) {
  ssize_t count = write(channel, bytes, size);
  while (count < 0 && errno == EINTR) count = write(channel, bytes, size);
  return count < 0 ? 0 : (size_t)count;
}

void system_grow_message(Region* region, size_t size) {
  const size_t capacity = size + size / 2 + (1 << 16);
  void* start =
      region->start == NULL
          ? mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
          : mremap(region->start, region->capacity, capacity, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) worker_fail("no memory for a message");
  *region = (Region){.start = start, .capacity = capacity};
}
