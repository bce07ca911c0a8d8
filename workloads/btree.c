/* A key-value store: a B+ tree of slotted pages with string keys, range scans
 * and transactions that roll back through an undo log. */
#include "support/workload.h"

enum { HEAP_BYTES = 400, MAX_CELLS = 40, MAX_PAGES = 2048, MAX_HEIGHT = 8, MAX_KEY = 24 };
enum { ACCOUNTS = 1500, MAX_UNDO = 8, NO_PAGE = 0 };

/* A cell is a key length, the key and a 32-bit value: a balance in a leaf, and
 * in an inner page the child that holds this key and those after it. */
struct page {
    bool leaf;
    u16 count, top, garbage;
    u16 link; /* the next leaf, or an inner page's leftmost child */
    u16 cells[MAX_CELLS];
    u8 heap[HEAP_BYTES];
};

struct key {
    u8 length, bytes[MAX_KEY];
};

struct cursor {
    int height, slot;
    u16 path[MAX_HEIGHT];
    struct page *leaf;
    bool found;
};

struct undo {
    struct key key;
    bool existed;
    u32 value;
};

struct database {
    struct page pages[MAX_PAGES];
    u16 root, page_count;
    struct undo log[MAX_UNDO];
    int log_length;
};

enum outcome { COMMITTED, NO_SUCH_ACCOUNT, ALREADY_OPEN, OVERDRAWN };

static const u8 *cell_at(const struct page *page, int slot)
{
    return page->heap + page->cells[slot];
}

static u32 value_at(const struct page *page, int slot)
{
    const u8 *cell = cell_at(page, slot);
    u32 value;
    memcpy(&value, cell + 1 + *cell, sizeof value);
    return value;
}

static int cell_size(int key_length)
{
    return 1 + key_length + (int)sizeof(u32);
}

static int compare(const u8 *cell, const struct key *key)
{
    int shared = *cell < key->length ? *cell : key->length;
    for (int i = 0; i < shared; i++)
        if (cell[1 + i] != key->bytes[i])
            return cell[1 + i] - key->bytes[i];
    return *cell - key->length;
}

static void key_at(const struct page *page, int slot, struct key *key)
{
    const u8 *cell = cell_at(page, slot);
    key->length = *cell;
    memcpy(key->bytes, cell + 1, *cell);
}

