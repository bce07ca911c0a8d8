/* A rule engine whose 1,024 rules have been compiled to functions, as a
 * generator of firewalls or tariffs would write them. Events reach the rules in
 * no regular order, so all of the code stays warm and little of it is hot. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { FIELDS = 16, COUNTERS = 256, RULES = 1024, EVENTS = 1000, HOPS = 12 };

struct event {
    u32 fields[FIELDS];
    u32 score, flags;
};

static u32 counters[COUNTERS];

/* Constants that differ from rule to rule, and so choose each rule's fields and shape. */
#define PICK(rule, which) ((u32)((rule) * 2654435761u + (which) * 40503u) * 2246822519u >> 8)
#define FIELD(rule, which) e->fields[PICK(rule, which) % FIELDS]

static inline __attribute__((always_inline)) bool holds(const struct event *e, u32 rule, u32 which)
{
    u32 a = FIELD(rule, which), b = FIELD(rule, which + 50), constant = PICK(rule, which + 100);
    switch (constant % 4) {
    case 0:
        return (a & 0xffff) < 0xc000 + constant % 0x3000;
    case 1:
        return (a >> constant % 13 & 15) != (b & 15);
    case 2:
        return (a ^ b) % (5 + constant % 9) != 0;
    default:
        return (a + constant) >> 29 != 0 || (e->flags & constant) == 0;
    }
}

static inline __attribute__((always_inline)) void act(struct event *e, u32 rule, u32 which)
{
    u32 constant = PICK(rule, which + 150);
    switch (constant % 4) {
    case 0:
        e->score += (FIELD(rule, which + 200) >> 20) * (constant % 97);
        break;
    case 1:
        FIELD(rule, which + 200) += FIELD(rule, which + 250) >> 3 ^ constant;
        break;
    case 2:
        counters[(constant + (FIELD(rule, which + 200) >> 29)) % COUNTERS] += e->score & 0xff;
        break;
    default:
        e->flags = (e->flags << 1 | FIELD(rule, which + 200) >> 31) ^ constant;
    }
}

#define CLAUSE(rule, which) \
    if (holds(e, rule, which)) \
        act(e, rule, which), act(e, rule, which + 10); \
    else \
        act(e, rule, which + 20);

/* A rule's number is written in base 4, after a 1 that keeps it from being octal. */
#define DEFINE(n) \
    static u32 rule_##n(struct event *e) \
    { \
        CLAUSE(n##u, 0) CLAUSE(n##u, 1) CLAUSE(n##u, 2) \
        return e->score + FIELD(n##u, 300); \
    }
#define NAME(n) rule_##n,

#define EACH_4(f, n) f(n##0) f(n##1) f(n##2) f(n##3)
#define EACH_16(f, n) EACH_4(f, n##0) EACH_4(f, n##1) EACH_4(f, n##2) EACH_4(f, n##3)
#define EACH_64(f, n) EACH_16(f, n##0) EACH_16(f, n##1) EACH_16(f, n##2) EACH_16(f, n##3)
#define EACH_256(f, n) EACH_64(f, n##0) EACH_64(f, n##1) EACH_64(f, n##2) EACH_64(f, n##3)
#define EACH_RULE(f) EACH_256(f, 10) EACH_256(f, 11) EACH_256(f, 12) EACH_256(f, 13)

EACH_RULE(DEFINE)

static u32 (*const rules[RULES])(struct event *) = {EACH_RULE(NAME)};

static u32 run(u32 size)
{
    u32 sum = 0;
    for (u32 count = 0; count < size * EVENTS; count++) {
        struct event event = {.score = 0};
        for (int i = 0; i < FIELDS; i++)
            event.fields[i] = random_u32();
        /* A rule mostly leads to its usual successor, and sometimes elsewhere. */
        u32 rule = random_below(RULES);
        for (int hop = 0; hop < HOPS; hop++) {
            u32 outcome = rules[rule](&event);
            rule = (rule * 421 + 17 + (outcome % 8 == 0 ? outcome >> 8 : 0)) % RULES;
        }
        sum = mix(sum, event.score ^ event.flags);
    }
    return mix_bytes(sum, counters, sizeof counters);
}

WORKLOAD(rules, Fetch, 20, 600, "1,024 generated rules that events reach in no regular order");
