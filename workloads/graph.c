/* Route planning on a road map with one-way streets: Dijkstra, A*, breadth-first
 * search, strongly connected components and a minimum spanning forest. */
#include "support/workload.h"

enum { SIDE = 28, NODES = SIDE * SIDE, MAX_EDGES = 6 * NODES, BLOCK = 10, NONE = -1 };

#define UNREACHED UINT32_MAX

struct edge {
    u16 from, to;
    u32 cost;
};

/* The edges that leave node n are edges[first[n]] up to edges[first[n + 1]]. */
struct graph {
    struct { i16 x, y; } places[NODES];
    int first[NODES + 1];
    struct edge edges[MAX_EDGES];
};

struct heap {
    int count;
    struct item { u32 key; int node; } items[NODES];
    int position[NODES]; /* NONE if the node is not queued */
};

struct routes {
    u32 cost[NODES];
    int via[NODES], settled;
};

struct components {
    int order[NODES], low[NODES], component[NODES], stack[NODES];
    int visited, height, count;
};

static u32 distance(const struct graph *g, int a, int b)
{
    int dx = g->places[a].x - g->places[b].x, dy = g->places[a].y - g->places[b].y;
    return (u32)((dx < 0 ? -dx : dx) + (dy < 0 ? -dy : dy));
}

static int add_road(const struct graph *g, struct edge *list, int count, int a, int b, u32 slowness)
{
    u32 bits = random_u32(), cost = distance(g, a, b) + (bits >> 28) * slowness;
    if (bits & 7)
        list[count++] = (struct edge){(u16)a, (u16)b, cost};
    if (bits >> 3 & 7)
        list[count++] = (struct edge){(u16)b, (u16)a, cost};
    return count;
}

static void build_map(struct graph *g)
{
    static struct edge list[MAX_EDGES];
    static int node_at[NODES];
    int count = 0;

    /* Node numbers are shuffled, as real maps do not number their junctions by place. */
    for (int i = 0; i < NODES; i++) {
        int other = (int)random_below((u32)i + 1);
        node_at[i] = node_at[other];
        node_at[other] = i;
    }
    for (int i = 0; i < NODES; i++) {
        int x = i % SIDE, y = i / SIDE, node = node_at[i];
        g->places[node].x = (i16)(x * BLOCK);
        g->places[node].y = (i16)(y * BLOCK);
        if (x > 0)
            count = add_road(g, list, count, node, node_at[i - 1], y % 7 ? 2 : 0);
        if (y > 0)
            count = add_road(g, list, count, node, node_at[i - SIDE], x % 7 ? 2 : 0);
        if (x > 2 && y > 2 && random_below(16) == 0)
            count = add_road(g, list, count, node, node_at[i - 3 * SIDE - 3], 0);
    }

    memset(g->first, 0, sizeof g->first);
    for (int i = 0; i < count; i++)
        g->first[list[i].from]++;
    for (int node = 0; node < NODES; node++)
        g->first[node + 1] += g->first[node];
    for (int i = 0; i < count; i++)
        g->edges[--g->first[list[i].from]] = list[i];
}

static void heap_put(struct heap *h, int at, struct item item)
{
    h->items[at] = item;
    h->position[item.node] = at;
}

/* Adds a node, or lowers its key. */
static void heap_offer(struct heap *h, int node, u32 key)
{
    int at = h->position[node] == NONE ? h->count++ : h->position[node];
    for (; at > 0 && h->items[(at - 1) / 2].key > key; at = (at - 1) / 2)
        heap_put(h, at, h->items[(at - 1) / 2]);
    heap_put(h, at, (struct item){key, node});
}

static int heap_take(struct heap *h)
{
    int top = h->items[0].node, at = 0;
    struct item last = h->items[--h->count];
    for (int child; (child = 2 * at + 1) < h->count; at = child) {
        if (child + 1 < h->count && h->items[child + 1].key < h->items[child].key)
            child++;
        if (last.key <= h->items[child].key)
            break;
        heap_put(h, at, h->items[child]);
    }
    heap_put(h, at, last);
    h->position[top] = NONE;
    return top;
}

/* A* towards the goal, or Dijkstra's algorithm to everywhere if it is NONE. */
static void find_routes(const struct graph *g, int start, int goal, struct routes *r)
{
    static struct heap heap;
    heap.count = r->settled = 0;
    for (int node = 0; node < NODES; node++) {
        r->cost[node] = UNREACHED;
        r->via[node] = heap.position[node] = NONE;
    }
    r->cost[start] = 0;
    heap_offer(&heap, start, 0);
    while (heap.count) {
        int node = heap_take(&heap);
        r->settled++;
        if (node == goal)
            return;
        for (int e = g->first[node]; e < g->first[node + 1]; e++) {
            int to = g->edges[e].to;
            u32 cost = r->cost[node] + g->edges[e].cost;
            if (cost < r->cost[to]) {
                r->cost[to] = cost;
                r->via[to] = e;
                heap_offer(&heap, to, goal == NONE ? cost : cost + distance(g, to, goal));
            }
        }
    }
}

