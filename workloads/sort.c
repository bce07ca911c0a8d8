/* Sorts a table of orders three ways: introsort through a comparison callback,
 * a natural merge sort, and a radix sort. The results must agree. */
#include "support/workload.h"

enum { MAX_ROWS = 512, SMALL = 12, MIN_RUN = 8 };

struct order {
    u32 id;
    i32 amount;
    u16 day;
    u8 region;
    char customer[9];
};

typedef int (*comparator)(const struct order *, const struct order *);

static int by_id(const struct order *a, const struct order *b)
{
    return (a->id > b->id) - (a->id < b->id);
}

static int by_amount(const struct order *a, const struct order *b)
{
    if (a->amount != b->amount)
        return a->amount < b->amount ? -1 : 1;
    return by_id(a, b);
}

static int by_customer(const struct order *a, const struct order *b)
{
    int order = strcmp(a->customer, b->customer);
    return order ? order : by_id(a, b);
}

static int by_region_then_latest(const struct order *a, const struct order *b)
{
    if (a->region != b->region)
        return a->region - b->region;
    if (a->day != b->day)
        return b->day - a->day;
    return by_id(a, b);
}

static void swap(struct order **a, struct order **b)
{
    struct order *held = *a;
    *a = *b;
    *b = held;
}

static void insertion_sort(struct order **rows, int count, comparator compare)
{
    for (int i = 1; i < count; i++) {
        struct order *row = rows[i];
        int j = i;
        for (; j > 0 && compare(row, rows[j - 1]) < 0; j--)
            rows[j] = rows[j - 1];
        rows[j] = row;
    }
}

static void sift_down(struct order **rows, int at, int count, comparator compare)
{
    for (int child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && compare(rows[child], rows[child + 1]) < 0)
            child++;
        if (compare(rows[at], rows[child]) >= 0)
            break;
        swap(&rows[at], &rows[child]);
    }
}

static void heap_sort(struct order **rows, int count, comparator compare)
{
    for (int i = count / 2 - 1; i >= 0; i--)
        sift_down(rows, i, count, compare);
    while (--count > 0) {
        swap(&rows[0], &rows[count]);
        sift_down(rows, 0, count, compare);
    }
}

static void intro_sort(struct order **rows, int count, int depth, comparator compare)
{
    while (count > SMALL) {
        if (depth-- == 0) {
            heap_sort(rows, count, compare);
            return;
        }
        /* Ordering these three also leaves a sentinel at each end. */
        struct order **low = rows, **middle = rows + count / 2, **high = rows + count - 1;
        if (compare(*middle, *low) < 0)
            swap(middle, low);
        if (compare(*high, *middle) < 0) {
            swap(high, middle);
            if (compare(*middle, *low) < 0)
                swap(middle, low);
        }
        const struct order *pivot = *middle;
        for (;;) {
            while (compare(*++low, pivot) < 0) {}
            while (compare(pivot, *--high) < 0) {}
            if (low >= high)
                break;
            swap(low, high);
        }
        int left = (int)(low - rows);
        intro_sort(low, count - left, depth, compare);
        count = left;
    }
    insertion_sort(rows, count, compare);
}