static int lower_bound(const struct page *page, const struct key *key, bool *found)
{
    int low = 0, high = page->count;
    while (low < high) {
        int middle = (low + high) / 2, order = compare(cell_at(page, middle), key);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found = false;
    return low;
}

static void clear_page(struct page *page, bool leaf, u16 link)
{
    page->leaf = leaf;
    page->link = link;
    page->count = page->top = page->garbage = 0;
}

static u16 new_page(struct database *db, bool leaf, u16 link)
{
    require(db->page_count + 1 < MAX_PAGES, "the database is full");
    clear_page(&db->pages[++db->page_count], leaf, link);
    return db->page_count;
}

static void copy_cells(struct page *to, const struct page *from, int first, int end)
{
    for (int slot = first; slot < end; slot++) {
        const u8 *cell = cell_at(from, slot);
        int size = cell_size(*cell);
        memcpy(to->heap + to->top, cell, (size_t)size);
        to->cells[to->count++] = to->top;
        to->top += size;
    }
}

static void keep_first(struct page *page, int count)
{
    struct page old = *page;
    clear_page(page, old.leaf, old.link);
    copy_cells(page, &old, 0, count);
}

static bool add_cell(struct page *page, const struct key *key, u32 value, int slot)
{
    int size = cell_size(key->length);
    if (page->count == MAX_CELLS || page->top - page->garbage + size > HEAP_BYTES)
        return false;
    if (page->top + size > HEAP_BYTES)
        keep_first(page, page->count);
    u8 *cell = page->heap + page->top;
    *cell = key->length;
    memcpy(cell + 1, key->bytes, key->length);
    memcpy(cell + 1 + key->length, &value, sizeof value);
    for (int i = page->count++; i > slot; i--)
        page->cells[i] = page->cells[i - 1];
    page->cells[slot] = page->top;
    page->top += size;
    return true;
}

static void seek(struct database *db, const struct key *key, struct cursor *c)
{
    u16 id = db->root;
    for (c->height = 0;;) {
        struct page *page = &db->pages[id];
        require(c->height < MAX_HEIGHT, "the tree is too tall");
        c->path[c->height++] = id;
        c->slot = lower_bound(page, key, &c->found);
        if (page->leaf) {
            c->leaf = page;
            return;
        }
        int slot = c->slot + c->found;
        id = slot ? (u16)value_at(page, slot - 1) : page->link;
    }
}

/* Moves to a cell if the cursor is past the end of its leaf. False at the end of the tree. */
static bool settle(struct database *db, struct cursor *c)
{
    for (; c->slot >= c->leaf->count; c->slot = 0) {
        if (c->leaf->link == NO_PAGE)
            return false;
        c->leaf = &db->pages[c->leaf->link];
    }
    return true;
}

static void insert(struct database *db, const struct cursor *c, struct key key, u32 value)
{
    for (int level = c->height - 1; level >= 0; level--) {
        struct page *page = &db->pages[c->path[level]];
        bool found;
        int slot = page->leaf ? c->slot : lower_bound(page, &key, &found);
        if (add_cell(page, &key, value, slot))
            return;

        /* A leaf keeps a copy of the separator; an inner page gives it up. */
        struct key separator;
        int half = page->count / 2, first = page->leaf ? half : half + 1;
        u16 id = new_page(db, page->leaf, page->leaf ? page->link : (u16)value_at(page, half));
        key_at(page, half, &separator);
        copy_cells(&db->pages[id], page, first, page->count);
        keep_first(page, half);
        if (page->leaf)
            page->link = id;
        require(slot <= half ? add_cell(page, &key, value, slot)
                             : add_cell(&db->pages[id], &key, value, slot - first),
                "no room after a split");
        key = separator;
        value = id;
    }
    db->root = new_page(db, false, db->root);
    add_cell(&db->pages[db->root], &key, value, 0);
}

/* Stores a value at the cursor, or deletes the key if there is none. Pages are never merged. */
static void apply(struct database *db, const struct cursor *c, const struct key *key, const u32 *value)
{
    struct page *leaf = c->leaf;
    if (value && c->found) {
        memcpy(leaf->heap + leaf->cells[c->slot] + 1 + key->length, value, sizeof *value);
    } else if (value) {
        insert(db, c, *key, *value);
    } else if (c->found) {
        leaf->garbage += cell_size(key->length);
        leaf->count--;
        memmove(leaf->cells + c->slot, leaf->cells + c->slot + 1,
                (size_t)(leaf->count - c->slot) * sizeof(u16));
    }
}

static void change(struct database *db, const struct cursor *c, const struct key *key, const u32 *value)
{
    require(db->log_length < MAX_UNDO, "the transaction is too long");
    db->log[db->log_length++] = (struct undo){*key, c->found, c->found ? value_at(c->leaf, c->slot) : 0};
    apply(db, c, key, value);
}

static void roll_back(struct database *db)
{
    while (db->log_length) {
        const struct undo *undo = &db->log[--db->log_length];
        struct cursor c;
        seek(db, &undo->key, &c);
        apply(db, &c, &undo->key, undo->existed ? &undo->value : NULL);
    }
}

static void random_account(struct key *key)
{
    static const char *const branches[] = {"east/", "harbour/", "hill/", "north/", "old-town/"};
    u32 account = random_below(ACCOUNTS);
    char *start = (char *)key->bytes;
    key->length = (u8)(put_decimal(put_text(start, branches[account % 5]), account * 7) - start);
}

static enum outcome adjust(struct database *db, const struct key *key, i32 amount)
{
    struct cursor c;
    seek(db, key, &c);
    if (!c.found)
        return NO_SUCH_ACCOUNT;
    u32 balance = value_at(c.leaf, c.slot);
    if (amount < 0 && balance < (u32)-amount)
        return OVERDRAWN;
    balance += (u32)amount;
    change(db, &c, key, &balance);
    return COMMITTED;
}

struct ledger {
    u32 accounts, money, sum;
};

static enum outcome transact(struct database *db, struct ledger *ledger)
{
    struct key key, other;
    struct cursor c;
    u32 kind = random_below(16), amount = random_below(1000);
    random_account(&key);
    seek(db, &key, &c);

    if (kind < 7) {
        if (c.found)
            return ALREADY_OPEN;
        change(db, &c, &key, &amount);
        ledger->accounts++;
        ledger->money += amount;
        return COMMITTED;
    }
    if (!settle(db, &c))
        return NO_SUCH_ACCOUNT;
    if (kind < 9) {
        for (int rows = 0; rows < 20 && settle(db, &c); rows++, c.slot++)
            if (value_at(c.leaf, c.slot) > amount)
                ledger->sum = mix(ledger->sum, value_at(c.leaf, c.slot));
        return COMMITTED;
    }

    key_at(c.leaf, c.slot, &key);
    c.found = true;
    random_account(&other);
    if (kind < 14) {
        enum outcome outcome = adjust(db, &key, -(i32)(amount / 2));
        return outcome ? outcome : adjust(db, &other, (i32)(amount / 2));
    }
    u32 balance = value_at(c.leaf, c.slot);
    change(db, &c, &key, NULL);
    enum outcome outcome = adjust(db, &other, (i32)balance);
    ledger->accounts -= outcome == COMMITTED;
    return outcome;
}

static void audit(struct database *db, const struct ledger *ledger)
{
    struct key last = {0};
    struct cursor c;
    u32 accounts = 0, money = 0;
    for (seek(db, &last, &c); settle(db, &c); c.slot++) {
        require(compare(cell_at(c.leaf, c.slot), &last) > 0, "keys out of order");
        key_at(c.leaf, c.slot, &last);
        money += value_at(c.leaf, c.slot);
        accounts++;
    }
    require(accounts == ledger->accounts && money == ledger->money, "the books do not balance");
}

static u32 run(u32 size)
{
    static struct database db;
    struct ledger ledger = {0};

    for (u32 round = 0; round < size; round++) {
        /* Starting afresh keeps the mix of splits and lookups the same at every size. */
        if (round % 16 == 0) {
            ledger.accounts = ledger.money = db.page_count = 0;
            db.root = new_page(&db, true, NO_PAGE);
        }
        for (int i = 0; i < 100; i++) {
            enum outcome outcome = transact(&db, &ledger);
            if (outcome != COMMITTED)
                roll_back(&db);
            db.log_length = 0;
            ledger.sum = mix(ledger.sum, outcome);
        }
        if (round % 16 == 15 || round == size - 1)
            audit(&db, &ledger);
    }
    return mix(ledger.sum, ledger.money);
}

WORKLOAD(btree, Branchy, 8, 10000, "B+ tree database with slotted pages, scans and rollback");
