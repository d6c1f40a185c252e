#include "message.h"

#include <string.h>

#include "shadow.h"

enum { HEADER_SIZE = 2 * sizeof(uint64_t) };
/* This is longer than any valid condition, so that a domain that has been cut short never
 * parses. */
enum { MAX_TEXT = 4100 };

static size_t whole_words(size_t size) { return (size + 3) / 4 * 4; }

static void reserve(Message* message, size_t size) {
  if (size > message->room.capacity) system_grow_message(&message->room, size);
}

bool message_receive(Message* message, int channel) {
  size_t wanted = HEADER_SIZE;
  message->size = 0;
  message->position = HEADER_SIZE;
  /* Only one request is ever on its way, so reading past the header cannot take another. */
  while (message->size < wanted) {
    reserve(message, wanted);
    const size_t count =
        system_read(channel, message->room.start + message->size, wanted - message->size,
                    message->room.capacity - message->size);
    if (count == 0) return false;
    message->size += count;
    if (message->size < HEADER_SIZE) continue;
    uint64_t header[2];
    memcpy(header, message->room.start, HEADER_SIZE);
    if (header[0] != WIRE_MAGIC) return false;
    wanted = HEADER_SIZE + (size_t)header[1];
  }
  return true;
}

bool message_send(Message* message, int channel) {
  const size_t size = message->size;
  const uint64_t header[2] = {WIRE_MAGIC, size - HEADER_SIZE};
  memcpy(message->room.start, header, HEADER_SIZE);
  message->size = 0;
  shadow_mark_initialized(message->room.start, size); /* The padding in structs is uninitialized. */
  for (size_t sent = 0; sent < size;) {
    const size_t count = system_write(channel, message->room.start + sent, size - sent);
    if (count == 0) return false;
    sent += count;
  }
  return true;
}

const void* message_take(Message* message, size_t size) {
  const void* bytes = message->room.start + message->position;
  message->position += whole_words(size);
  if (message->position > message->size) worker_fail("a request ends early");
  return bytes;
}

int32_t message_take_word(Message* message) {
  int32_t word = 0;
  memcpy(&word, message_take(message, sizeof word), sizeof word);
  return word;
}

void* message_space(Message* message, size_t size) {
  const size_t start = message->size == 0 ? HEADER_SIZE : message->size;
  reserve(message, start + whole_words(size));
  message->size = start + whole_words(size);
  return message->room.start + start;
}

void message_put(Message* message, const void* bytes, size_t size) {
  memcpy(message_space(message, size), bytes, size);
}

void message_put_word(Message* message, int32_t word) { message_put(message, &word, sizeof word); }

void message_put_bytes(Message* message, const void* bytes, size_t size) {
  message_put_word(message, (int32_t)size);
  message_put(message, bytes, size);
}

void message_put_text(Message* message, const char* text) {
  message_put_bytes(message, text == NULL ? "" : text, text == NULL ? 0 : strnlen(text, MAX_TEXT));
}
