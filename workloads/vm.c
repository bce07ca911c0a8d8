/* A small imperative language: a one-pass compiler to stack bytecode, and the
 * switch interpreter that runs it. Values are 32-bit integers that wrap. */
#include "support/workload.h"

enum { MAX_CODE = 2048, MAX_NAMES = 32, MAX_STACK = 1024, MAX_FRAMES = 64, HEAP_WORDS = 512 };

/* A frame's locals and temporaries must fit in this many stack words. */
enum { FRAME_WORDS = 64 };

enum opcode {
    PUSH_BYTE, PUSH_WORD, GET, SET, LOAD, STORE, POP, NEGATE, NOT,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, AND, XOR, SHIFT_RIGHT,
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER,
    JUMP, JUMP_IF_ZERO, AND_THEN, CALL, RETURN,
};

/* Tokens of one character are that character. */
enum token {
    END = 256, NUMBER, NAME, FN, LET, IF, ELSE, WHILE, GIVE, HEAP, EQ, NE, LE, SHR, BOTH,
};

enum fault { FINISHED, DIVIDED_BY_ZERO, BAD_INDEX, STACK_OVERFLOW, BAD_OPCODE };

struct name {
    const char *text;
    int length;
};

struct function {
    struct name name;
    int entry, parameters, locals;
};

struct program {
    u8 code[MAX_CODE];
    struct function functions[MAX_NAMES];
    int code_length, function_count;
};

struct compiler {
    const char *at, *error;
    int token;
    u32 number;
    struct name name, locals[MAX_NAMES];
    int local_count;
    struct program *program;
};

static const char source[] =
    "fn gcd(a, b) { while b != 0 { let t = a % b; a = b; b = t; } return a; }\n"
    "fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }\n"
    "fn primes(n) {\n"
    "  let i = 2; let count = 0;\n"
    "  while i < n { heap[i] = 1; i = i + 1; }\n"
    "  i = 2;\n"
    "  while i < n {\n"
    "    if heap[i] {\n"
    "      count = count + 1;\n"
    "      let j = i * i;\n"
    "      while j < n { heap[j] = 0; j = j + i; }\n"
    "    }\n"
    "    i = i + 1;\n"
    "  }\n"
    "  return count;\n"
    "}\n"
    "fn collatz(n) {\n"
    "  let steps = 0;\n"
    "  while n > 1 { if !(n & 1) { n = n / 2; } else { n = 3 * n + 1; } steps = steps + 1; }\n"
    "  return steps;\n"
    "}\n"
    "# Sorts n random numbers by insertion.\n"
    "fn median(seed, n) {\n"
    "  let i = 0;\n"
    "  while i < n {\n"
    "    seed = seed * 69069 + 1;\n"
    "    let x = (seed >> 16) - 30000; let j = i;\n"
    "    while j > 0 && x <= heap[j - 1] { heap[j] = heap[j - 1]; j = j - 1; }\n"
    "    heap[j] = x; i = i + 1;\n"
    "  }\n"
    "  return heap[n / 2];\n"
    "}\n"
    "fn main(seed) {\n"
    "  if (primes(200) == 46 && fib(10) == 55) == 0 { return 1 / 0; }\n"
    "  return median(seed, 36) ^ collatz(seed % 5000 + 1) * -gcd(seed, 360360);\n"
    "}\n"
    "fn forever(n) { return forever(n + 1); }\n"
    "fn outside(n) { outside(heap[n + 512]); }\n";

static void complain(struct compiler *c, const char *message)
{
    if (!c->error)
        c->error = message;
    c->token = END;
    c->at = "";
}

static bool same_name(struct name a, struct name b)
{
    return a.length == b.length && memcmp(a.text, b.text, (size_t)a.length) == 0;
}

