/* What clang's translation of setjmp and longjmp calls. A longjmp is an exception that every
 * function with a setjmp catches. It then asks here whether the buffer is one of its own. */
#include <stdlib.h>

#define WEAK __attribute__((weak))

enum { LONGJMP_TAG = 1 };

/* The start of a jmp_buf. */
struct buffer {
    /* The call that made the setjmp, and which of its function's setjmps that was, from 1. */
    void *owner;
    unsigned place;
};

#if __clang_major__ >= 22
__asm__(".tagtype __c_longjmp i32\n.weak __c_longjmp\n__c_longjmp:\n");
#endif

WEAK _Noreturn void __wasm_longjmp(void *buffer, int value)
{
    static struct { void *buffer; int value; } jump;
    jump.buffer = buffer;
    jump.value = value ? value : 1;
    __builtin_wasm_throw(LONGJMP_TAG, &jump);
    __builtin_unreachable();
}

/* From clang 19 on, a call is known by an address in its frame. */
WEAK void __wasm_setjmp(struct buffer *buffer, unsigned place, void *call)
{
    *buffer = (struct buffer){call, place};
}

WEAK unsigned __wasm_setjmp_test(const struct buffer *buffer, void *call)
{
    return buffer->owner == call ? buffer->place : 0;
}

/* Before that, each call has a list on the heap, which ends in a zero. The code passes the buffer's
 * first word, and takes the list's new room as a second result. */
struct entry {
    unsigned serial, place;
};

static unsigned second_result;

WEAK unsigned getTempRet0(void) { return second_result; }
WEAK void setTempRet0(unsigned value) { second_result = value; }

WEAK struct entry *saveSetjmp(unsigned *buffer, unsigned place, struct entry *list, unsigned room)
{
    static unsigned serial;
    unsigned used = 0;
    for (; list[used].serial; used++) {
        /* A setjmp in a loop would otherwise make the list grow without end. */
        if (list[used].serial == *buffer && list[used].place == place)
            return second_result = room, list;
    }
    if (used == room && !(list = realloc(list, ((room *= 2) + 1) * sizeof *list)))
        abort();
    list[used] = (struct entry){*buffer = ++serial, place};
    list[used + 1].serial = 0;
    return second_result = room, list;
}

WEAK unsigned testSetjmp(unsigned serial, const struct entry *list, unsigned room)
{
    while (list->serial && list->serial != serial)
        list++;
    return list->serial ? list->place : 0;
}
