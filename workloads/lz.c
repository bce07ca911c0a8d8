/* A block compressor: LZ77 with hash chains and lazy matching, then canonical
 * Huffman codes. Every block is decompressed again and compared. */
#include "support/workload.h"

enum {
    MAX_BLOCK = 4096,
    MIN_MATCH = 3,
    MAX_MATCH = 130,
    GOOD_MATCH = 16,
    MAX_CHAIN = 16,
    HASH_BITS = 10,
    END_OF_BLOCK = 256,
    FIRST_LENGTH = 257,
    LITERAL_SYMBOLS = FIRST_LENGTH + 14,
    DISTANCE_SYMBOLS = 24,
    MAX_BITS = 15,
    FAST_BITS = 7,
};

enum status { OK, TRUNCATED, BAD_TABLE, BAD_CODE, BAD_DISTANCE, TOO_LONG };

/* A literal has distance 0. */
struct token {
    u16 value, distance;
};

struct code {
    u16 frequency[LITERAL_SYMBOLS], bits[LITERAL_SYMBOLS];
    u8 length[LITERAL_SYMBOLS];
};

struct decoder {
    u16 fast[1 << FAST_BITS]; /* symbol << 4 | length, or 0 for a longer code */
    u16 limit[MAX_BITS + 1];
    int base[MAX_BITS + 1];
    u16 sorted[LITERAL_SYMBOLS];
};

struct writer {
    u8 *out;
    u32 bits;
    int count;
};

struct reader {
    const u8 *in, *end;
    u32 bits; /* left-aligned */
    int count, padding;
};

static u16 head[1 << HASH_BITS], previous[MAX_BLOCK]; /* positions plus one */

static void insert(const u8 *data, int at)
{
    u32 three = data[at] | (u32)data[at + 1] << 8 | (u32)data[at + 2] << 16;
    u32 slot = three * 0x9e3779b1u >> (32 - HASH_BITS);
    previous[at] = head[slot];
    head[slot] = (u16)(at + 1);
}

static int longest_match(const u8 *data, int at, int length, int best, int *distance)
{
    int limit = length - at < MAX_MATCH ? length - at : MAX_MATCH;
    int tries = best >= GOOD_MATCH ? MAX_CHAIN / 4 : MAX_CHAIN;
    const u8 *here = data + at;
    for (int link = previous[at]; link && best < limit && tries--; link = previous[link - 1]) {
        const u8 *there = data + link - 1;
        if (there[best] != here[best])
            continue;
        int n = 0;
        while (n < limit && there[n] == here[n])
            n++;
        if (n > best) {
            best = n;
            *distance = (int)(here - there);
        }
    }
    return best;
}

static int tokenize(const u8 *data, int length, struct token *tokens)
{
    int count = 0, held = 0, held_distance = 0;
    memset(head, 0, sizeof head);
    for (int at = 0; at < length; at++) {
        int found = 0, distance = 0;
        if (at + MIN_MATCH <= length) {
            insert(data, at);
            found = longest_match(data, at, length, held ? held : MIN_MATCH - 1, &distance);
        }
        if (held && !distance) {
            tokens[count++] = (struct token){(u16)held, (u16)held_distance};
            for (int end = at + held - 2; at < end;)
                if (++at + MIN_MATCH <= length)
                    insert(data, at);
            held = 0;
            continue;
        }
        if (held)
            tokens[count++] = (struct token){data[at - 1], 0};
        if (distance) {
            held = found;
            held_distance = distance;
        } else {
            tokens[count++] = (struct token){data[at], 0};
        }
    }
    return count;
}

/* Lengths and distances are coded as a bucket, two per power of two, and extra bits. */
static int bucket_of(u32 value)
{
    if (value < 4)
        return (int)value;
    int top = 31 - __builtin_clz(value);
    return 2 * top + (int)(value >> (top - 1) & 1);
}

static int extra_bits(int bucket)
{
    return bucket < 4 ? 0 : bucket / 2 - 1;
}

static void assign_lengths(struct code *code, int symbols)
{
    u16 order[LITERAL_SYMBOLS], weight[2 * LITERAL_SYMBOLS], parent[2 * LITERAL_SYMBOLS];
    int used = 0;
    memset(code->length, 0, (size_t)symbols);
    for (int s = 0; s < symbols; s++) {
        if (!code->frequency[s])
            continue;
        int i = used++;
        for (; i > 0 && weight[i - 1] > code->frequency[s]; i--) {
            weight[i] = weight[i - 1];
            order[i] = order[i - 1];
        }
        weight[i] = code->frequency[s];
        order[i] = (u16)s;
    }
    if (used < 2) {
        if (used)
            code->length[order[0]] = 1;
        return;
    }

    /* Leaves and inner nodes each form a sorted queue, so no heap is needed. */
    int leaf = 0, inner = used, root = 2 * used - 2;
    for (int next = used; next <= root; next++) {
        weight[next] = 0;
        for (int side = 0; side < 2; side++) {
            bool take_leaf = leaf < used && (inner == next || weight[leaf] <= weight[inner]);
            int child = take_leaf ? leaf++ : inner++;
            weight[next] += weight[child];
            parent[child] = (u16)next;
        }
    }
    u8 depth[2 * LITERAL_SYMBOLS];
    depth[root] = 0;
    for (int node = root - 1; node >= 0; node--)
        depth[node] = depth[parent[node]] + 1;
    for (int i = 0; i < used; i++)
        code->length[order[i]] = depth[i];
    if (depth[0] > MAX_BITS) {
        for (int i = 0; i < used; i++)
            code->frequency[order[i]] = weight[i] / 2 + 1;
        assign_lengths(code, symbols);
    }
}