static void advance(struct compiler *c)
{
    static const struct name keywords[] = {{"fn", 2},    {"let", 3},    {"if", 2},  {"else", 4},
                                           {"while", 5}, {"return", 6}, {"heap", 4}};
    static const char pairs[][3] = {"==", "!=", "<=", ">>", "&&"};
    const char *at = c->at;
    for (; *at == ' ' || *at == '\n' || *at == '#'; at++)
        if (*at == '#')
            while (at[1] && *at != '\n')
                at++;

    if (!*at) {
        c->token = END;
    } else if (*at >= '0' && *at <= '9') {
        c->token = NUMBER;
        for (c->number = 0; *at >= '0' && *at <= '9'; at++)
            c->number = c->number * 10 + (u32)(*at - '0');
    } else if (*at >= 'a' && *at <= 'z') {
        c->token = NAME;
        c->name.text = at;
        while (*at >= 'a' && *at <= 'z')
            at++;
        c->name.length = (int)(at - c->name.text);
        for (int i = 0; i < COUNT(keywords); i++)
            if (same_name(c->name, keywords[i]))
                c->token = FN + i;
    } else {
        c->token = (u8)*at++;
        for (int i = 0; i < COUNT(pairs); i++) {
            if (c->token == pairs[i][0] && *at == pairs[i][1]) {
                c->token = EQ + i;
                at++;
            }
        }
    }
    c->at = at;
}

static bool accept(struct compiler *c, int token)
{
    if (c->token != token)
        return false;
    advance(c);
    return true;
}

static void expect(struct compiler *c, int token)
{
    if (!accept(c, token))
        complain(c, "unexpected token");
}

static void emit(struct compiler *c, int byte)
{
    if (c->program->code_length == MAX_CODE)
        complain(c, "program too long");
    else
        c->program->code[c->program->code_length++] = (u8)byte;
}

static int emit_jump(struct compiler *c, enum opcode opcode, int target)
{
    emit(c, opcode);
    emit(c, target);
    emit(c, target >> 8);
    return c->program->code_length - 2;
}

static void land_jump(struct compiler *c, int operand)
{
    c->program->code[operand] = (u8)c->program->code_length;
    c->program->code[operand + 1] = (u8)(c->program->code_length >> 8);
}

static int find_function(const struct program *program, struct name name)
{
    for (int i = 0; i < program->function_count; i++)
        if (same_name(program->functions[i].name, name))
            return i;
    return -1;
}

static int find_local(struct compiler *c, struct name name)
{
    for (int i = c->local_count - 1; i >= 0; i--)
        if (same_name(c->locals[i], name))
            return i;
    complain(c, "unknown variable");
    return 0;
}

static int declare_local(struct compiler *c)
{
    if (c->local_count == MAX_NAMES)
        complain(c, "too many variables");
    else
        c->locals[c->local_count++] = c->name;
    expect(c, NAME);
    return c->local_count - 1;
}

static void expression(struct compiler *c, int lowest);

static void call(struct compiler *c, struct name name)
{
    int callee = find_function(c->program, name), arguments = 0;
    for (; c->token != ')' && c->token != END; arguments++) {
        if (arguments)
            expect(c, ',');
        expression(c, 0);
    }
    expect(c, ')');
    if (callee < 0)
        complain(c, "unknown function");
    else if (c->program->functions[callee].parameters != arguments)
        complain(c, "wrong number of arguments");
    emit(c, CALL);
    emit(c, callee);
}

static void subscript(struct compiler *c)
{
    expect(c, '[');
    expression(c, 0);
    expect(c, ']');
}

static void operand(struct compiler *c)
{
    int token = c->token;
    struct name name = c->name;
    u32 number = c->number;
    advance(c);
    switch (token) {
    case NUMBER:
        emit(c, number < 256 ? PUSH_BYTE : PUSH_WORD);
        for (int i = 0; i < (number < 256 ? 1 : 4); i++)
            emit(c, number >> 8 * i & 255);
        break;
    case NAME:
        if (accept(c, '(')) {
            call(c, name);
        } else {
            emit(c, GET);
            emit(c, find_local(c, name));
        }
        break;
    case HEAP: subscript(c); emit(c, LOAD); break;
    case '(': expression(c, 0); expect(c, ')'); break;
    case '-': operand(c); emit(c, NEGATE); break;
    case '!': operand(c); emit(c, NOT); break;
    default: complain(c, "expected an operand");
    }
}

