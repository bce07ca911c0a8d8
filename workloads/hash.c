/* A network monitor: checks each packet's CRC, tracks flows in a growing Robin
 * Hood table, and keeps host names in a chained cache behind a Bloom filter. */
#include "support/workload.h"

enum { MIN_SLOTS = 64, MAX_SLOTS = 16384, FLOWS = 6000, MAX_PACKET = 96 };
enum { CACHE_ENTRIES = 512, CACHE_BUCKETS = 256, MAX_NAME = 28, BLOOM_BITS = 1 << 15 };

/* A packet: a flow key of 12 bytes, flags, a name's length, the name, padding, and a CRC-32. */
enum { FLAGS_AT = 12, NAME_AT = 14, CLOSING = 1 };

struct flow_key {
    u32 source, destination, ports;
};

struct slot {
    u32 hash; /* 0 if empty */
    struct flow_key key;
    u32 packets, bytes;
};

struct table {
    struct slot *slots;
    u32 mask, count;
};

struct entry {
    struct entry *chain, *newer, *older;
    u32 hash, hits;
    u8 length, name[MAX_NAME];
};

struct cache {
    struct entry entries[CACHE_ENTRIES], *buckets[CACHE_BUCKETS];
    struct entry ring; /* its older neighbour is the newest entry */
    u32 seen[BLOOM_BITS / 32];
    u32 used, hits, evictions;
};

struct monitor {
    struct table flows;
    struct cache names;
    u32 tracked, retired, damaged, sum;
};

static u32 crc_tables[4][256];

static u32 load_le(const u8 *p)
{
    return p[0] | (u32)p[1] << 8 | (u32)p[2] << 16 | (u32)p[3] << 24;
}

static void store_le(u8 *p, u32 value)
{
    for (int i = 0; i < 4; i++)
        p[i] = (u8)(value >> 8 * i);
}

static void make_crc_tables(void)
{
    for (u32 byte = 0; byte < 256; byte++) {
        u32 crc = byte;
        for (int bit = 1; bit <= 32; bit++) {
            crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
            if (bit % 8 == 0)
                crc_tables[bit / 8 - 1][byte] = crc;
        }
    }
}

static u32 crc32(const u8 *data, u32 length)
{
    u32 crc = 0xffffffff;
    for (; length >= 4; data += 4, length -= 4) {
        crc ^= load_le(data);
        crc = crc_tables[3][crc & 255] ^ crc_tables[2][crc >> 8 & 255] ^
              crc_tables[1][crc >> 16 & 255] ^ crc_tables[0][crc >> 24];
    }
    while (length--)
        crc = crc >> 8 ^ crc_tables[0][(crc ^ *data++) & 255];
    return ~crc;
}

static u32 hash_key(const struct flow_key *key)
{
    u64 h = ((u64)key->source << 32 | key->destination) * 0x9e3779b97f4a7c15u;
    h = (h ^ h >> 29 ^ key->ports) * 0xbf58476d1ce4e5b9u;
    return (u32)(h >> 32) | 0x80000000u;
}

/* FNV-1a. */
static u32 hash_name(const u8 *name, int length)
{
    u32 h = 0x811c9dc5;
    for (int i = 0; i < length; i++)
        h = (h ^ name[i]) * 0x01000193;
    return h;
}

static u32 displacement(const struct table *t, u32 at)
{
    return (at - t->slots[at].hash) & t->mask;
}

static struct slot *table_find(const struct table *t, const struct flow_key *key, u32 hash)
{
    for (u32 at = hash & t->mask, probes = 0;; at = (at + 1) & t->mask, probes++) {
        struct slot *slot = &t->slots[at];
        if (!slot->hash || displacement(t, at) < probes)
            return NULL;
        if (slot->hash == hash && slot->key.source == key->source &&
            slot->key.destination == key->destination && slot->key.ports == key->ports)
            return slot;
    }
}

static void table_place(struct table *t, struct slot item)
{
    u32 at = item.hash & t->mask;
    for (u32 probes = 0; t->slots[at].hash; at = (at + 1) & t->mask, probes++) {
        u32 theirs = displacement(t, at);
        if (theirs < probes) {
            struct slot richer = t->slots[at];
            t->slots[at] = item;
            item = richer;
            probes = theirs;
        }
    }
    t->slots[at] = item;
    t->count++;
}

static void table_reset(struct table *t, u32 slots)
{
    static struct slot arenas[2][MAX_SLOTS];
    require(slots <= MAX_SLOTS, "too many flows");
    *t = (struct table){arenas[t->slots == arenas[0]], slots - 1, 0};
    memset(t->slots, 0, slots * sizeof *t->slots);
}

static void table_insert(struct table *t, struct slot item)
{
    if (t->count >= t->mask - t->mask / 5) {
        struct table old = *t;
        table_reset(t, 2 * (old.mask + 1));
        for (u32 at = 0; at <= old.mask; at++)
            if (old.slots[at].hash)
                table_place(t, old.slots[at]);
    }
    table_place(t, item);
}

/* Shifts later entries back, so that no tombstone is needed. */
static void table_remove(struct table *t, struct slot *slot)
{
    u32 at = (u32)(slot - t->slots);
    for (u32 next; t->slots[next = (at + 1) & t->mask].hash && displacement(t, next); at = next)
        t->slots[at] = t->slots[next];
    t->slots[at].hash = 0;
    t->count--;
}

