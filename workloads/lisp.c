/* A tree-walking Lisp: reader, recursive evaluator with closures, primitives
 * behind function pointers, and a mark-and-sweep collector. */
#include "support/workload.h"

enum { HEAP_CELLS = 3000, MAX_SYMBOLS = 64, MAX_NAME = 12, MAX_ROOTS = 1024, MAX_DEPTH = 200 };

enum type { FREE, NUMBER, SYMBOL, PAIR, CLOSURE, PRIMITIVE };

/* The first symbols interned are the special forms, in this order. */
enum form { QUOTE, IF, LAMBDA, DEFINE, LET, FORMS };

typedef struct cell *value; /* NULL is the empty list, and false */

struct cell {
    u8 type;
    bool marked;
    union {
        i32 number;
        struct { value car, cdr; }; /* a closure is its code and its environment */
        struct { value global; bool bound; u8 index; };
        struct { value (*function)(const value *arguments); int arity; };
    };
};

static struct cell heap[HEAP_CELLS], symbols[MAX_SYMBOLS];
static char names[MAX_SYMBOLS][MAX_NAME];
static value free_list, roots[MAX_ROOTS];
static int symbol_count, root_count, depth;
static u32 collections;

static const char prelude[] =
    "(define map (lambda (f l) (if l (cons (f (car l)) (map f (cdr l))) '())))"
    "(define fold (lambda (f a l) (if l (fold f (f a (car l)) (cdr l)) a)))"
    "(define keep (lambda (p l)"
    "  (if l (if (p (car l)) (cons (car l) (keep p (cdr l))) (keep p (cdr l))) '())))"
    "(define append (lambda (a b) (if a (cons (car a) (append (cdr a) b)) b)))"
    "(define randoms (lambda (n) (if (= n 0) '() (cons (random 1000) (randoms (- n 1))))))"
    "(define sort (lambda (l) (if l (let p (car l)"
    "  (append (sort (keep (lambda (x) (< x p)) (cdr l)))"
    "          (cons p (sort (keep (lambda (x) (< p (+ x 1))) (cdr l)))))) '())))"
    "(define tak (lambda (x y z)"
    "  (if (< y x) (tak (tak (- x 1) y z) (tak (- y 1) z x) (tak (- z 1) x y)) z)))"
    "(define list3 (lambda (a b c) (cons a (cons b (cons c '())))))"
    "(define derive (lambda (e) (if (pair? e)"
    "  (let a (car (cdr e)) (let b (car (cdr (cdr e))) (if (= (car e) '+)"
    "    (list3 '+ (derive a) (derive b))"
    "    (list3 '+ (list3 '* (derive a) b) (list3 '* a (derive b))))))"
    "  (if (= e 'x) 1 0))))"
    "(define weigh (lambda (e) (if (pair? e) (fold + 0 (map weigh e)) 1)))";

static void mark(value v)
{
    for (; v && v->type != SYMBOL && !v->marked; v = v->cdr) {
        v->marked = true;
        if (v->type != PAIR && v->type != CLOSURE)
            return;
        mark(v->car);
    }
}

static void collect(void)
{
    collections++;
    for (int i = 0; i < symbol_count; i++)
        mark(symbols[i].global);
    for (int i = 0; i < root_count; i++)
        mark(roots[i]);
    for (value cell = heap; cell < heap + HEAP_CELLS; cell++) {
        if (!cell->marked) {
            cell->type = FREE;
            cell->cdr = free_list;
            free_list = cell;
        }
        cell->marked = false;
    }
    require(free_list, "out of memory");
}

/* Keeps a value alive until root_count is set back. */
static value *protect(value v)
{
    require(root_count < MAX_ROOTS, "too many roots");
    roots[root_count] = v;
    return &roots[root_count++];
}

static value allocate(enum type type, value car, value cdr)
{
    if (!free_list) {
        protect(car);
        protect(cdr);
        collect();
        root_count -= 2;
    }
    value cell = free_list;
    free_list = cell->cdr;
    cell->type = (u8)type;
    cell->car = car;
    cell->cdr = cdr;
    return cell;
}

