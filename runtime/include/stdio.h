/* Declares what WASI's header leaves out. */
/* It declares these two as deprecated, to say that WASI lacks them. */
#pragma push_macro("tmpfile")
#pragma push_macro("tmpnam")
#define tmpfile __absent_tmpfile
#define tmpnam __absent_tmpnam
#include_next <stdio.h>
#pragma pop_macro("tmpfile")
#pragma pop_macro("tmpnam")
#ifdef __cplusplus
extern "C" {
#endif
#ifndef L_tmpnam
#define L_tmpnam 20
#endif
#ifndef TMP_MAX
#define TMP_MAX 10000
#endif
FILE *tmpfile(void);
char *tmpnam(char *);
#if defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE)
FILE *popen(const char *, const char *);
int pclose(FILE *);
void flockfile(FILE *);
void funlockfile(FILE *);
#endif
#ifdef __cplusplus
}
#endif