/* Adds a hash to the filter, and says whether it seemed to be there already. */
static bool bloom_add(u32 *bits, u32 hash)
{
    bool present = true;
    for (u32 i = 0, step = hash >> 17 | 1; i < 3; i++, hash += step) {
        u32 *word = &bits[hash % BLOOM_BITS / 32], bit = 1u << hash % 32;
        present &= (*word & bit) != 0;
        *word |= bit;
    }
    return present;
}

static void unlink_entry(struct entry *entry)
{
    entry->newer->older = entry->older;
    entry->older->newer = entry->newer;
}

static void make_newest(struct cache *c, struct entry *entry)
{
    entry->newer = &c->ring;
    entry->older = c->ring.older;
    c->ring.older->newer = entry;
    c->ring.older = entry;
}

static struct entry *evict(struct cache *c)
{
    struct entry *victim = c->ring.newer, **link = &c->buckets[victim->hash % CACHE_BUCKETS];
    for (; *link != victim; link = &(*link)->chain)
        require(*link, "an entry is missing from its bucket");
    *link = victim->chain;
    unlink_entry(victim);
    c->evictions++;
    return victim;
}

static void cache_touch(struct cache *c, const u8 *name, int length)
{
    u32 hash = hash_name(name, length);
    struct entry **bucket = &c->buckets[hash % CACHE_BUCKETS], *entry;
    for (entry = *bucket; entry; entry = entry->chain) {
        if (entry->hash == hash && entry->length == length &&
            memcmp(entry->name, name, (size_t)length) == 0) {
            entry->hits++;
            c->hits++;
            unlink_entry(entry);
            make_newest(c, entry);
            return;
        }
    }
    /* A name seen only once is not worth an eviction. */
    if (!bloom_add(c->seen, hash) && c->used == CACHE_ENTRIES)
        return;
    entry = c->used < CACHE_ENTRIES ? &c->entries[c->used++] : evict(c);
    entry->hash = hash;
    entry->hits = 0;
    entry->length = (u8)length;
    memcpy(entry->name, name, (size_t)length);
    entry->chain = *bucket;
    *bucket = entry;
    make_newest(c, entry);
}

static bool receive(struct monitor *m, const u8 *packet, u32 length)
{
    if (length < NAME_AT + 4 || crc32(packet, length - 4) != load_le(packet + length - 4))
        return false;
    u32 name_length = packet[NAME_AT - 1];
    if (name_length > MAX_NAME || NAME_AT + name_length > length - 4)
        return false;
    if (name_length)
        cache_touch(&m->names, packet + NAME_AT, (int)name_length);

    struct flow_key key = {load_le(packet), load_le(packet + 4), load_le(packet + 8)};
    u32 hash = hash_key(&key);
    struct slot *flow = table_find(&m->flows, &key, hash);
    m->tracked++;
    if (!flow) {
        table_insert(&m->flows, (struct slot){hash, key, 1, length});
    } else if (packet[FLAGS_AT] & CLOSING) {
        m->retired += flow->packets + 1;
        m->sum = mix(m->sum, flow->bytes);
        table_remove(&m->flows, flow);
    } else {
        flow->packets++;
        flow->bytes += length;
    }
    return true;
}

static u32 make_packet(u8 *packet)
{
    static const char *const domains[4] = {".example.com", ".example.org", ".test", ".cdn.example"};
    u32 bits = random_u32(), flow = random_below(bits & 1 ? FLOWS : FLOWS / 32);
    char *name = (char *)packet + NAME_AT, *end = name;
    store_le(packet, 0xc0000200 + flow % 251);
    store_le(packet + 4, 0xc6336400 + flow / 251);
    store_le(packet + 8, (1024 + flow) << 16 | 443);
    if (bits & 2)
        end = put_text(put_decimal(put_text(name, "h"), flow % 1999), domains[flow & 3]);
    packet[FLAGS_AT] = bits >> 2 & 7 ? 0 : CLOSING;
    packet[NAME_AT - 1] = (u8)(end - name);
    u32 length = NAME_AT + (u32)(end - name) + (bits >> 27);
    store_le(packet + length, crc32(packet, length));
    return length + 4;
}

static void close_interval(struct monitor *m)
{
    u32 flows = 0, packets = m->retired;
    for (u32 at = 0; at <= m->flows.mask; at++) {
        const struct slot *slot = &m->flows.slots[at];
        if (slot->hash) {
            flows++;
            packets += slot->packets;
        }
    }
    require(flows == m->flows.count && packets == m->tracked, "packets went missing");
    m->sum = mix(mix(mix(m->sum, flows), m->names.hits), m->names.evictions);
    m->tracked = m->retired = 0;
    table_reset(&m->flows, MIN_SLOTS);
    memset(m->names.seen, 0, sizeof m->names.seen);
}

static u32 run(u32 size)
{
    static struct monitor m;
    static u8 packet[MAX_PACKET];

    make_crc_tables();
    require(crc32((const u8 *)"123456789", 9) == 0xcbf43926, "wrong CRC test vector");
    m.names.ring.newer = m.names.ring.older = &m.names.ring;
    table_reset(&m.flows, MIN_SLOTS);
    for (u32 round = 0; round < size; round++) {
        for (int i = 0; i < 256; i++) {
            u32 length = make_packet(packet);
            bool damage = i % 50 == 49;
            if (damage)
                packet[random_below(length)] ^= 0x10;
            require(receive(&m, packet, length) != damage, "the CRC gave the wrong verdict");
            m.damaged += damage;
        }
        if (round % 32 == 31 || round == size - 1)
            close_interval(&m);
    }
    return mix(m.sum, m.damaged);
}

WORKLOAD(hash, Memory, 9, 12000, "CRC-32, a Robin Hood table, an LRU cache and a Bloom filter");
