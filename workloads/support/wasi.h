/* What workload.h takes from libc natively, for wasm32 without one. */
#ifndef WASI_H
#define WASI_H

#define WASI_IMPORT(name) \
    __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) wasi_##name

struct wasi_iovec {
    const char *data;
    size_t length;
};

int WASI_IMPORT(args_sizes_get)(size_t *count, size_t *bytes);
int WASI_IMPORT(args_get)(char **argv, char *text);
int WASI_IMPORT(fd_write)(int fd, const struct wasi_iovec *parts, size_t count, size_t *written);
_Noreturn void WASI_IMPORT(proc_exit)(int status);

static _Noreturn void host_exit(int status)
{
    wasi_proc_exit(status);
}

static void host_write(int fd, const char *text, size_t length)
{
    struct wasi_iovec rest = {text, length};
    while (rest.length) {
        size_t written;
        if (wasi_fd_write(fd, &rest, 1, &written) || written == 0)
            host_exit(EXIT_MISMATCH);
        rest.data += written;
        rest.length -= written;
    }
}

/* Weak, so that callers see a library function and not a body to inline;
 * no_builtin, so that these loops do not become calls to themselves. */
#define LIBC __attribute__((weak, no_builtin))

typedef u64 __attribute__((may_alias, aligned(1))) unaligned_u64;

LIBC void *memcpy(void *restrict to, const void *restrict from, size_t length)
{
    u8 *out = to;
    const u8 *in = from;
    for (; length >= 8; length -= 8, out += 8, in += 8)
        *(unaligned_u64 *)out = *(const unaligned_u64 *)in;
    while (length--)
        *out++ = *in++;
    return to;
}

LIBC void *memmove(void *to, const void *from, size_t length)
{
    u8 *out = to;
    const u8 *in = from;
    if ((uintptr_t)out <= (uintptr_t)in) {
        for (; length >= 8; length -= 8, out += 8, in += 8)
            *(unaligned_u64 *)out = *(const unaligned_u64 *)in;
        while (length--)
            *out++ = *in++;
    } else {
        for (; length >= 8; length -= 8)
            *(unaligned_u64 *)(out + length - 8) = *(const unaligned_u64 *)(in + length - 8);
        while (length--)
            out[length] = in[length];
    }
    return to;
}

LIBC void *memset(void *to, int byte, size_t length)
{
    u8 *out = to;
    u64 pattern = (u8)byte * 0x0101010101010101u;
    for (; length >= 8; length -= 8, out += 8)
        *(unaligned_u64 *)out = pattern;
    while (length--)
        *out++ = (u8)byte;
    return to;
}

LIBC int memcmp(const void *left, const void *right, size_t length)
{
    const u8 *a = left, *b = right;
    for (; length; length--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

LIBC size_t strlen(const char *text)
{
    const char *end = text;
    while (*end)
        end++;
    return (size_t)(end - text);
}

LIBC int strcmp(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (u8)*a - (u8)*b;
}

#endif
