/* A secure channel: packets are sealed with ChaCha20-Poly1305 (RFC 8439) and
 * opened behind a replay window. Session keys are ratcheted with SHAKE128. */
#include "support/workload.h"

enum { KEY = 32, TAG = 16, HEADER = 8, MAX_PAYLOAD = 1400, SHAKE_RATE = 168, LIMB = (1 << 26) - 1 };

enum verdict { ACCEPTED, MALFORMED, REPLAYED, FORGED };

/* Numbers modulo 2^130 - 5, as five limbs of 26 bits. */
struct poly {
    u32 r[5], h[5];
    u8 pad[16];
};

struct endpoint {
    u8 key[KEY];
    u32 sequence; /* the last sent, or the highest received */
    u64 window;   /* bit i: sequence - i has been received */
};

static u32 load_le(const u8 *p)
{
    return p[0] | (u32)p[1] << 8 | (u32)p[2] << 16 | (u32)p[3] << 24;
}

static void store_le(u8 *p, u32 value)
{
    for (int i = 0; i < 4; i++)
        p[i] = (u8)(value >> 8 * i);
}

static u32 rotl(u32 x, int n)
{
    return x << n | x >> (32 - n);
}

static inline void quarter_round(u32 *x, int a, int b, int c, int d)
{
    x[a] += x[b], x[d] = rotl(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotl(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotl(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotl(x[b] ^ x[c], 7);
}

static void chacha_block(const u32 input[16], u8 out[64])
{
    u32 x[16];
    memcpy(x, input, sizeof x);
    for (int i = 0; i < 10; i++) {
        quarter_round(x, 0, 4, 8, 12);
        quarter_round(x, 1, 5, 9, 13);
        quarter_round(x, 2, 6, 10, 14);
        quarter_round(x, 3, 7, 11, 15);
        quarter_round(x, 0, 5, 10, 15);
        quarter_round(x, 1, 6, 11, 12);
        quarter_round(x, 2, 7, 8, 13);
        quarter_round(x, 3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++)
        store_le(out + 4 * i, x[i] + input[i]);
}

static void chacha_xor(const u8 *key, u32 nonce, u32 counter, const u8 *in, u8 *out, u32 length)
{
    u32 state[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, [12] = counter, [14] = nonce};
    u8 stream[64];
    for (int i = 0; i < 8; i++)
        state[4 + i] = load_le(key + 4 * i);
    for (; length; state[12]++) {
        u32 take = length < 64 ? length : 64;
        chacha_block(state, stream);
        for (u32 i = 0; i < take; i++)
            out[i] = in[i] ^ stream[i];
        in += take, out += take, length -= take;
    }
}

static void split_limbs(const u8 *bytes, u32 *limbs)
{
    for (int i = 0; i < 4; i++)
        limbs[i] = load_le(bytes + 3 * i) >> 2 * i & LIMB;
    limbs[4] = load_le(bytes + 12) >> 8;
}

static void poly_init(struct poly *p, const u8 key[32])
{
    u8 clamped[16];
    for (int i = 0; i < 16; i += 4)
        store_le(clamped + i, load_le(key + i) & (i ? 0x0ffffffc : 0x0fffffff));
    split_limbs(clamped, p->r);
    memset(p->h, 0, sizeof p->h);
    memcpy(p->pad, key + 16, 16);
}

static void poly_block(struct poly *p, const u8 *block)
{
    u32 m[5];
    u64 product[5], carry = 0;
    split_limbs(block, m);
    m[4] |= 1 << 24;
    for (int i = 0; i < 5; i++)
        m[i] += p->h[i];
    const u32 *r = p->r;
    u64 w1 = 5 * r[1], w2 = 5 * r[2], w3 = 5 * r[3], w4 = 5 * r[4]; /* 2^130 wraps to 5 */
    product[0] = (u64)m[0] * r[0] + m[1] * w4 + m[2] * w3 + m[3] * w2 + m[4] * w1;
    product[1] = (u64)m[0] * r[1] + (u64)m[1] * r[0] + m[2] * w4 + m[3] * w3 + m[4] * w2;
    product[2] = (u64)m[0] * r[2] + (u64)m[1] * r[1] + (u64)m[2] * r[0] + m[3] * w4 + m[4] * w3;
    product[3] = (u64)m[0] * r[3] + (u64)m[1] * r[2] + (u64)m[2] * r[1] + (u64)m[3] * r[0] + m[4] * w4;
    product[4] = (u64)m[0] * r[4] + (u64)m[1] * r[3] + (u64)m[2] * r[2] + (u64)m[3] * r[1] + (u64)m[4] * r[0];
    for (int i = 0; i < 5; i++) {
        carry += product[i];
        p->h[i] = carry & LIMB;
        carry >>= 26;
    }
    carry = 5 * carry + p->h[0];
    p->h[0] = carry & LIMB;
    p->h[1] += (u32)(carry >> 26);
}

/* Pads with zeros to a whole block, as the AEAD construction does. */
static void poly_update(struct poly *p, const u8 *data, u32 length)
{
    for (; length >= 16; data += 16, length -= 16)
        poly_block(p, data);
    if (length) {
        u8 last[16] = {0};
        memcpy(last, data, length);
        poly_block(p, last);
    }
}

static void poly_finish(const struct poly *p, u8 tag[TAG])
{
    /* h is at least the modulus just if h + 5 reaches 2^130; then its low bits are those of h + 5. */
    u32 excess = 5;
    for (int i = 0; i < 5; i++)
        excess = (excess + p->h[i]) >> 26;
    u64 sum = 5 * excess + p->h[0];
    for (int i = 0; i < 4; i++) {
        sum += ((u64)p->h[i + 1] << (26 - 6 * i)) + load_le(p->pad + 4 * i);
        store_le(tag + 4 * i, (u32)sum);
        sum >>= 32;
    }
}

static void authenticate(const u8 *key, const u8 *packet, u32 length, u8 tag[TAG])
{
    u8 one_time[32] = {0}, lengths[16] = {HEADER};
    struct poly p;
    chacha_xor(key, load_le(packet), 0, one_time, one_time, sizeof one_time);
    poly_init(&p, one_time);
    poly_update(&p, packet, HEADER);
    poly_update(&p, packet + HEADER, length);
    store_le(lengths + 8, length);
    poly_update(&p, lengths, sizeof lengths);
    poly_finish(&p, tag);
}

static u32 seal(struct endpoint *e, const u8 *message, u32 length, u8 *packet)
{
    store_le(packet, ++e->sequence);
    store_le(packet + 4, length);
    chacha_xor(e->key, e->sequence, 1, message, packet + HEADER, length);
    authenticate(e->key, packet, length, packet + HEADER + length);
    return HEADER + length + TAG;
}

static enum verdict unseal(struct endpoint *e, const u8 *packet, u32 total, u8 *message)
{
    if (total < HEADER + TAG || load_le(packet + 4) != total - HEADER - TAG)
        return MALFORMED;
    u32 sequence = load_le(packet), length = total - HEADER - TAG, age = e->sequence - sequence;
    if (sequence <= e->sequence && (age >= 64 || (e->window >> age & 1)))
        return REPLAYED;

    u8 tag[TAG], difference = 0;
    authenticate(e->key, packet, length, tag);
    for (int i = 0; i < TAG; i++)
        difference |= tag[i] ^ packet[HEADER + length + i];
    if (difference)
        return FORGED;

    if (sequence > e->sequence) {
        e->window = (-age < 64 ? e->window << -age : 0) | 1;
        e->sequence = sequence;
    } else {
        e->window |= (u64)1 << age;
    }
    chacha_xor(e->key, sequence, 1, packet + HEADER, message, length);
    return ACCEPTED;
}

static u64 rotl64(u64 x, int n)
{
    return x << n | x >> (-n & 63);
}

static void keccak(u64 a[25])
{
    static const u8 rotations[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                     25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
    u32 lfsr = 1;
    for (int round = 0; round < 24; round++) {
        u64 parity[5], b[25];
        for (int x = 0; x < 5; x++)
            parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
        for (int x = 0; x < 5; x++) {
            u64 d = parity[(x + 4) % 5] ^ rotl64(parity[(x + 1) % 5], 1);
            for (int y = 0; y < 5; y++)
                b[y + 5 * ((2 * x + 3 * y) % 5)] = rotl64(a[x + 5 * y] ^ d, rotations[x + 5 * y]);
        }
        for (int y = 0; y < 25; y += 5)
            for (int x = 0; x < 5; x++)
                a[y + x] = b[y + x] ^ (~b[y + (x + 1) % 5] & b[y + (x + 2) % 5]);
        for (int j = 0; j < 7; j++) {
            a[0] ^= (u64)(lfsr & 1) << ((1 << j) - 1);
            lfsr = lfsr << 1 ^ (lfsr >> 7) * 0x171;
        }
    }
}

static void shake(const u8 *in, u32 length, u8 out[KEY])
{
    u64 state[25] = {0};
    u32 at = 0;
    while (length--) {
        state[at / 8] ^= (u64)*in++ << at % 8 * 8;
        if (++at == SHAKE_RATE) {
            keccak(state);
            at = 0;
        }
    }
    state[at / 8] ^= (u64)0x1f << at % 8 * 8;
    state[SHAKE_RATE / 8 - 1] ^= (u64)1 << 63;
    keccak(state);
    for (int i = 0; i < KEY; i++)
        out[i] = (u8)(state[i / 8] >> i % 8 * 8);
}

/* The next key depends on the last one and on the start of the last message. */
static void ratchet(struct endpoint *e, const u8 *message, u32 length)
{
    u8 input[KEY + 256];
    u32 take = length < 256 ? length : 256;
    memcpy(input, e->key, KEY);
    memcpy(input + KEY, message, take);
    shake(input, KEY + take, e->key);
}

static void known_answers(void)
{
    u8 zeros[KEY] = {0}, out[KEY];
    chacha_xor(zeros, 0, 0, zeros, out, 4);
    require(load_le(out) == 0xade0b876, "wrong ChaCha20 test vector");
    shake(zeros, 0, out);
    require(load_le(out) == 0xa42b9c7f, "wrong SHAKE128 test vector");
}

static u32 run(u32 size)
{
    static u8 message[MAX_PAYLOAD], packet[HEADER + MAX_PAYLOAD + TAG], received[MAX_PAYLOAD];
    struct endpoint sender = {0}, receiver = {0};
    u32 sum = 0;

    known_answers();
    for (u32 round = 0; round < size; round++) {
        u32 length = 0;
        for (int i = 0; i < 4; i++) {
            length = 1 + random_below(i & 1 ? MAX_PAYLOAD : 120);
            for (u32 at = 0; at < length; at += 4)
                store_le(message + at, random_u32());
            u32 total = seal(&sender, message, length, packet);
            if (i == 2) {
                u32 at = HEADER + random_below(length + TAG);
                packet[at] ^= 4;
                require(unseal(&receiver, packet, total, received) == FORGED, "accepted a forgery");
                packet[at] ^= 4;
                require(unseal(&receiver, packet, total - 1, received) == MALFORMED, "accepted a fragment");
            }
            require(unseal(&receiver, packet, total, received) == ACCEPTED, "refused a good packet");
            require(memcmp(message, received, length) == 0, "a message changed in the round trip");
            require(unseal(&receiver, packet, total, received) == REPLAYED, "accepted a replay");
            sum = mix_bytes(sum, packet + total - TAG, TAG);
        }
        ratchet(&sender, message, length);
        ratchet(&receiver, received, length);
    }
    return sum;
}

WORKLOAD(chacha, Crypto, 10, 24000, "ChaCha20-Poly1305 packets with Keccak key derivation");