static u32 route_cost(const struct graph *g, const struct routes *r, int goal, int *hops)
{
    u32 cost = 0;
    *hops = 0;
    for (int e = r->via[goal]; e != NONE; e = r->via[g->edges[e].from], ++*hops)
        cost += g->edges[e].cost;
    return cost;
}

static int count_hops(const struct graph *g, int start, i16 *hops)
{
    static u16 queue[NODES];
    int tail = 0;
    memset(hops, NONE, NODES * sizeof *hops);
    hops[start] = 0;
    queue[tail++] = (u16)start;
    for (int head = 0; head < tail; head++) {
        int node = queue[head];
        for (int e = g->first[node]; e < g->first[node + 1]; e++) {
            int to = g->edges[e].to;
            if (hops[to] == NONE) {
                hops[to] = hops[node] + 1;
                queue[tail++] = (u16)to;
            }
        }
    }
    return tail;
}

/* Tarjan's algorithm. */
static void visit(const struct graph *g, struct components *c, int node)
{
    c->order[node] = c->low[node] = ++c->visited;
    c->component[node] = NONE;
    c->stack[c->height++] = node;
    for (int e = g->first[node]; e < g->first[node + 1]; e++) {
        int to = g->edges[e].to;
        if (!c->order[to])
            visit(g, c, to);
        if (c->component[to] == NONE && c->low[to] < c->low[node])
            c->low[node] = c->low[to];
    }
    if (c->low[node] == c->order[node]) {
        do
            c->component[c->stack[--c->height]] = c->count;
        while (c->stack[c->height] != node);
        c->count++;
    }
}

static void find_components(const struct graph *g, struct components *c)
{
    memset(c->order, 0, sizeof c->order);
    c->visited = c->height = c->count = 0;
    for (int node = 0; node < NODES; node++)
        if (!c->order[node])
            visit(g, c, node);
}

static int find_set(int *parent, int node)
{
    while (parent[node] >= 0) {
        if (parent[parent[node]] >= 0)
            parent[node] = parent[parent[node]];
        node = parent[node];
    }
    return node;
}

/* Kruskal's algorithm. Costs are small, so a list for each cost replaces the sort. */
static u32 spanning_cost(const struct graph *g)
{
    static int parent[NODES], next[MAX_EDGES]; /* a root's parent is minus its size */
    int heads[8 * BLOCK];
    u32 total = 0;
    memset(parent, NONE, sizeof parent);
    memset(heads, NONE, sizeof heads);
    for (int e = 0; e < g->first[NODES]; e++) {
        require(g->edges[e].cost < COUNT(heads), "a road is too long");
        next[e] = heads[g->edges[e].cost];
        heads[g->edges[e].cost] = e;
    }
    for (int cost = 0; cost < COUNT(heads); cost++) {
        for (int e = heads[cost]; e != NONE; e = next[e]) {
            int a = find_set(parent, g->edges[e].from), b = find_set(parent, g->edges[e].to);
            if (a == b)
                continue;
            int large = parent[a] < parent[b] ? a : b, small = a + b - large;
            parent[large] += parent[small];
            parent[small] = large;
            total += (u32)cost;
        }
    }
    return total;
}

static u32 run(u32 size)
{
    static struct graph g;
    static struct routes everywhere, direct;
    static struct components components;
    static i16 hops[NODES];
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        if (round % 4 == 0) {
            build_map(&g);
            find_components(&g, &components);
            sum = mix(mix(sum, (u32)components.count), spanning_cost(&g));
        }
        int start = (int)random_below(NODES);
        find_routes(&g, start, NONE, &everywhere);
        require(count_hops(&g, start, hops) == everywhere.settled, "the searches reach different nodes");

        for (int trip = 0; trip < 2; trip++) {
            int goal = (int)random_below(NODES), length;
            find_routes(&g, start, goal, &direct);
            require(direct.cost[goal] == everywhere.cost[goal], "A* and Dijkstra disagree");
            if (direct.cost[goal] == UNREACHED) {
                require(components.component[start] != components.component[goal], "wrong components");
                continue;
            }
            require(route_cost(&g, &direct, goal, &length) == direct.cost[goal] && length >= hops[goal],
                    "a route does not add up");
            sum = mix(mix(sum, direct.cost[goal]), (u32)direct.settled);
        }
    }
    return sum;
}

WORKLOAD(graph, Memory, 4, 4500, "Dijkstra, A*, breadth-first search, components and spanning trees");