static void expression(struct compiler *c, int lowest)
{
    static const struct { i16 token; u8 precedence, opcode; } operators[] = {
        {'+', 5, ADD}, {'-', 5, SUBTRACT}, {'*', 6, MULTIPLY}, {'/', 6, DIVIDE},
        {'%', 6, REMAINDER}, {SHR, 4, SHIFT_RIGHT}, {'&', 3, AND}, {'^', 3, XOR},
        {'<', 2, LESS}, {LE, 2, LESS_EQUAL}, {'>', 2, GREATER}, {EQ, 2, EQUAL},
        {NE, 2, NOT_EQUAL}, {BOTH, 1, AND_THEN},
    };
    operand(c);
    for (;;) {
        int i = 0;
        while (i < COUNT(operators) && operators[i].token != c->token)
            i++;
        if (i == COUNT(operators) || operators[i].precedence <= lowest)
            return;
        int skip = c->token == BOTH ? emit_jump(c, AND_THEN, 0) : 0;
        advance(c);
        expression(c, operators[i].precedence);
        if (skip)
            land_jump(c, skip);
        else
            emit(c, operators[i].opcode);
    }
}

static void block(struct compiler *c);

static void statement(struct compiler *c)
{
    int top = c->program->code_length;
    if (accept(c, IF)) {
        expression(c, 0);
        int skip = emit_jump(c, JUMP_IF_ZERO, 0);
        block(c);
        if (accept(c, ELSE)) {
            int done = emit_jump(c, JUMP, 0);
            land_jump(c, skip);
            block(c);
            skip = done;
        }
        land_jump(c, skip);
        return;
    }
    if (accept(c, WHILE)) {
        expression(c, 0);
        int leave = emit_jump(c, JUMP_IF_ZERO, 0);
        block(c);
        emit_jump(c, JUMP, top);
        land_jump(c, leave);
        return;
    }

    if (accept(c, GIVE)) {
        expression(c, 0);
        emit(c, RETURN);
    } else if (accept(c, HEAP)) {
        subscript(c);
        expect(c, '=');
        expression(c, 0);
        emit(c, STORE);
    } else {
        int slot = accept(c, LET) ? declare_local(c) : -1;
        struct name name = c->name;
        if (slot < 0)
            expect(c, NAME);
        if (slot < 0 && accept(c, '(')) {
            call(c, name);
            emit(c, POP);
        } else {
            expect(c, '=');
            expression(c, 0);
            emit(c, SET);
            emit(c, slot < 0 ? find_local(c, name) : slot);
        }
    }
    expect(c, ';');
}

static void block(struct compiler *c)
{
    expect(c, '{');
    while (c->token != '}' && c->token != END)
        statement(c);
    expect(c, '}');
}

/* Returns the first error, or NULL. */
static const char *compile(const char *text, struct program *program)
{
    struct compiler c = {.at = text, .program = program};
    program->code_length = program->function_count = 0;
    advance(&c);
    while (c.token != END) {
        if (program->function_count == MAX_NAMES)
            return "too many functions";
        struct function *function = &program->functions[program->function_count++];
        expect(&c, FN);
        function->name = c.name;
        function->entry = program->code_length;
        expect(&c, NAME);
        expect(&c, '(');
        c.local_count = 0;
        do
            declare_local(&c);
        while (accept(&c, ','));
        expect(&c, ')');
        function->parameters = c.local_count;
        block(&c);
        function->locals = c.local_count;
        emit(&c, PUSH_BYTE);
        emit(&c, 0);
        emit(&c, RETURN);
    }
    return c.error;
}

static enum fault interpret(const struct program *program, const struct function *function, u32 *value)
{
    static u32 stack[MAX_STACK], heap[HEAP_WORDS];
    struct { const u8 *pc; u32 *base; } frames[MAX_FRAMES];
    const u8 *code = program->code, *pc = code + function->entry;
    u32 *base = stack, *sp = stack + function->locals;
    int depth = 0;

