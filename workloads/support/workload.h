/* The runtime of a workload. A program includes this header, defines run() and
 * ends with WORKLOAD(...). On wasm32 it needs no libc, only four WASI calls. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __clang__
/* A fused multiply-add rounds differently, which would change the checksums. */
#pragma STDC FP_CONTRACT OFF
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MAX_SIZE 200000

/* Does `size` rounds of work and returns a checksum of their results. Not
 * inlined, so that profiles tell it from the start-up code. */
__attribute__((noinline)) static u32 run(u32 size);

struct workload {
    const char *name, *kind, *about;
    u32 size, long_size;
    u32 checksum, long_checksum;
};

extern const struct workload workload;

#ifdef WORKLOAD_DESCRIBE
#define EXPECTED(name) 0, 0
#else
#include "expected.h"
#define EXPECTED(name) EXPECTED_##name
#endif

#define WORKLOAD(name, kind, size, long_size, about) \
    const struct workload workload = {#name, #kind, about, size, long_size, EXPECTED(name)}

enum { STDOUT = 1, STDERR = 2 };
enum { EXIT_MISMATCH = 1, EXIT_USAGE = 2 };

#if defined(__wasm__) && !defined(WORKLOAD_HOSTED)
#include "wasi.h"
#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void host_write(int fd, const char *text, size_t length)
{
    fwrite(text, 1, length, fd == STDOUT ? stdout : stderr);
}

static _Noreturn void host_exit(int status)
{
    exit(status);
}
#endif

/* Each of these appends to a string and returns its new end, unterminated. */

static inline char *put_text(char *out, const char *text)
{
    while (*text)
        *out++ = *text++;
    return out;
}

static inline char *put_decimal(char *out, u32 value)
{
    char digits[10];
    int count = 0;
    do {
        digits[count++] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    while (count)
        *out++ = digits[--count];
    return out;
}

static inline char *put_hex(char *out, u32 value)
{
    out = put_text(out, "0x");
    for (int shift = 28; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[value >> shift & 15];
    return out;
}

__attribute__((noinline)) static _Noreturn void quit(int status, const char *message)
{
    host_write(STDERR, workload.name, strlen(workload.name));
    host_write(STDERR, ": ", 2);
    host_write(STDERR, message, strlen(message));
    host_write(STDERR, "\n", 1);
    host_exit(status);
}

static inline _Noreturn void fail(const char *message)
{
    quit(EXIT_MISMATCH, message);
}

static inline void require(bool condition, const char *message)
{
    if (!condition)
        fail(message);
}

/* Marsaglia's xorshift. Draw once per expression: C leaves the order of
 * operands and arguments to the compiler. */
static u32 random_state = 0x2545f491;

static inline u32 random_u32(void)
{
    u32 x = random_state;
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    return random_state = x;
}

static inline u32 random_below(u32 bound)
{
    return (u32)((u64)random_u32() * bound >> 32);
}

/* Uniform in [0, 1), and exact as a float too. */
static inline double random_unit(void)
{
    return (random_u32() >> 8) / 16777216.0;
}

static inline u32 mix(u32 sum, u32 value)
{
    return ((sum << 5 | sum >> 27) ^ value) * 0x9e3779b1u + 1;
}

static inline u32 mix_bytes(u32 sum, const void *data, size_t length)
{
    const u8 *bytes = (const u8 *)data;
    for (size_t i = 0; i < length; i++)
        sum = mix(sum, bytes[i]);
    return sum;
}

static inline u32 mix_double(u32 sum, double value)
{
    union { double value; u64 bits; } pun = {value};
    return mix(mix(sum, (u32)pun.bits), (u32)(pun.bits >> 32));
}

static inline _Noreturn void usage(void)
{
    char line[80];
    char *end = put_text(line, "expected at most one argument, a size from 1 to ");
    *put_decimal(end, MAX_SIZE) = 0;
    quit(EXIT_USAGE, line);
}

static inline u32 parse_size(const char *text)
{
    u32 size = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || size > MAX_SIZE)
            usage();
        size = size * 10 + (u32)(*text - '0');
    }
    if (size < 1 || size > MAX_SIZE)
        usage();
    return size;
}

static inline void workload_main(int argc, char **argv)
{
    if (argc > 2)
        usage();
    u32 size = argc == 2 ? parse_size(argv[1]) : workload.size;
    u32 checksum = run(size);

    char line[96];
    char *end = put_text(line, workload.name);
    end = put_decimal(put_text(end, " size="), size);
    end = put_hex(put_text(end, " checksum="), checksum);
    *end++ = '\n';
    host_write(STDOUT, line, (size_t)(end - line));

    if ((size == workload.size && checksum != workload.checksum) ||
        (size == workload.long_size && checksum != workload.long_checksum))
        fail("the checksum differs from that of the native build");
}

#if defined(WORKLOAD_DESCRIBE)
/* For build.sh: prints the program's entry in suite.ron. run() may leave state
 * behind, so each checksum comes from a process of its own. */
int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "long") == 0)
        printf("long_size: %u, long_checksum: \"0x%08x\"),\n", workload.long_size,
               run(workload.long_size));
    else
        printf("    (name: \"%s\", kind: %s, about: \"%s\", size: %u, checksum: \"0x%08x\", ",
               workload.name, workload.kind, workload.about, workload.size, run(workload.size));
    return 0;
}
#elif defined(__wasm__) && !defined(WORKLOAD_HOSTED)
void _start(void)
{
    static char text[4096];
    char *argv[3];
    size_t argc, bytes;
    if (wasi_args_sizes_get(&argc, &bytes) || argc > 2 || bytes > sizeof text ||
        wasi_args_get(argv, text))
        usage();
    workload_main((int)argc, argv);
}
#else
int main(int argc, char **argv)
{
    workload_main(argc, argv);
    return 0;
}
#endif

#endif
