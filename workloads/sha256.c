/* A content store: files are split into chunks, hashed into a Merkle tree and
 * signed with a key from PBKDF2. A client then checks chunks against the root. */
#include "support/workload.h"

enum { BLOCK = 64, DIGEST = 32, CHUNK = 400, MAX_LEAVES = 16 };

struct sha256 {
    u32 state[8];
    u64 length;
    u32 pending;
    u8 buffer[BLOCK];
};

struct hmac {
    struct sha256 inner, outer;
};

/* A heap-ordered tree: node 1 is the root, and the leaves start at `width`. */
struct merkle {
    int width;
    u8 nodes[2 * MAX_LEAVES][DIGEST];
};

static const u32 round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static u32 rotr(u32 x, int n)
{
    return x >> n | x << (32 - n);
}

static u32 load_be(const u8 *p)
{
    return (u32)p[0] << 24 | (u32)p[1] << 16 | (u32)p[2] << 8 | p[3];
}

static void store_be(u8 *p, u32 value)
{
    p[0] = (u8)(value >> 24);
    p[1] = (u8)(value >> 16);
    p[2] = (u8)(value >> 8);
    p[3] = (u8)value;
}

static void compress(u32 state[8], const u8 *block)
{
    u32 w[64];
    for (int i = 0; i < 16; i++)
        w[i] = load_be(block + 4 * i);
    for (int i = 16; i < 64; i++) {
        u32 s0 = rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3;
        u32 s1 = rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + s0 + w[i - 7] + s1;
    }

    u32 a = state[0], b = state[1], c = state[2], d = state[3];
    u32 e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 64; i++) {
        u32 choice = (e & f) ^ (~e & g);
        u32 majority = (a & b) ^ (a & c) ^ (b & c);
        u32 t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + choice + round_constants[i] + w[i];
        u32 t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + majority;
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static void sha256_init(struct sha256 *s)
{
    static const u32 initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                   0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    memcpy(s->state, initial, sizeof initial);
    s->length = 0;
    s->pending = 0;
}

static void sha256_update(struct sha256 *s, const void *data, u32 length)
{
    const u8 *in = data;
    s->length += length;
    if (s->pending) {
        u32 take = BLOCK - s->pending < length ? BLOCK - s->pending : length;
        memcpy(s->buffer + s->pending, in, take);
        s->pending += take;
        if (s->pending < BLOCK)
            return;
        compress(s->state, s->buffer);
        in += take;
        length -= take;
    }
    for (; length >= BLOCK; in += BLOCK, length -= BLOCK)
        compress(s->state, in);
    memcpy(s->buffer, in, length);
    s->pending = length;
}

static void sha256_finish(struct sha256 *s, u8 digest[DIGEST])
{
    s->buffer[s->pending++] = 0x80;
    memset(s->buffer + s->pending, 0, BLOCK - s->pending);
    if (s->pending > BLOCK - 8) {
        compress(s->state, s->buffer);
        memset(s->buffer, 0, BLOCK);
    }
    store_be(s->buffer + BLOCK - 8, (u32)(s->length >> 29));
    store_be(s->buffer + BLOCK - 4, (u32)(s->length << 3));
    compress(s->state, s->buffer);
    for (int i = 0; i < 8; i++)
        store_be(digest + 4 * i, s->state[i]);
}

static void hmac_init(struct hmac *mac, const void *key, u32 length)
{
    u8 pad[BLOCK] = {0};
    if (length > BLOCK) {
        sha256_init(&mac->inner);
        sha256_update(&mac->inner, key, length);
        sha256_finish(&mac->inner, pad);
    } else {
        memcpy(pad, key, length);
    }
    for (int i = 0; i < BLOCK; i++)
        pad[i] ^= 0x36;
    sha256_init(&mac->inner);
    sha256_update(&mac->inner, pad, BLOCK);
    for (int i = 0; i < BLOCK; i++)
        pad[i] ^= 0x36 ^ 0x5c;
    sha256_init(&mac->outer);
    sha256_update(&mac->outer, pad, BLOCK);
}

static void hmac_sign(const struct hmac *mac, const void *data, u32 length, u8 tag[DIGEST])
{
    struct sha256 s = mac->inner;
    sha256_update(&s, data, length);
    sha256_finish(&s, tag);
    s = mac->outer;
    sha256_update(&s, tag, DIGEST);
    sha256_finish(&s, tag);
}

static void derive_key(const u8 *secret, u32 length, u32 salt, int iterations, u8 key[DIGEST])
{
    struct hmac mac;
    u8 link[DIGEST];
    hmac_init(&mac, secret, length);
    store_be(link, salt);
    store_be(link + 4, 1);
    hmac_sign(&mac, link, 8, link);
    memcpy(key, link, DIGEST);
    while (--iterations > 0) {
        hmac_sign(&mac, link, DIGEST, link);
        for (int i = 0; i < DIGEST; i++)
            key[i] ^= link[i];
    }
}

/* Leaves and inner nodes get different prefixes, so that neither can pass for the other. */
static void hash_leaf(const u8 *file, u32 length, int index, u8 digest[DIGEST])
{
    struct sha256 s;
    u32 start = (u32)index * CHUNK;
    sha256_init(&s);
    sha256_update(&s, "L", 1);
    if (start < length)
        sha256_update(&s, file + start, length - start < CHUNK ? length - start : CHUNK);
    sha256_finish(&s, digest);
}

static void hash_pair(const u8 *left, const u8 *right, u8 digest[DIGEST])
{
    struct sha256 s;
    sha256_init(&s);
    sha256_update(&s, "N", 1);
    sha256_update(&s, left, DIGEST);
    sha256_update(&s, right, DIGEST);
    sha256_finish(&s, digest);
}

static void merkle_build(struct merkle *tree, const u8 *file, u32 length)
{
    tree->width = 1;
    while ((u32)tree->width * CHUNK < length)
        tree->width *= 2;
    require(tree->width <= MAX_LEAVES, "file too large");
    for (int i = 0; i < tree->width; i++)
        hash_leaf(file, length, i, tree->nodes[tree->width + i]);
    for (int i = tree->width - 1; i >= 1; i--)
        hash_pair(tree->nodes[2 * i], tree->nodes[2 * i + 1], tree->nodes[i]);
}

static bool merkle_verify(const struct merkle *tree, const u8 *file, u32 length, int leaf)
{
    u8 digest[DIGEST];
    hash_leaf(file, length, leaf, digest);
    for (int node = tree->width + leaf; node > 1; node /= 2) {
        if (node & 1)
            hash_pair(tree->nodes[node - 1], digest, digest);
        else
            hash_pair(digest, tree->nodes[node + 1], digest);
    }
    return memcmp(digest, tree->nodes[1], DIGEST) == 0;
}

/* Test case 2 of RFC 4231. */
static void known_answer(void)
{
    struct hmac mac;
    u8 tag[DIGEST];
    hmac_init(&mac, "Jefe", 4);
    hmac_sign(&mac, "what do ya want for nothing?", 28, tag);
    require(load_be(tag) == 0x5bdcc146 && load_be(tag + 28) == 0x64ec3843, "wrong test vector");
}

static u32 run(u32 size)
{
    static u8 file[MAX_LEAVES * CHUNK];
    static struct merkle tree;
    u32 sum = 0;

    known_answer();
    for (u32 round = 0; round < size; round++) {
        u32 length = 600 + random_below(3000);
        for (u32 i = 0; i < length; i += 4)
            store_be(file + i, random_u32());
        merkle_build(&tree, file, length);

        struct hmac mac;
        u8 key[DIGEST], signature[DIGEST];
        derive_key(file, 8 + random_below(90), round, 4, key);
        hmac_init(&mac, key, DIGEST);
        hmac_sign(&mac, tree.nodes[1], DIGEST, signature);
        sum = mix_bytes(sum, signature, DIGEST);

        u32 at = random_below(length);
        bool damaged = round % 3 == 2;
        file[at] ^= damaged;
        require(merkle_verify(&tree, file, length, (int)(at / CHUNK)) != damaged,
                "a proof gave the wrong answer");
    }
    return sum;
}

WORKLOAD(sha256, Crypto, 4, 14000, "SHA-256 in a Merkle tree, HMAC and PBKDF2");
