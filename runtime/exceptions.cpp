// C++ exceptions for a toolchain whose libc++abi was built without them, as Debian's are. It has
// the types and their matching; this adds the objects' lives and the choice of a `catch`.
//
// The machine unwinds. Each landing pad that has typed clauses asks _Unwind_CallPersonality which
// of them applies, and the answer is read from the table that clang wrote for the function.
#include <stdlib.h>

namespace std {
// The first virtual functions of libc++abi's `__shim_type_info`, in their order.
class type_info {
public:
    virtual ~type_info();
    virtual void unused1() const;
    virtual void unused2() const;
    virtual bool can_catch(const type_info *thrown, void *&adjusted) const;
    const char *name;
};
[[noreturn]] void terminate() noexcept;
} // namespace std

namespace {

// Lies before the object that is thrown.
struct alignas(16) Exception {
    const std::type_info *type;
    void *(*destroy)(void *);
    // The object as the chosen clause sees it.
    void *adjusted;
    // Handlers that are running, throws that are under way, and `exception_ptr`s.
    unsigned owners;
};

Exception *header(void *object) { return static_cast<Exception *>(object) - 1; }

struct Handler {
    Exception *exception;
    Handler *outer;
};

Handler *innermost;
unsigned under_way;

void release(Exception *exception)
{
    if (--exception->owners > 0)
        return;
    if (exception->destroy)
        exception->destroy(exception + 1);
    free(exception);
}

[[noreturn]] void raise(Exception *exception)
{
    exception->owners++;
    exception->adjusted = exception + 1;
    under_way++;
    __builtin_wasm_throw(0, exception);
    __builtin_unreachable();
}

int read_leb(const unsigned char *&at, bool is_signed)
{
    unsigned value = 0, shift = 0, byte;
    do {
        byte = *at++;
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 32 && byte & 0x40 ? value | ~0u << shift : value;
}

bool catches(const std::type_info *clause, Exception *exception)
{
    void *adjusted = exception + 1;
    if (clause && !clause->can_catch(exception->type, adjusted))
        return false;
    exception->adjusted = adjusted;
    return true;
}

// The number of the first clause of a landing pad that takes the exception, or 0.
int choose_clause(const unsigned char *at, unsigned pad, Exception *exception)
{
    const unsigned char OMITTED = 0xff;
    const std::type_info *const *types = nullptr;
    at++;
    if (*at++ != OMITTED) {
        int distance = read_leb(at, false);
        types = reinterpret_cast<const std::type_info *const *>(at + distance);
    }
    at++;
    int pads_bytes = read_leb(at, false), action = 0;
    const unsigned char *actions = at + pads_bytes;
    for (unsigned i = 0; i <= pad; i++) {
        read_leb(at, false);
        action = read_leb(at, false);
    }
    for (at = actions + action - 1; action != 0;) {
        int clause = read_leb(at, true);
        if (clause > 0 && catches(types[-clause], exception))
            return clause;
        const unsigned char *link = at;
        action = read_leb(at, true);
        at = link + action;
    }
    return 0;
}

} // namespace

#if __clang_major__ >= 22
__asm__(".tagtype __cpp_exception i32\n.weak __cpp_exception\n__cpp_exception:\n");
#endif

extern "C" {

// The landing pad fills in the first two.
struct {
    unsigned pad;
    const unsigned char *table;
    int clause;
} __wasm_lpad_context;

int _Unwind_CallPersonality(void *exception)
{
    auto &context = __wasm_lpad_context;
    context.clause = choose_clause(context.table, context.pad, static_cast<Exception *>(exception));
    return 0;
}

void *__cxa_allocate_exception(size_t bytes) noexcept
{
    auto *exception = static_cast<Exception *>(calloc(1, sizeof(Exception) + bytes));
    if (!exception)
        std::terminate();
    return exception + 1;
}

void __cxa_free_exception(void *object) noexcept { free(header(object)); }

void __cxa_throw(void *object, std::type_info *type, void *(*destroy)(void *))
{
    header(object)->type = type;
    header(object)->destroy = destroy;
    raise(header(object));
}

void __cxa_rethrow()
{
    if (!innermost)
        std::terminate();
    raise(innermost->exception);
}

void *__cxa_get_exception_ptr(void *thrown) noexcept { return static_cast<Exception *>(thrown)->adjusted; }

// The handler takes over the throw's share in the object.
void *__cxa_begin_catch(void *thrown) noexcept
{
    auto *handler = static_cast<Handler *>(malloc(sizeof(Handler)));
    if (!handler)
        std::terminate();
    *handler = {static_cast<Exception *>(thrown), innermost};
    innermost = handler;
    under_way--;
    return handler->exception->adjusted;
}

void __cxa_end_catch()
{
    Handler ended = *innermost;
    free(innermost);
    innermost = ended.outer;
    release(ended.exception);
}

// The rest serves `exception_ptr` and `uncaught_exceptions`.
void __cxa_increment_exception_refcount(void *object) noexcept
{
    if (object)
        header(object)->owners++;
}

void __cxa_decrement_exception_refcount(void *object) noexcept
{
    if (object)
        release(header(object));
}

void *__cxa_current_primary_exception() noexcept
{
    void *object = innermost ? innermost->exception + 1 : nullptr;
    __cxa_increment_exception_refcount(object);
    return object;
}

void __cxa_rethrow_primary_exception(void *object)
{
    if (object)
        raise(header(object));
}

unsigned __cxa_uncaught_exceptions() noexcept { return under_way; }
bool __cxa_uncaught_exception() noexcept { return under_way > 0; }

} // extern "C"
