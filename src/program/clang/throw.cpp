// WebAssembly without exceptions cannot unwind, so a C++ program that throws traps here.
extern "C" {
void *__cxa_allocate_exception(__SIZE_TYPE__) { __builtin_trap(); }
void __cxa_throw(void *, void *, void *(*)(void *)) { __builtin_trap(); }
void __cxa_rethrow() { __builtin_trap(); }
}
