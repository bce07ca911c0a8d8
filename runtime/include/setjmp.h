/* Clang turns these into WebAssembly exceptions and calls of jumps.c. There are no signals to mask. */
#ifndef _SETJMP_H
#define _SETJMP_H
#ifdef __cplusplus
extern "C" {
#endif

typedef struct __jmp_buf_tag { void *__words[4]; } jmp_buf[1], sigjmp_buf[1];

__attribute__((returns_twice)) int setjmp(jmp_buf);
__attribute__((noreturn)) void longjmp(jmp_buf, int);

#define setjmp setjmp
#define _setjmp setjmp
#define _longjmp longjmp
#define sigsetjmp(buffer, saves_mask) setjmp(buffer)
#define siglongjmp longjmp

#ifdef __cplusplus
}
#endif
#endif
