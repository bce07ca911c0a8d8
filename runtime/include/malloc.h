/* Declares what WASI's header leaves out. */
#include_next <malloc.h>
#ifdef __cplusplus
extern "C" {
#endif
void *memalign(__SIZE_TYPE__, __SIZE_TYPE__);
void *valloc(__SIZE_TYPE__);
#ifdef __cplusplus
}
#endif