static value cons(value car, value cdr)
{
    return allocate(PAIR, car, cdr);
}

static value make_number(i32 number)
{
    value cell = allocate(NUMBER, NULL, NULL);
    cell->number = number;
    return cell;
}

static bool is(value v, enum type type)
{
    return v && v->type == type;
}

static value car(value v)
{
    require(is(v, PAIR), "car of a non-pair");
    return v->car;
}

static value cdr(value v)
{
    require(is(v, PAIR), "cdr of a non-pair");
    return v->cdr;
}

static i32 number_of(value v)
{
    require(is(v, NUMBER), "expected a number");
    return v->number;
}

static value intern(const char *name)
{
    for (int i = 0; i < symbol_count; i++)
        if (names[i][0] == name[0] && strcmp(names[i], name) == 0)
            return &symbols[i];
    require(symbol_count < MAX_SYMBOLS, "too many symbols");
    put_text(names[symbol_count], name);
    symbols[symbol_count].type = SYMBOL;
    symbols[symbol_count].index = (u8)symbol_count;
    return &symbols[symbol_count++];
}

static char peek(const char **text)
{
    while (**text == ' ')
        ++*text;
    return **text;
}

static value read_value(const char **text);

static value read_list(const char **text)
{
    if (peek(text) == ')') {
        ++*text;
        return NULL;
    }
    value head = *protect(read_value(text));
    value list = cons(head, read_list(text));
    root_count--;
    return list;
}

static value read_value(const char **text)
{
    char first = peek(text), name[MAX_NAME];
    require(first && first != ')', "unbalanced parentheses");
    if (first == '(' || first == '\'') {
        ++*text;
        return first == '(' ? read_list(text) : cons(&symbols[QUOTE], cons(read_value(text), NULL));
    }
    if (first >= '0' && first <= '9') {
        i32 number = 0;
        for (; **text >= '0' && **text <= '9'; ++*text)
            number = number * 10 + (**text - '0');
        return make_number(number);
    }
    int length = 0;
    for (; **text && **text != ' ' && **text != '(' && **text != ')'; ++*text) {
        require(length < MAX_NAME - 1, "name too long");
        name[length++] = **text;
    }
    name[length] = 0;
    return intern(name);
}

static value look_up(value symbol, value environment)
{
    for (; environment; environment = environment->cdr)
        if (environment->car->car == symbol)
            return environment->car->cdr;
    require(symbol->bound, "unbound variable");
    return symbol->global;
}

static value evaluate(value expression, value environment);

/* Loops in place of a tail call. The expression and environment stay in two roots. */
static value reduce(value *expression, value *environment)
{
    for (int frame = root_count;; root_count = frame) {
        if (!is(*expression, PAIR))
            return evaluate(*expression, *environment);
        value head = (*expression)->car, rest = (*expression)->cdr;
        switch (is(head, SYMBOL) ? head->index : FORMS) {
        case QUOTE: return car(rest);
        case LAMBDA: return allocate(CLOSURE, rest, *environment);
        case DEFINE:
            require(is(car(rest), SYMBOL), "can only define a symbol");
            rest->car->global = evaluate(car(rest->cdr), *environment);
            rest->car->bound = true;
            return rest->car;
        case IF:
            *expression = car(evaluate(car(rest), *environment) ? rest->cdr : cdr(rest->cdr));
            continue;
        case LET: {
            value bound = evaluate(car(cdr(rest)), *environment);
            *environment = cons(cons(rest->car, bound), *environment);
            *expression = car(rest->cdr->cdr);
            continue;
        }
        }

        value callee = *protect(evaluate(head, *environment)), *arguments = roots + root_count;
        int count = 0;
        for (; rest; rest = rest->cdr, count++)
            protect(evaluate(car(rest), *environment));
        if (is(callee, PRIMITIVE)) {
            require(count == callee->arity, "wrong number of arguments");
            return callee->function(arguments);
        }
        require(is(callee, CLOSURE), "not a function");
        value parameters = car(callee->car);
        *environment = callee->cdr;
        for (int i = 0; i < count; i++, parameters = parameters->cdr)
            *environment = cons(cons(car(parameters), arguments[i]), *environment);
        require(!parameters, "too few arguments");
        *expression = car(callee->car->cdr);
    }
}

