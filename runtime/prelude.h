/* Comes before every source. On WebAssembly, clang's own cycle counter is always 0. */
#ifndef __ASSEMBLER__
#ifdef __cplusplus
extern "C"
#endif
__attribute__((import_module("beltsim"), import_name("cycles")))
unsigned long long __beltsim_cycles(void);
#define __builtin_readcyclecounter __beltsim_cycles
#endif