/* Returns the length of the sorted run that now starts the keys. */
static int make_run(u32 *keys, int count)
{
    int end = 1;
    if (count > 1 && keys[1] < keys[0]) {
        while (end < count && keys[end] < keys[end - 1])
            end++;
        for (int i = 0, j = end - 1; i < j; i++, j--) {
            u32 held = keys[i];
            keys[i] = keys[j];
            keys[j] = held;
        }
    }
    for (; end < count; end++) {
        u32 key = keys[end];
        if (end >= MIN_RUN && key < keys[end - 1])
            break;
        int j = end;
        for (; j > 0 && key < keys[j - 1]; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
    return end;
}

static void merge(u32 *keys, int middle, int count)
{
    static u32 left[MAX_ROWS];
    if (keys[middle - 1] <= keys[middle])
        return;
    memcpy(left, keys, (size_t)middle * sizeof *keys);
    int i = 0, j = middle, out = 0;
    while (i < middle && j < count)
        keys[out++] = keys[j] < left[i] ? keys[j++] : left[i++];
    while (i < middle)
        keys[out++] = left[i++];
}

static void merge_sort(u32 *keys, int count)
{
    int starts[MAX_ROWS / MIN_RUN + 2], runs = 0;
    for (int at = 0; at < count; at += make_run(keys + at, count - at))
        starts[runs++] = at;
    starts[runs] = count;
    while (runs > 1) {
        int kept = 0;
        for (int i = 0; i < runs; i += 2) {
            if (i + 1 < runs)
                merge(keys + starts[i], starts[i + 1] - starts[i], starts[i + 2] - starts[i]);
            starts[kept++] = starts[i];
        }
        starts[runs = kept] = count;
    }
}

static void radix_sort(u32 *keys, int count)
{
    static u32 spare[MAX_ROWS];
    u32 *from = keys, *to = spare;
    for (int shift = 0; shift < 32; shift += 8) {
        int offsets[256] = {0};
        for (int i = 0; i < count; i++)
            offsets[from[i] >> shift & 255]++;
        if (offsets[from[0] >> shift & 255] == count)
            continue;
        for (int digit = 0, total = 0; digit < 256; digit++) {
            int here = offsets[digit];
            offsets[digit] = total;
            total += here;
        }
        for (int i = 0; i < count; i++)
            to[offsets[from[i] >> shift & 255]++] = from[i];
        u32 *held = from;
        from = to;
        to = held;
    }
    if (from != keys)
        memcpy(keys, from, (size_t)count * sizeof *keys);
}

static i32 make_amount(u32 shape, int i, int count)
{
    switch (shape) {
    case 0: return (i32)random_below(2000000) - 500000;
    case 1: return i * 40 + (i32)random_below(200);
    case 2: return (i32)random_below(9) * 995;
    case 3: return (i < count / 2 ? i : count - i) * 7;
    default: return random_below(16) ? -i : (i32)random_below(1000);
    }
}

static void make_orders(struct order *orders, int count, u32 shape)
{
    static const char stems[8][5] = {"Ande", "Bern", "Carl", "Fern", "Hans", "Mart", "Marq", "Will"};
    static const char endings[8][5] = {"son", "sen", "ez", "in", "er", "s", "etti", ""};
    for (int i = 0; i < count; i++) {
        struct order *order = &orders[i];
        u32 bits = random_u32();
        order->id = (u32)i;
        order->amount = make_amount(shape, i, count);
        order->day = (u16)((bits >> 16) % 365);
        order->region = bits >> 8 & 7;
        memcpy(order->customer, stems[bits & 7], 4);
        memcpy(order->customer + 4, endings[bits >> 3 & 7], 5);
    }
}

/* Flipping the sign bit makes unsigned order agree with signed order. */
static u32 amount_key(const struct order *order)
{
    return (u32)order->amount ^ 0x80000000u;
}

static u32 run(u32 size)
{
    static struct order orders[MAX_ROWS], *rows[MAX_ROWS];
    static u32 merged[MAX_ROWS], counted[MAX_ROWS];
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        int count = 200 + (int)random_below(MAX_ROWS - 200), depth = 0;
        for (int n = count; n > 1; n /= 2)
            depth++;
        make_orders(orders, count, round % 5);
        for (int i = 0; i < count; i++) {
            rows[i] = &orders[i];
            merged[i] = counted[i] = amount_key(&orders[i]);
        }

        intro_sort(rows, count, depth, by_amount);
        merge_sort(merged, count);
        radix_sort(counted, count);
        for (int i = 0; i < count; i++)
            require(merged[i] == counted[i] && merged[i] == amount_key(rows[i]), "the sorts disagree");
        sum = mix(sum, merged[count / 2]);

        comparator compare = round & 1 ? by_customer : by_region_then_latest;
        intro_sort(rows, count, depth, compare);
        for (int i = 1; i < count; i++) {
            require(compare(rows[i - 1], rows[i]) < 0, "rows out of order");
            sum = mix(sum, rows[i]->id);
        }
    }
    return sum;
}

WORKLOAD(sort, Branchy, 5, 5000, "introsort with callbacks, natural merge sort and radix sort");
