/* A graph of links in which a few pages draw most of them: ranks by power
 * iteration, distances by breadth-first search, and components by union-find. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { PAGE_BITS = 19, PAGES = 1 << PAGE_BITS, MAX_LINKS = 4 * PAGES };

static const u32 UNSEEN = 0xffffffff;

static u32 starts[PAGES + 1], targets[MAX_LINKS];

/* The product of two draws favours low numbers, which the odd factor then scatters. */
static u32 popular_page(void)
{
    u32 bits = random_u32();
    return ((bits & 0xffff) * (bits >> 16) >> (32 - PAGE_BITS)) * 40503u % PAGES;
}

static void crawl(void)
{
    u32 links = 0;
    for (u32 page = 0; page < PAGES; page++) {
        u32 degree = random_below(32) ? random_below(6) : 24;
        for (; degree && links < MAX_LINKS; degree--)
            targets[links++] = popular_page();
        starts[page + 1] = links;
    }
}

static float spread_rank(float *ranks)
{
    static float received[PAGES];
    float total = 0, stranded = 0;
    for (u32 page = 0; page < PAGES; page++) {
        u32 first = starts[page], end = starts[page + 1];
        if (first == end) {
            stranded += ranks[page];
            continue;
        }
        float share = ranks[page] / (float)(end - first);
        for (u32 link = first; link < end; link++)
            received[targets[link]] += share;
    }
    for (u32 page = 0; page < PAGES; page++) {
        total += ranks[page] = 0.15f + 0.85f * (received[page] + stranded / PAGES);
        received[page] = 0;
    }
    return total / PAGES;
}

static u32 search(u32 first_seed)
{
    static u32 distances[PAGES], queue[PAGES];
    u32 length = 0, total = 0;
    memset(distances, 0xff, sizeof distances);
    for (u32 seed = first_seed; seed < PAGES; seed += PAGES / 16)
        distances[queue[length++] = seed] = 0;
    for (u32 next = 0; next < length; next++) {
        u32 page = queue[next];
        total += distances[page];
        for (u32 link = starts[page]; link < starts[page + 1]; link++)
            if (distances[targets[link]] == UNSEEN)
                distances[queue[length++] = targets[link]] = distances[page] + 1;
    }
    require(length > PAGES / 2, "most pages should be within reach");
    return mix(length, total);
}

static u32 root(u32 *parents, u32 page)
{
    while (parents[page] != page)
        page = parents[page] = parents[parents[page]];
    return page;
}

/* Of the graph that has only each page's first link. */
static u32 count_components(void)
{
    static u32 parents[PAGES];
    u32 components = PAGES;
    for (u32 page = 0; page < PAGES; page++)
        parents[page] = page;
    for (u32 page = 0; page < PAGES; page++) {
        if (starts[page] == starts[page + 1])
            continue;
        u32 a = root(parents, page), b = root(parents, targets[starts[page]]);
        components -= a != b;
        parents[a] = b;
    }
    return components;
}

static u32 run(u32 size)
{
    static float ranks[PAGES];
    u32 sum = 0;
    crawl();
    for (u32 page = 0; page < PAGES; page++)
        ranks[page] = 1;
    for (u32 round = 0; round < size; round++) {
        float mean = spread_rank(ranks);
        require(mean > 0.98f && mean < 1.02f, "rank has been lost");
        sum = mix_double(sum, ranks[popular_page()]);
        sum = mix(sum, search(random_below(PAGES / 16)));
        sum = mix(sum, count_components());
    }
    return sum;
}

WORKLOAD(web, Memory, 1, 8, "ranks, distances and components of a skewed graph in 19 MB");
