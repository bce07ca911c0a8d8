/* Greps a server log. Patterns compile to a program that two matchers run: a
 * backtracker, which also captures groups, and a simulation of all paths at once. */
#include "support/workload.h"

enum { MAX_PROGRAM = 128, MAX_SETS = 16, MAX_GROUPS = 6, MAX_CHOICES = 512, MAX_LINE = 128 };

enum opcode { CHAR, ANY, SET, LINE_START, LINE_END, SPLIT, JUMP, SAVE, MATCH };

/* Targets are relative, so that code can be moved to put a split before it. */
struct instruction {
    u8 opcode, operand;
    i16 first, second;
};

struct regex {
    struct instruction code[MAX_PROGRAM];
    u32 sets[MAX_SETS][8];
    int length, set_count, groups;
    const char *at, *error;
};

struct threads {
    int count;
    u8 pcs[MAX_PROGRAM];
};

static void refuse(struct regex *re, const char *error)
{
    if (!re->error)
        re->error = error;
    re->at = "";
}

static void insert(struct regex *re, int at, struct instruction instruction)
{
    if (re->length == MAX_PROGRAM) {
        refuse(re, "pattern too long");
        return;
    }
    for (int i = re->length++; i > at; i--)
        re->code[i] = re->code[i - 1];
    re->code[at] = instruction;
}

static void append(struct regex *re, enum opcode opcode, int operand)
{
    insert(re, re->length, (struct instruction){(u8)opcode, (u8)operand, 0, 0});
}

static struct instruction split(int preferred, int other, bool lazy)
{
    return (struct instruction){SPLIT, 0, (i16)(lazy ? other : preferred), (i16)(lazy ? preferred : other)};
}

static void add_range(u32 *set, int low, int high)
{
    for (int c = low; c <= high; c++)
        set[c / 32] |= 1u << c % 32;
}

static bool add_class(u32 *set, int letter)
{
    switch (letter) {
    case 'w':
        add_range(set, 'a', 'z');
        add_range(set, 'A', 'Z');
        add_range(set, '_', '_');
        /* fall through */
    case 'd': add_range(set, '0', '9'); return true;
    case 's':
        add_range(set, '\t', '\r');
        add_range(set, ' ', ' ');
        return true;
    default: return false;
    }
}

static void append_set(struct regex *re, const u32 *set)
{
    if (re->set_count == MAX_SETS) {
        refuse(re, "too many classes");
        return;
    }
    memcpy(re->sets[re->set_count], set, sizeof re->sets[0]);
    append(re, SET, re->set_count++);
}

static void parse_set(struct regex *re)
{
    u32 set[8] = {0};
    bool negated = *re->at == '^';
    for (re->at += negated; *re->at != ']';) {
        int low = (u8)*re->at++;
        if (!low) {
            refuse(re, "missing ]");
            return;
        }
        if (low == '\\' && add_class(set, *re->at)) {
            re->at++;
        } else if (re->at[0] == '-' && re->at[1] && re->at[1] != ']') {
            add_range(set, low, (u8)re->at[1]);
            re->at += 2;
        } else {
            add_range(set, low, low);
        }
    }
    re->at++;
    for (int i = 0; negated && i < 8; i++)
        set[i] = ~set[i];
    append_set(re, set);
}

static void parse_choice(struct regex *re);

static void parse_atom(struct regex *re)
{
    int c = (u8)*re->at++;
    switch (c) {
    case '.': append(re, ANY, 0); break;
    case '^': append(re, LINE_START, 0); break;
    case '$': append(re, LINE_END, 0); break;
    case '[': parse_set(re); break;
    case '*':
    case '+':
    case '?': refuse(re, "nothing to repeat"); break;
    case '(': {
        int group = re->groups++;
        if (group >= MAX_GROUPS)
            refuse(re, "too many groups");
        append(re, SAVE, 2 * group);
        parse_choice(re);
        append(re, SAVE, 2 * group + 1);
        if (*re->at++ != ')')
            refuse(re, "missing )");
        break;
    }
    case '\\': {
        u32 set[8] = {0};
        c = (u8)*re->at++;
        if (!c)
            refuse(re, "trailing backslash");
        else if (add_class(set, c))
            append_set(re, set);
        else
            append(re, CHAR, c);
        break;
    }
    default: append(re, CHAR, c);
    }
}

static void parse_repeat(struct regex *re)
{
    int start = re->length;
    parse_atom(re);
    int body = re->length - start, kind = *re->at;
    if (kind != '*' && kind != '+' && kind != '?')
        return;
    bool lazy = *++re->at == '?';
    re->at += lazy;
    if (kind != '?')
        insert(re, re->length, split(-body, 1, lazy));
    if (kind != '+')
        insert(re, start, split(1, re->length - start + 1, lazy));
}

static void parse_choice(struct regex *re)
{
    int start = re->length;
    while (*re->at && *re->at != '|' && *re->at != ')')
        parse_repeat(re);
    if (*re->at != '|')
        return;
    re->at++;
    insert(re, start, split(1, re->length - start + 2, false));
    append(re, JUMP, 0);
    int jump = re->length - 1;
    parse_choice(re);
    re->code[jump].first = (i16)(re->length - jump);
}

static bool compile(struct regex *re, const char *pattern)
{
    re->length = re->set_count = re->groups = 0;
    re->at = pattern;
    re->error = NULL;
    parse_choice(re);
    if (*re->at)
        refuse(re, "unmatched )");
    append(re, MATCH, 0);
    return !re->error;
}

static bool consumes(const struct regex *re, const struct instruction *in, u8 c)
{
    if (in->opcode == CHAR)
        return c == in->operand;
    return in->opcode == ANY || (re->sets[in->operand][c / 32] >> c % 32 & 1);
}