    base[0] = *value;
    for (;;) {
        switch (*pc++) {
        case PUSH_BYTE: *sp++ = *pc++; break;
        case PUSH_WORD:
            *sp++ = pc[0] | (u32)pc[1] << 8 | (u32)pc[2] << 16 | (u32)pc[3] << 24;
            pc += 4;
            break;
        case GET: *sp++ = base[*pc++]; break;
        case SET: base[*pc++] = *--sp; break;
        case LOAD:
            if (sp[-1] >= HEAP_WORDS)
                return BAD_INDEX;
            sp[-1] = heap[sp[-1]];
            break;
        case STORE:
            sp -= 2;
            if (sp[0] >= HEAP_WORDS)
                return BAD_INDEX;
            heap[sp[0]] = sp[1];
            break;
        case POP: sp--; break;
        case NEGATE: sp[-1] = -sp[-1]; break;
        case NOT: sp[-1] = !sp[-1]; break;
        case ADD: sp--; sp[-1] += *sp; break;
        case SUBTRACT: sp--; sp[-1] -= *sp; break;
        case MULTIPLY: sp--; sp[-1] *= *sp; break;
        case DIVIDE:
        case REMAINDER: {
            i32 divisor = (i32)*--sp, dividend = (i32)sp[-1];
            if (divisor == 0)
                return DIVIDED_BY_ZERO;
            if (divisor == -1)
                sp[-1] = pc[-1] == DIVIDE ? -sp[-1] : 0;
            else
                sp[-1] = (u32)(pc[-1] == DIVIDE ? dividend / divisor : dividend % divisor);
            break;
        }
        case AND: sp--; sp[-1] &= *sp; break;
        case XOR: sp--; sp[-1] ^= *sp; break;
        case SHIFT_RIGHT: sp--; sp[-1] >>= *sp & 31; break;
        case EQUAL: sp--; sp[-1] = sp[-1] == *sp; break;
        case NOT_EQUAL: sp--; sp[-1] = sp[-1] != *sp; break;
        case LESS: sp--; sp[-1] = (i32)sp[-1] < (i32)*sp; break;
        case LESS_EQUAL: sp--; sp[-1] = (i32)sp[-1] <= (i32)*sp; break;
        case GREATER: sp--; sp[-1] = (i32)sp[-1] > (i32)*sp; break;
        case JUMP: pc = code + (pc[0] | pc[1] << 8); break;
        case JUMP_IF_ZERO: pc = *--sp ? pc + 2 : code + (pc[0] | pc[1] << 8); break;
        case AND_THEN:
            if (sp[-1]) {
                sp--;
                pc += 2;
            } else {
                pc = code + (pc[0] | pc[1] << 8);
            }
            break;
        case CALL:
            function = &program->functions[*pc++];
            if (depth == MAX_FRAMES || sp > stack + MAX_STACK - FRAME_WORDS)
                return STACK_OVERFLOW;
            frames[depth].pc = pc;
            frames[depth++].base = base;
            base = sp - function->parameters;
            sp = base + function->locals;
            pc = code + function->entry;
            break;
        case RETURN:
            if (depth == 0) {
                *value = sp[-1];
                return FINISHED;
            }
            *base = sp[-1];
            sp = base + 1;
            pc = frames[--depth].pc;
            base = frames[depth].base;
            break;
        default: return BAD_OPCODE;
        }
    }
}

static enum fault invoke(const struct program *program, const char *name, u32 *value)
{
    int index = find_function(program, (struct name){name, (int)strlen(name)});
    require(index >= 0, "no such function");
    return interpret(program, &program->functions[index], value);
}

static u32 run(u32 size)
{
    static const char *const broken[] = {"fn f(a) { return b; }", "fn f(a) { f(1, 2); }",
                                         "fn f(a) { while a < { } }"};
    static struct program program;
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        require(compile(broken[round % COUNT(broken)], &program), "compiled a broken program");
        const char *error = compile(source, &program);
        if (error)
            fail(error);

        u32 value = random_u32() >> 1;
        require(invoke(&program, "main", &value) == FINISHED, "the script faulted");
        sum = mix(sum, value);

        value = round % 100;
        if (round & 1)
            require(invoke(&program, "forever", &value) == STACK_OVERFLOW, "missed an overflow");
        else
            require(invoke(&program, "outside", &value) == BAD_INDEX, "missed a bad index");
    }
    return sum;
}

WORKLOAD(vm, Branchy, 6, 16000, "compiler and bytecode interpreter for a small language");