/* Finds the first code of each length. False if the lengths overfill the code space. */
static bool first_codes(const u8 *lengths, int symbols, u16 *counts, u16 *first)
{
    memset(counts, 0, (MAX_BITS + 1) * sizeof *counts);
    for (int s = 0; s < symbols; s++)
        counts[lengths[s]]++;
    u32 next = 0;
    for (int n = 1; n <= MAX_BITS; n++) {
        first[n] = (u16)next;
        next += counts[n];
        if (next > 1u << n)
            return false;
        next <<= 1;
    }
    return true;
}

static void put_bits(struct writer *w, u32 value, int count)
{
    w->bits = w->bits << count | value;
    for (w->count += count; w->count >= 8; w->count -= 8)
        *w->out++ = (u8)(w->bits >> (w->count - 8));
}

static void put_table(struct writer *w, struct code *code, int symbols)
{
    u16 counts[MAX_BITS + 1], next[MAX_BITS + 1];
    assign_lengths(code, symbols);
    require(first_codes(code->length, symbols, counts, next), "built an impossible code");
    for (int s = 0; s < symbols;) {
        int length = code->length[s];
        put_bits(w, (u32)length, 4);
        if (length) {
            code->bits[s++] = next[length]++;
            continue;
        }
        u32 gap = 0;
        while (++s < symbols && !code->length[s] && gap < 31)
            gap++;
        put_bits(w, gap, 5);
    }
}

static void put_bucketed(struct writer *w, const struct code *code, int first, u32 value)
{
    int bucket = bucket_of(value), extra = extra_bits(bucket);
    put_bits(w, code->bits[first + bucket], code->length[first + bucket]);
    put_bits(w, value & ((1u << extra) - 1), extra);
}

static int compress(const u8 *data, int length, u8 *out)
{
    static struct token tokens[MAX_BLOCK];
    static struct code literals, distances;
    int count = tokenize(data, length, tokens);

    memset(literals.frequency, 0, sizeof literals.frequency);
    memset(distances.frequency, 0, DISTANCE_SYMBOLS * sizeof(u16));
    literals.frequency[END_OF_BLOCK] = 1;
    for (const struct token *t = tokens; t < tokens + count; t++) {
        if (t->distance) {
            literals.frequency[FIRST_LENGTH + bucket_of(t->value - MIN_MATCH)]++;
            distances.frequency[bucket_of(t->distance - 1u)]++;
        } else {
            literals.frequency[t->value]++;
        }
    }

    struct writer w = {out, 0, 0};
    put_table(&w, &literals, LITERAL_SYMBOLS);
    put_table(&w, &distances, DISTANCE_SYMBOLS);
    for (const struct token *t = tokens; t < tokens + count; t++) {
        if (t->distance) {
            put_bucketed(&w, &literals, FIRST_LENGTH, t->value - MIN_MATCH);
            put_bucketed(&w, &distances, 0, t->distance - 1u);
        } else {
            put_bits(&w, literals.bits[t->value], literals.length[t->value]);
        }
    }
    put_bits(&w, literals.bits[END_OF_BLOCK], literals.length[END_OF_BLOCK]);
    put_bits(&w, 0, 7);
    return (int)(w.out - out);
}

static u32 peek_bits(struct reader *r, int count)
{
    for (; r->count < count; r->count += 8) {
        if (r->in < r->end)
            r->bits |= (u32)*r->in++ << (24 - r->count);
        else
            r->padding += 8;
    }
    return r->bits >> (32 - count);
}

static void skip_bits(struct reader *r, int count)
{
    r->bits <<= count;
    r->count -= count;
}

static u32 get_bits(struct reader *r, int count)
{
    u32 value = peek_bits(r, count);
    skip_bits(r, count);
    return value;
}

