#include "access.h"

#include <stddef.h>
#include <string.h>

#if defined(__x86_64__)
enum wire_access access_of(const ucontext_t* context, const void* address) {
  (void)address;
  return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0 ? WIRE_WRITE : WIRE_READ;
}

#elif defined(__aarch64__)
/* These encodings cover the A64 instructions that access memory. The first row that matches
 * applies. */
static const struct {
  uint32_t mask;
  uint32_t bits;
  enum wire_access access;
} encodings[] = {
    {0xFFFFFFE0, 0xD50B7420, WIRE_WRITE},          /* dc zva */
    {0x3F20FC00, 0x3820C000, WIRE_READ},           /* ldapr */
    {0x3F200C00, 0x38200000, WIRE_WRITE},          /* The other atomics. */
    {0x3CC00000, 0x38000000, WIRE_WRITE},          /* str of an integer register */
    {0x3C000000, 0x38000000, WIRE_READ},           /* ldr of one, with or without its sign */
    {0x3FA00000, 0x08A00000, WIRE_WRITE},          /* cas */
    {0x3B000000, 0x18000000, WIRE_READ},           /* ldr of a literal */
    {0x3B000000, 0x19000000, WIRE_UNKNOWN_ACCESS}, /* A copy does both. */
    {0x0A400000, 0x08400000, WIRE_READ},           /* Vectors, pairs, structures and exclusives. */
    {0x0A400000, 0x08000000, WIRE_WRITE},
    {0xFE000000, 0xE4000000, WIRE_WRITE}, /* SVE */
    {0x9E000000, 0x84000000, WIRE_READ},
    {0xBE200000, 0xA0200000, WIRE_WRITE}, /* SME and SME2 */
    {0xBE200000, 0xA0000000, WIRE_READ}};

enum wire_access access_of(const ucontext_t* context, const void* address) {
  /* Linux adds a record with the fault's syndrome register, whose bit 6 marks a write. Each record
   * starts with a tag and its own size. */
  const uint32_t syndrome_tag = 0x45535201;
  const unsigned char* records = (const unsigned char*)context->uc_mcontext.__reserved;
  struct {
    uint32_t tag, size;
    uint64_t value;
  } record;
  for (size_t at = 0; at + sizeof record <= sizeof context->uc_mcontext.__reserved;
       at += record.size) {
    memcpy(&record, records + at, sizeof record);
    if (record.size == 0) break;
    if (record.tag == syndrome_tag) return (record.value & 1 << 6) != 0 ? WIRE_WRITE : WIRE_READ;
  }
  /* qemu leaves that record out, so the instruction is decoded instead. After a wild jump there is
   * no instruction to read. */
  const uint32_t* instruction = (const uint32_t*)context->uc_mcontext.pc;
  for (size_t i = 0; instruction != address && i < sizeof encodings / sizeof *encodings; ++i) {
    if ((*instruction & encodings[i].mask) == encodings[i].bits) return encodings[i].access;
  }
  return WIRE_UNKNOWN_ACCESS;
}

#else
enum wire_access access_of(const ucontext_t* context, const void* address) {
  (void)context, (void)address;
  return WIRE_UNKNOWN_ACCESS;
}
#endif
