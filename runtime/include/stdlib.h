/* Declares what WASI's header leaves out. */
#include_next <stdlib.h>
#ifdef __cplusplus
extern "C" {
#endif
int system(const char *);
#if defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE)
int mkstemp(char *);
#endif
#ifdef __cplusplus
}
#endif