static value evaluate(value expression, value environment)
{
    if (!is(expression, PAIR))
        return is(expression, SYMBOL) ? look_up(expression, environment) : expression;
    require(++depth < MAX_DEPTH, "recursion too deep");
    int frame = root_count;
    value *saved = protect(expression);
    value result = reduce(saved, protect(environment));
    root_count = frame;
    depth--;
    return result;
}

static value truth(bool condition)
{
    return condition ? &symbols[QUOTE] : NULL;
}

static value do_add(const value *a) { return make_number(number_of(a[0]) + number_of(a[1])); }
static value do_subtract(const value *a) { return make_number(number_of(a[0]) - number_of(a[1])); }
static value do_multiply(const value *a) { return make_number(number_of(a[0]) * number_of(a[1])); }
static value do_less(const value *a) { return truth(number_of(a[0]) < number_of(a[1])); }
static value do_cons(const value *a) { return cons(a[0], a[1]); }
static value do_car(const value *a) { return car(a[0]); }
static value do_cdr(const value *a) { return cdr(a[0]); }
static value do_is_pair(const value *a) { return truth(is(a[0], PAIR)); }
static value do_random(const value *a) { return make_number((i32)random_below((u32)number_of(a[0]))); }

static value do_equal(const value *a)
{
    return truth(a[0] == a[1] || (is(a[0], NUMBER) && is(a[1], NUMBER) && a[0]->number == a[1]->number));
}

static value evaluate_text(const char *text)
{
    value result = NULL;
    while (peek(&text))
        result = evaluate(read_value(&text), NULL);
    return result;
}

static void boot(void)
{
    static const char *const forms[FORMS] = {"quote", "if", "lambda", "define", "let"};
    static const struct {
        const char *name;
        value (*function)(const value *);
        int arity;
    } primitives[] = {
        {"+", do_add, 2},   {"-", do_subtract, 2},    {"*", do_multiply, 2}, {"<", do_less, 2},
        {"=", do_equal, 2}, {"cons", do_cons, 2},     {"car", do_car, 1},    {"cdr", do_cdr, 1},
        {"pair?", do_is_pair, 1}, {"random", do_random, 1},
    };
    for (int i = 0; i < FORMS; i++)
        intern(forms[i]);
    for (int i = 0; i < COUNT(primitives); i++) {
        value symbol = intern(primitives[i].name);
        symbol->global = allocate(PRIMITIVE, NULL, NULL);
        symbol->global->function = primitives[i].function;
        symbol->global->arity = primitives[i].arity;
        symbol->bound = true;
    }
    evaluate_text(prelude);
}

static u32 run(u32 size)
{
    u32 sum = 0;
    boot();
    for (u32 round = 0; round < size; round++) {
        i32 last = 0, count = 0;
        value list = evaluate_text("(map (lambda (x) (* x x)) (sort (randoms 16)))");
        for (; list; list = cdr(list), count++) {
            require(number_of(car(list)) >= last, "the list is not sorted");
            last = number_of(car(list));
            sum = mix(sum, (u32)last);
        }
        require(count == 16, "the sort lost an element");
        sum = mix(sum, (u32)number_of(evaluate_text("(tak (+ 5 (random 2)) 3 1)")));
        sum = mix(sum, (u32)number_of(evaluate_text("(weigh (derive '(* (+ x 3) (* x (+ y x)))))")));
    }
    return mix(sum, collections);
}

WORKLOAD(lisp, Calls, 4, 9000, "tree-walking Lisp with closures and a garbage collector");