/* Returns where the match from `at` ends, or -1. */
static int backtrack(const struct regex *re, const u8 *line, int length, int at, int *captures)
{
    /* A negative pc undoes a capture. */
    static struct choice { int pc, at; } choices[MAX_CHOICES];
    int pending = 0;
    for (int pc = 0;;) {
        const struct instruction *in = &re->code[pc];
        bool alive = true;
        switch (in->opcode) {
        case MATCH: return at;
        case JUMP: pc += in->first; continue;
        case SPLIT:
            require(pending < MAX_CHOICES, "too much backtracking");
            choices[pending++] = (struct choice){pc + in->second, at};
            pc += in->first;
            continue;
        case SAVE:
            require(pending < MAX_CHOICES, "too much backtracking");
            choices[pending++] = (struct choice){-1 - in->operand, captures[in->operand]};
            captures[in->operand] = at;
            break;
        case LINE_START: alive = at == 0; break;
        case LINE_END: alive = at == length; break;
        default: alive = at < length && consumes(re, in, line[at++]);
        }
        for (pc++; !alive; alive = pc >= 0) {
            if (!pending)
                return -1;
            pc = choices[--pending].pc;
            at = choices[pending].at;
            if (pc < 0)
                captures[-1 - pc] = at;
        }
    }
}

static int search(const struct regex *re, const u8 *line, int length, int *captures)
{
    const struct instruction *first = re->code;
    for (int i = 0; i < 2 * re->groups; i++)
        captures[i] = -1;
    for (int at = 0; at <= length; at++) {
        if (first->opcode == CHAR && (at == length || line[at] != first->operand))
            continue;
        int end = backtrack(re, line, length, at, captures);
        if (end >= 0 || first->opcode == LINE_START)
            return end;
    }
    return -1;
}

/* Follows the empty moves from pc. True if one of them reaches the match. */
static bool add_thread(const struct regex *re, struct threads *threads, i16 *seen, int pc, int at, int length)
{
    while (seen[pc] != at) {
        const struct instruction *in = &re->code[pc];
        seen[pc] = (i16)at;
        switch (in->opcode) {
        case MATCH: return true;
        case JUMP: pc += in->first; break;
        case SAVE: pc++; break;
        case LINE_START: pc += at == 0; break;
        case LINE_END: pc += at == length; break;
        case SPLIT:
            if (add_thread(re, threads, seen, pc + in->first, at, length))
                return true;
            pc += in->second;
            break;
        default: threads->pcs[threads->count++] = (u8)pc;
        }
    }
    return false;
}

static bool simulate(const struct regex *re, const u8 *line, int length)
{
    struct threads lists[2];
    i16 seen[MAX_PROGRAM];
    memset(seen, -1, (size_t)re->length * sizeof *seen);
    lists[0].count = 0;
    for (int at = 0;; at++) {
        struct threads *now = &lists[at & 1], *next = &lists[~at & 1];
        if (add_thread(re, now, seen, 0, at, length))
            return true;
        if (at == length)
            return false;
        next->count = 0;
        for (int i = 0; i < now->count; i++)
            if (consumes(re, &re->code[now->pcs[i]], line[at]) &&
                add_thread(re, next, seen, now->pcs[i] + 1, at + 1, length))
                return true;
    }
}

static int make_line(char *line)
{
    static const char *const verbs[4] = {" GET /", " GET /", " POST /", " DELETE /"};
    static const char *const paths[8] = {
        "index.html", "img/logo.png", "api/v2/users?id=417", "docs/setup.html#ports",
        "img/team_2.jpeg", "login?mail=ann@example.org", "api/v1/orders", "../../notes.txt",
    };
    static const char *const statuses[4] = {" 200 ", " 200 ", " 404 ", " 503 "};
    u32 bits = random_u32();
    char *out = put_decimal(put_text(line, bits & 1 ? "192.0.2." : "203.0.113."), bits >> 24);
    out = put_text(put_text(out, verbs[bits >> 1 & 3]), paths[bits >> 3 & 7]);
    out = put_decimal(put_text(out, statuses[bits >> 6 & 3]), bits >> 8 & 2047);
    return (int)(put_text(out, bits >> 19 & 7 ? "ms" : "ms (retry, timeout)") - line);
}

static u32 run(u32 size)
{
    static const char *const patterns[] = {
        "^(\\d+)\\.(\\d+)\\.\\d+\\.\\d+ (POST|PUT|DELETE) ",
        "/([^ /]+)\\.(png|jpe?g|gif)\\s",
        "[\\w.]+@\\w+\\.(com|org)",
        " [45]0\\d (\\d\\d\\d\\d+)ms$",
        "api/v[0-9]+/(.*?)(\\?| )",
        "timeout|refused|(\\.\\./)+",
    };
    static const char *const broken[] = {"(a|b", "[a-z", "a|*b", "ab)c", "x\\"};
    static struct regex re;
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        require(!compile(&re, broken[round % COUNT(broken)]), "compiled a broken pattern");
        if (!compile(&re, patterns[round % COUNT(patterns)]))
            fail(re.error);
        for (int i = 0; i < 24; i++) {
            char text[MAX_LINE];
            int captures[2 * MAX_GROUPS];
            int length = make_line(text), end = search(&re, (const u8 *)text, length, captures);
            require(simulate(&re, (const u8 *)text, length) == (end >= 0), "the matchers disagree");
            sum = mix(sum, (u32)end);
            for (int k = 0; end >= 0 && k < 2 * re.groups; k++)
                sum = mix(sum, (u32)captures[k]);
        }
    }
    return sum;
}

WORKLOAD(regex, Branchy, 6, 12000, "regular expressions by backtracking and by NFA simulation");
