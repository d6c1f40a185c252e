#include "message.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HEADER_SIZE = 2 * sizeof(uint64_t), MAX_TEXT = 4096 };

static size_t whole_words(size_t size) { return (size + 3) / 4 * 4; }

static void reserve(Message* message, size_t size) {
  if (size <= message->capacity) return;
  const size_t capacity = size + size / 2 + (1 << 16);
  void* bytes =
      message->bytes == NULL
          ? mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
          : mremap(message->bytes, message->capacity, capacity, MREMAP_MAYMOVE);
  if (bytes == MAP_FAILED) worker_fail("no memory for a message");
  message->bytes = bytes;
  message->capacity = capacity;
}

bool message_receive(Message* message, int fd) {
  size_t wanted = HEADER_SIZE;
  message->size = 0;
  message->position = HEADER_SIZE;
  /* Only one request is ever on its way, so reading past the header cannot take another. */
  while (message->size < wanted) {
    reserve(message, wanted);
    const ssize_t count =
        read(fd, message->bytes + message->size, message->capacity - message->size);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    message->size += (size_t)count;
    if (message->size < HEADER_SIZE) continue;
    uint64_t header[2];
    memcpy(header, message->bytes, HEADER_SIZE);
    if (header[0] != WIRE_MAGIC) return false;
    wanted = HEADER_SIZE + header[1];
  }
  return true;
}

bool message_send(Message* message, int fd) {
  const size_t size = message->size;
  const uint64_t header[2] = {WIRE_MAGIC, size - HEADER_SIZE};
  memcpy(message->bytes, header, HEADER_SIZE);
  message->size = 0;
  for (size_t sent = 0; sent < size;) {
    const ssize_t count = write(fd, message->bytes + sent, size - sent);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) sent += (size_t)count;
  }
  return true;
}

const void* message_take(Message* message, size_t size) {
  const void* bytes = message->bytes + message->position;
  message->position += whole_words(size);
  if (message->position > message->size) worker_fail("a request ends early");
  return bytes;
}

int32_t message_take_word(Message* message) {
  int32_t word = 0;
  memcpy(&word, message_take(message, sizeof word), sizeof word);
  return word;
}

void message_put(Message* message, const void* bytes, size_t size) {
  if (message->size == 0) message->size = HEADER_SIZE;
  reserve(message, message->size + whole_words(size));
  memcpy(message->bytes + message->size, bytes, size);
  message->size += whole_words(size);
}

void message_put_word(Message* message, int32_t word) { message_put(message, &word, sizeof word); }

void message_put_bytes(Message* message, const void* bytes, size_t size) {
  message_put_word(message, (int32_t)size);
  message_put(message, bytes, size);
}

void message_put_text(Message* message, const char* text) {
  message_put_bytes(message, text == NULL ? "" : text, text == NULL ? 0 : strnlen(text, MAX_TEXT));
}
