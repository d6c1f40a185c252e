/* Frames, kept out of the heap so that a kernel that damages it cannot damage them. */
#ifndef QUANTCHECK_MESSAGE_H
#define QUANTCHECK_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "system.h"

typedef struct {
  Region room;
  size_t size;
  size_t position; /* Of the next read. */
} Message;

/* Both are false once the other end has gone. Sending empties the message. */
bool message_receive(Message* message, int channel);
bool message_send(Message* message, int channel);

const void* message_take(Message* message, size_t size);
int32_t message_take_word(Message* message);

void* message_space(Message* message, size_t size); /* Valid until the next write. */
void message_put(Message* message, const void* bytes, size_t size);
void message_put_word(Message* message, int32_t word);
void message_put_bytes(Message* message, const void* bytes, size_t size);
void message_put_text(Message* message, const char* text); /* NULL is empty text. */

#endif