static bool get_table(struct reader *r, struct decoder *d, int symbols)
{
    u8 lengths[LITERAL_SYMBOLS] = {0};
    u16 counts[MAX_BITS + 1], next[MAX_BITS + 1];
    for (int s = 0; s < symbols; s++) {
        lengths[s] = (u8)get_bits(r, 4);
        if (!lengths[s])
            s += (int)get_bits(r, 5);
    }
    if (!first_codes(lengths, symbols, counts, next))
        return false;
    for (int n = 1, index = 0; n <= MAX_BITS; index += counts[n++]) {
        d->limit[n] = next[n] + counts[n];
        d->base[n] = index - next[n];
    }
    memset(d->fast, 0, sizeof d->fast);
    for (int s = 0; s < symbols; s++) {
        int n = lengths[s];
        if (!n)
            continue;
        int bits = next[n]++;
        d->sorted[d->base[n] + bits] = (u16)s;
        if (n <= FAST_BITS)
            for (int i = 0; i < 1 << (FAST_BITS - n); i++)
                d->fast[(bits << (FAST_BITS - n)) + i] = (u16)(s << 4 | n);
    }
    return true;
}

static int get_symbol(struct reader *r, const struct decoder *d)
{
    u32 window = peek_bits(r, MAX_BITS);
    int entry = d->fast[window >> (MAX_BITS - FAST_BITS)];
    if (entry) {
        skip_bits(r, entry & 15);
        return entry >> 4;
    }
    for (int n = FAST_BITS + 1; n <= MAX_BITS; n++) {
        int bits = (int)(window >> (MAX_BITS - n));
        if (bits < d->limit[n]) {
            skip_bits(r, n);
            return d->sorted[d->base[n] + bits];
        }
    }
    return -1;
}

static int get_bucketed(struct reader *r, int bucket)
{
    int extra = extra_bits(bucket);
    return extra ? (2 + (bucket & 1)) << extra | (int)get_bits(r, extra) : bucket;
}

static enum status decompress(const u8 *packed, int packed_length, u8 *out, int *length)
{
    static struct decoder literals, distances;
    struct reader r = {packed, packed + packed_length, 0, 0, 0};
    if (!get_table(&r, &literals, LITERAL_SYMBOLS) || !get_table(&r, &distances, DISTANCE_SYMBOLS))
        return BAD_TABLE;
    for (int at = 0;;) {
        int symbol = get_symbol(&r, &literals);
        if (symbol < 0)
            return BAD_CODE;
        if (r.padding > r.count)
            return TRUNCATED;
        if (symbol < END_OF_BLOCK) {
            if (at == MAX_BLOCK)
                return TOO_LONG;
            out[at++] = (u8)symbol;
        } else if (symbol == END_OF_BLOCK) {
            *length = at;
            return OK;
        } else {
            int n = get_bucketed(&r, symbol - FIRST_LENGTH) + MIN_MATCH;
            int bucket = get_symbol(&r, &distances);
            if (bucket < 0)
                return BAD_CODE;
            int distance = get_bucketed(&r, bucket) + 1;
            if (distance > at)
                return BAD_DISTANCE;
            if (n > MAX_BLOCK - at)
                return TOO_LONG;
            for (; n; n--, at++)
                out[at] = out[at - distance];
        }
    }
}

static int make_text(char *text, int target)
{
    static const char *const words[] = {
        "the", "of", "and", "to", "a", "in", "that", "is", "was", "for", "with", "river", "water",
        "wheel", "stone", "grain", "flour", "turns", "miller", "morning", "village", "carried",
        "between", "harvest", "through", "against", "weather", "bridge", "evening", "market",
        "wagon", "slowly", "northern", "repaired", "children", "question", "beneath", "quickly",
        "journey", "orchard", "thousand", "neighbour", "yesterday", "understood", "foundation",
    };
    char *end = text;
    while (end - text < target) {
        /* The product of two draws favours the first words, as prose does. */
        u32 bits = random_u32();
        end = put_text(end, words[(bits & 255) * (bits >> 8 & 255) * COUNT(words) >> 16]);
        switch (bits >> 16 & 31) {
        case 0: end = put_text(end, ".\n"); break;
        case 1:
        case 2: end = put_text(end, ", "); break;
        case 3: end = put_text(put_decimal(put_text(end, " ("), bits >> 21), ") "); break;
        default: *end++ = ' ';
        }
    }
    return (int)(end - text);
}

static u32 run(u32 size)
{
    static char text[MAX_BLOCK];
    static u8 packed[2 * MAX_BLOCK + 512], unpacked[MAX_BLOCK];
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        int length = make_text(text, 2000 + (int)random_below(2000)), unpacked_length = 0;
        int packed_length = compress((const u8 *)text, length, packed);
        require(decompress(packed, packed_length, unpacked, &unpacked_length) == OK,
                "cannot decompress a block");
        require(unpacked_length == length && memcmp(text, unpacked, (size_t)length) == 0,
                "a block changed in the round trip");
        sum = mix_bytes(sum, packed, (size_t)packed_length);
        if (round % 4 == 3)
            require(decompress(packed, packed_length / 4, unpacked, &unpacked_length) != OK,
                    "accepted a truncated block");
    }
    return sum;
}

WORKLOAD(lz, Branchy, 4, 4000, "LZ77 and Huffman compression, with decompression");
