/* Revenue by region and month: orders are joined to their customers through a
 * chained hash table, and then summed in a table with open addressing. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { CUSTOMERS = 300000, ORDERS = 700000, BUCKET_BITS = 18, GROUP_BITS = 16 };
enum { REGIONS = 1500, MONTHS = 24, NONE = 0 };

struct customer {
    u64 key;
    u32 region, discount;
    /* In its bucket, counted from 1. */
    u32 next;
    char name[12];
};

struct order {
    u64 customer;
    u32 cents;
    u16 month, items;
};

struct group {
    u32 key, orders;
    u64 cents;
};

static struct customer customers[CUSTOMERS];
static struct order orders[ORDERS];
static u32 buckets[1 << BUCKET_BITS];
static struct group groups[1 << GROUP_BITS];

static u32 hash(u64 key, int bits) { return (u32)(key * 0x9e3779b97f4a7c15u >> (64 - bits)); }

static u64 key_of(u32 number) { return (u64)number * 2654435761u ^ (u64)number << 40; }

static void generate(void)
{
    for (u32 i = 0; i < CUSTOMERS; i++) {
        u32 bits = random_u32();
        customers[i] = (struct customer){key_of(i), bits % REGIONS, bits >> 28, NONE, "customer"};
    }
    /* One order in eleven is of a customer who has left. */
    for (u32 i = 0; i < ORDERS; i++) {
        u32 bits = random_u32(), number = random_below(CUSTOMERS + CUSTOMERS / 10);
        orders[i] = (struct order){key_of(number), bits >> 16, (u16)(bits % MONTHS), (u16)(1 + (bits >> 8 & 7))};
    }
}

static void index_customers(u32 least_discount)
{
    memset(buckets, 0, sizeof buckets);
    for (u32 i = 0; i < CUSTOMERS; i++) {
        if (customers[i].discount < least_discount)
            continue;
        u32 *bucket = &buckets[hash(customers[i].key, BUCKET_BITS)];
        customers[i].next = *bucket;
        *bucket = i + 1;
    }
}

static const struct customer *find(u64 key)
{
    for (u32 at = buckets[hash(key, BUCKET_BITS)]; at != NONE; at = customers[at - 1].next)
        if (customers[at - 1].key == key)
            return &customers[at - 1];
    return NULL;
}

static struct group *group_of(u32 key)
{
    u32 at = hash(key, GROUP_BITS);
    while (groups[at].orders && groups[at].key != key)
        at = (at + 1) % COUNT(groups);
    groups[at].key = key;
    return &groups[at];
}

static u32 query(u32 least_discount, u32 least_items)
{
    u32 matched = 0, sum = 0;
    index_customers(least_discount);
    memset(groups, 0, sizeof groups);
    for (const struct order *order = orders; order < orders + ORDERS; order++) {
        const struct customer *customer = order->items >= least_items ? find(order->customer) : NULL;
        if (!customer)
            continue;
        struct group *group = group_of(customer->region * MONTHS + order->month);
        group->orders++;
        group->cents += order->cents * (100 - customer->discount) / 100;
        matched++;
    }
    for (int i = 0; i < COUNT(groups); i++) {
        matched -= groups[i].orders;
        sum = mix(sum, (u32)groups[i].cents ^ groups[i].key);
    }
    require(matched == 0, "the groups have lost orders");
    return sum;
}

static u32 run(u32 size)
{
    u32 sum = 0;
    generate();
    for (u32 round = 0; round < size; round++)
        sum = mix(sum, query(round % 3, 1 + round % 2));
    return sum;
}

WORKLOAD(join, Memory, 2, 20, "hash join and aggregation over 22 MB");
