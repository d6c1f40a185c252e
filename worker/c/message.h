/* Messages are kept outside the heap, so that a kernel that damages the heap cannot damage them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "system.h"

typedef struct {
  Region room;
  size_t size;
  size_t position; /* The next read starts here. */
} Message;

/* Both return false once the other end has gone. Sending empties the message. */
bool message_receive(Message* message, int channel);
bool message_send(Message* message, int channel);

const void* message_take(Message* message, size_t size);
int32_t message_take_word(Message* message);

/* Appends `size` bytes for the caller to fill. The pointer is valid until the next write. */
void* message_space(Message* message, size_t size);
void message_put(Message* message, const void* bytes, size_t size);
void message_put_word(Message* message, int32_t word);
void message_put_bytes(Message* message, const void* bytes, size_t size);
void message_put_text(Message* message, const char* text); /* NULL is sent as empty text. */
