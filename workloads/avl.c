/* An exchange's order book: each side is an AVL tree of price levels, each level
 * a queue of orders, and each trader keeps a list of their open orders. */
#include "support/workload.h"

enum { MAX_ORDERS = 4096, TRADERS = 64, MIDDLE = 10000, SPREAD = 1500, OPEN_LIMIT = 40 };

enum side { BUY, SELL };

struct link {
    struct link *previous, *next;
};

struct level {
    struct level *child[2], *parent;
    struct link queue;
    int price, height;
    u32 volume;
};

struct trader {
    struct link orders;
    int open;
    i64 cash, shares;
};

struct order {
    struct link in_level, in_trader;
    struct level *level;
    struct trader *trader;
    enum side side;
    u32 quantity;
};

struct book {
    struct level *roots[2], *spare_levels;
    struct link spare_orders;
    u32 resting, sum;
};

#define ORDER_OF(link, field) ((struct order *)((char *)(link) - offsetof(struct order, field)))

static void list_init(struct link *list)
{
    list->previous = list->next = list;
}

static void list_append(struct link *list, struct link *link)
{
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

static void list_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

static int height(const struct level *level)
{
    return level ? level->height : 0;
}

static void update_height(struct level *level)
{
    int left = height(level->child[0]), right = height(level->child[1]);
    level->height = 1 + (left > right ? left : right);
}

static void replace(struct level **root, struct level *old, struct level *new)
{
    struct level *parent = old->parent;
    if (parent)
        parent->child[parent->child[1] == old] = new;
    else
        *root = new;
    if (new)
        new->parent = parent;
}

static void adopt(struct level *parent, int side, struct level *child)
{
    parent->child[side] = child;
    if (child)
        child->parent = parent;
}

/* Lifts the child on the given side above its parent. */
static struct level *rotate(struct level **root, struct level *top, int side)
{
    struct level *lifted = top->child[side];
    replace(root, top, lifted);
    adopt(top, side, lifted->child[!side]);
    adopt(lifted, !side, top);
    update_height(top);
    update_height(lifted);
    return lifted;
}

static void rebalance(struct level **root, struct level *level)
{
    for (; level; level = level->parent) {
        int before = level->height, lean = height(level->child[1]) - height(level->child[0]);
        if (lean < -1 || lean > 1) {
            int side = lean > 0;
            struct level *tall = level->child[side];
            if (height(tall->child[!side]) > height(tall->child[side]))
                rotate(root, tall, !side);
            level = rotate(root, level, side);
        } else {
            update_height(level);
        }
        if (level->height == before)
            break;
    }
}

static struct level *extreme(struct level *level, int side)
{
    while (level && level->child[side])
        level = level->child[side];
    return level;
}

static struct level *neighbour(struct level *level, int side)
{
    if (level->child[side])
        return extreme(level->child[side], !side);
    while (level->parent && level->parent->child[side] == level)
        level = level->parent;
    return level->parent;
}

static struct level *find_or_add(struct book *book, enum side side, int price)
{
    struct level **slot = &book->roots[side], *parent = NULL;
    while (*slot) {
        parent = *slot;
        if (parent->price == price)
            return parent;
        slot = &parent->child[price > parent->price];
    }
    struct level *level = book->spare_levels;
    require(level, "out of levels");
    book->spare_levels = level->parent;
    *level = (struct level){.parent = parent, .price = price, .height = 1};
    list_init(&level->queue);
    *slot = level;
    rebalance(&book->roots[side], parent);
    return level;
}

static void remove_level(struct book *book, enum side side, struct level *level)
{
    struct level **root = &book->roots[side], *shrunk = level->parent;
    if (level->child[0] && level->child[1]) {
        struct level *heir = extreme(level->child[1], 0);
        shrunk = heir->parent == level ? heir : heir->parent;
        replace(root, heir, heir->child[1]);
        replace(root, level, heir);
        adopt(heir, 0, level->child[0]);
        adopt(heir, 1, level->child[1]);
        heir->height = level->height;
    } else {
        replace(root, level, level->child[!level->child[0]]);
    }
    rebalance(root, shrunk);
    level->parent = book->spare_levels;
    book->spare_levels = level;
}

static void reduce(struct book *book, struct order *order, u32 quantity)
{
    order->quantity -= quantity;
    order->level->volume -= quantity;
    book->resting -= quantity;
    if (order->quantity)
        return;
    list_remove(&order->in_level);
    list_remove(&order->in_trader);
    list_append(&book->spare_orders, &order->in_level);
    order->trader->open--;
    if (!order->level->volume)
        remove_level(book, order->side, order->level);
}

/* The highest bid, or the lowest offer. */
static struct level *best(const struct book *book, enum side side)
{
    return extreme(book->roots[side], side == BUY);
}

static void submit(struct book *book, struct trader *trader, enum side side, int price, u32 quantity)
{
    while (quantity) {
        struct level *level = best(book, side == BUY ? SELL : BUY);
        if (!level || (side == BUY ? level->price > price : level->price < price))
            break;
        struct order *maker = ORDER_OF(level->queue.next, in_level);
        u32 traded = quantity < maker->quantity ? quantity : maker->quantity;
        i64 bought = side == BUY ? traded : -(i64)traded;
        trader->shares += bought;
        trader->cash -= bought * level->price;
        maker->trader->shares -= bought;
        maker->trader->cash += bought * level->price;
        book->sum = mix(book->sum, (u32)level->price * traded);
        quantity -= traded;
        reduce(book, maker, traded);
    }
    if (!quantity)
        return;

    require(book->spare_orders.next != &book->spare_orders, "out of orders");
    struct order *order = ORDER_OF(book->spare_orders.next, in_level);
    list_remove(&order->in_level);
    order->level = find_or_add(book, side, price);
    order->trader = trader;
    order->side = side;
    order->quantity = quantity;
    order->level->volume += quantity;
    list_append(&order->level->queue, &order->in_level);
    list_append(&trader->orders, &order->in_trader);
    trader->open++;
    book->resting += quantity;
}

static void cancel_worst(struct book *book, struct trader *trader, int market)
{
    struct order *worst = NULL;
    int worst_gap = 0;
    for (struct link *link = trader->orders.next; link != &trader->orders; link = link->next) {
        struct order *order = ORDER_OF(link, in_trader);
        int gap = order->side == BUY ? market - order->level->price : order->level->price - market;
        if (!worst || gap > worst_gap) {
            worst = order;
            worst_gap = gap;
        }
    }
    if (worst)
        reduce(book, worst, worst->quantity);
}

/* What it would cost to take this many shares from one side. */
static u32 quote(const struct book *book, enum side side, u32 wanted)
{
    u32 cost = 0;
    for (struct level *level = best(book, side); level && wanted; level = neighbour(level, side != BUY)) {
        u32 taken = wanted < level->volume ? wanted : level->volume;
        cost += taken * (u32)level->price;
        wanted -= taken;
    }
    return cost;
}

static u32 audit(const struct level *level, const struct level *parent, int low, int high)
{
    if (!level)
        return 0;
    int left = height(level->child[0]), right = height(level->child[1]);
    require(level->parent == parent && level->price > low && level->price < high, "the tree is out of order");
    require(left - right <= 1 && right - left <= 1 && level->height == 1 + (left > right ? left : right),
            "the tree is out of balance");
    u32 volume = 0;
    for (const struct link *link = level->queue.next; link != &level->queue; link = link->next)
        volume += ORDER_OF(link, in_level)->quantity;
    require(volume && volume == level->volume, "wrong volume at a level");
    return volume + audit(level->child[0], level, low, level->price) +
           audit(level->child[1], level, level->price, high);
}

static u32 run(u32 size)
{
    static struct order orders[MAX_ORDERS];
    static struct level levels[MAX_ORDERS];
    static struct trader traders[TRADERS];
    static struct book book;
    int market = MIDDLE;

    /* An odd stride scatters neighbours in memory, as a long-lived heap does. */
    list_init(&book.spare_orders);
    for (int i = 0; i < MAX_ORDERS; i++) {
        int at = i * 1237 % MAX_ORDERS;
        list_append(&book.spare_orders, &orders[at].in_level);
        levels[at].parent = book.spare_levels;
        book.spare_levels = &levels[at];
    }
    for (int i = 0; i < TRADERS; i++)
        list_init(&traders[i].orders);

    for (u32 round = 0; round < size; round++) {
        for (int event = 0; event < 500; event++) {
            u32 bits = random_u32(), kind = bits & 15;
            struct trader *trader = &traders[(bits >> 4) % TRADERS];
            enum side side = bits >> 10 & 1 ? BUY : SELL;
            int margin = (int)random_below(SPREAD) - SPREAD / 8;
            if (kind == 0)
                book.sum = mix(book.sum, quote(&book, side, bits >> 22));
            else if (kind < 3 || trader->open == OPEN_LIMIT)
                cancel_worst(&book, trader, market);
            else
                submit(&book, trader, side, market + (side == BUY ? -margin : margin),
                       1 + (bits >> 26));
        }
        market += (MIDDLE - market) / 16 + (int)random_below(201) - 100;
        if (round % 8 == 7 || round == size - 1) {
            u32 bids = audit(book.roots[BUY], NULL, 0, 2 * MIDDLE);
            u32 offers = audit(book.roots[SELL], NULL, 0, 2 * MIDDLE);
            require(bids + offers == book.resting, "shares went missing");
        }
    }

    i64 cash = 0, shares = 0;
    for (int i = 0; i < TRADERS; i++) {
        cash += traders[i].cash;
        shares += traders[i].shares;
        book.sum = mix(book.sum, (u32)traders[i].cash);
    }
    require(cash == 0 && shares == 0, "the trades do not net to zero");
    return book.sum;
}

WORKLOAD(avl, Memory, 10, 5500, "order book of AVL trees and linked lists");
