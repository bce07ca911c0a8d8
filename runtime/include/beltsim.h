/* Regions and cycles under beltsim. In a native build, or with BELTSIM_DISABLE, it is all nothing.
 *
 *     beltsim_begin("solve");
 *     solve(grid);
 *     beltsim_end("solve");
 *
 * A program that marks regions is counted only within them, and `--measure solve` chooses one.
 * Regions may nest, overlap and repeat. */
#ifndef BELTSIM_H
#define BELTSIM_H

#if defined(__wasm__) && !defined(BELTSIM_DISABLE)
#ifdef __cplusplus
extern "C" {
#endif

#define BELTSIM_IMPORT(name) __attribute__((import_module("beltsim"), import_name(#name)))

BELTSIM_IMPORT(begin) void beltsim_begin(const char *name);
BELTSIM_IMPORT(end) void beltsim_end(const char *name);
/* The cycles so far. With `--clock work`, the WebAssembly operators so far. */
BELTSIM_IMPORT(cycles) unsigned long long beltsim_cycles(void);

#ifdef __cplusplus
}
#endif
#else
#define beltsim_begin(name) ((void)(name))
#define beltsim_end(name) ((void)(name))
#define beltsim_cycles() 0ULL
#endif

#endif
