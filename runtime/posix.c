/* What older C programs take for granted and WASI's library lacks. The program's own definitions
 * come first, and the linker drops whatever is not used. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

enum { PAGE = 4096, PATTERN = 6 };

WEAK void *memalign(size_t alignment, size_t size)
{
    void *block = NULL;
    int error = posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size);
    if (error)
        errno = error;
    return block;
}

WEAK void *valloc(size_t size) { return memalign(PAGE, size); }

/* A run has its files to itself, so counting is as good as chance. */
static void fill_pattern(char *name)
{
    static unsigned serial;
    char *end = name + strlen(name);
    for (unsigned rest = serial++, i = 1; i <= PATTERN; i++, rest /= 26)
        *(end - i) = (char)('a' + rest % 26);
}

WEAK int mkstemp(char *name)
{
    size_t length = strlen(name);
    if (length < PATTERN || strcmp(name + length - PATTERN, "XXXXXX") != 0)
        return errno = EINVAL, -1;
    for (;;) {
        fill_pattern(name);
        int file = open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

WEAK char *tmpnam(char *name)
{
    static char own[L_tmpnam];
    name = strcpy(name ? name : own, "/tmp/fileXXXXXX");
    do
        fill_pattern(name);
    while (access(name, F_OK) == 0);
    return name;
}

WEAK FILE *tmpfile(void)
{
    char name[] = "/tmp/fileXXXXXX";
    int file = mkstemp(name);
    if (file < 0)
        return NULL;
    unlink(name);
    return fdopen(file, "w+");
}

/* There is no shell. */
WEAK int system(const char *command) { return command ? (errno = ENOSYS, -1) : 0; }
WEAK FILE *popen(const char *command, const char *mode) { return errno = ENOSYS, NULL; }
WEAK int pclose(FILE *pipe) { return errno = ECHILD, -1; }

/* There is one thread, one user and one time zone, and files have no permissions. */
WEAK void flockfile(FILE *file) {}
WEAK void funlockfile(FILE *file) {}
WEAK uid_t getuid(void) { return 1000; }
WEAK uid_t geteuid(void) { return 1000; }
WEAK gid_t getgid(void) { return 1000; }
WEAK gid_t getegid(void) { return 1000; }
WEAK void tzset(void) {}
WEAK mode_t umask(mode_t mask) { return 022; }
WEAK int chmod(const char *path, mode_t mode) { return access(path, F_OK); }
WEAK int fchmod(int file, mode_t mode) { return 0; }
