/* Declares what WASI's header leaves out. */
#include_next <unistd.h>
#ifdef __cplusplus
extern "C" {
#endif
uid_t getuid(void);
uid_t geteuid(void);
gid_t getgid(void);
gid_t getegid(void);
pid_t fork(void);
#ifdef __cplusplus
}
#endif
