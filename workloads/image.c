/* An image pipeline in fixed point: colour conversion, sharpening, a lossy round
 * trip through the 8x8 DCT, edge detection and error-diffusion dithering. */
#include "support/workload.h"

enum { WIDTH = 48, HEIGHT = 32, PIXELS = WIDTH * HEIGHT };

/* cos(k pi / 16) / 2 in Q12. */
enum { C1 = 2009, C2 = 1892, C3 = 1703, C4 = 1448, C5 = 1138, C6 = 784, C7 = 400 };

struct rgb {
    u8 r, g, b;
};

struct plane {
    int width, height;
    u8 *pixels;
};

struct quantizer {
    u16 step[64], reciprocal[64];
};

struct statistics {
    u32 bits, sum;
    int last_dc;
};

static u8 zigzag[64];

static u8 clamp(int value)
{
    return (u8)(value < 0 ? 0 : value > 255 ? 255 : value);
}

static int magnitude(int value)
{
    return value < 0 ? -value : value;
}

static void make_zigzag(void)
{
    int count = 0;
    for (int diagonal = 0; diagonal < 15; diagonal++) {
        for (int i = 0; i <= diagonal; i++) {
            int y = diagonal & 1 ? i : diagonal - i, x = diagonal - y;
            if (x < 8 && y < 8)
                zigzag[count++] = (u8)(8 * y + x);
        }
    }
}

static void make_quantizer(struct quantizer *q, int coarseness)
{
    for (int i = 0; i < 64; i++) {
        q->step[i] = (u16)(3 + (2 + i / 8 + i % 8) * coarseness / 4);
        q->reciprocal[i] = (u16)(65536 / q->step[i]);
    }
}

static void paint(struct rgb *picture)
{
    int centre_x = (int)random_below(WIDTH), centre_y = (int)random_below(HEIGHT);
    int radius = 6 + (int)random_below(12);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int dx = x - centre_x, dy = y - centre_y, grain = (int)(random_u32() >> 29);
            if (dx * dx + dy * dy < radius * radius)
                *picture++ = (struct rgb){(u8)(220 + grain), (u8)(140 + 3 * dy), 60};
            else
                *picture++ = (struct rgb){(u8)(2 * x + grain), (u8)(90 + 3 * y), (u8)(200 - x + grain)};
        }
    }
}

/* BT.601, with one chroma sample for each 2x2 pixels. */
static void split_colours(const struct rgb *picture, struct plane *planes)
{
    for (int i = 0; i < PIXELS; i++)
        planes[0].pixels[i] = (u8)((77 * picture[i].r + 150 * picture[i].g + 29 * picture[i].b + 128) >> 8);
    for (int y = 0; y < HEIGHT / 2; y++) {
        const struct rgb *top = picture + 2 * y * WIDTH, *bottom = top + WIDTH;
        for (int x = 0; x < WIDTH / 2; x++, top += 2, bottom += 2) {
            int r = top[0].r + top[1].r + bottom[0].r + bottom[1].r;
            int g = top[0].g + top[1].g + bottom[0].g + bottom[1].g;
            int b = top[0].b + top[1].b + bottom[0].b + bottom[1].b;
            planes[1].pixels[y * (WIDTH / 2) + x] = clamp(128 + ((128 * b - 43 * r - 85 * g + 512) >> 10));
            planes[2].pixels[y * (WIDTH / 2) + x] = clamp(128 + ((128 * r - 107 * g - 21 * b + 512) >> 10));
        }
    }
}

static void convolve(const struct plane *in, struct plane *out, const i8 kernel[9], int shift)
{
    int width = in->width;
    memcpy(out->pixels, in->pixels, (size_t)(width * in->height));
    for (int y = 1; y < in->height - 1; y++) {
        for (int x = 1; x < width - 1; x++) {
            int sum = 1 << shift >> 1;
            for (int ky = 0; ky < 3; ky++)
                for (int kx = 0; kx < 3; kx++)
                    sum += kernel[3 * ky + kx] * in->pixels[(y + ky - 1) * width + x + kx - 1];
            out->pixels[y * width + x] = clamp(sum >> shift);
        }
    }
}

/* Transforms the rows and writes them as columns, so two passes make the 2-D transform. */
static void forward_pass(const i32 *in, i32 *out, int shift)
{
    i32 half = 1 << (shift - 1);
    for (int row = 0; row < 8; row++, in += 8, out++) {
        i32 s0 = in[0] + in[7], s1 = in[1] + in[6], s2 = in[2] + in[5], s3 = in[3] + in[4];
        i32 d0 = in[0] - in[7], d1 = in[1] - in[6], d2 = in[2] - in[5], d3 = in[3] - in[4];
        out[0] = (C4 * (s0 + s1 + s2 + s3) + half) >> shift;
        out[16] = (C2 * (s0 - s3) + C6 * (s1 - s2) + half) >> shift;
        out[32] = (C4 * (s0 - s1 - s2 + s3) + half) >> shift;
        out[48] = (C6 * (s0 - s3) - C2 * (s1 - s2) + half) >> shift;
        out[8] = (C1 * d0 + C3 * d1 + C5 * d2 + C7 * d3 + half) >> shift;
        out[24] = (C3 * d0 - C7 * d1 - C1 * d2 - C5 * d3 + half) >> shift;
        out[40] = (C5 * d0 - C1 * d1 + C7 * d2 + C3 * d3 + half) >> shift;
        out[56] = (C7 * d0 - C5 * d1 + C3 * d2 - C1 * d3 + half) >> shift;
    }
}

static void inverse_pass(const i32 *in, i32 *out, int shift)
{
    i32 half = 1 << (shift - 1);
    for (int row = 0; row < 8; row++, in += 8, out++) {
        if (!(in[1] | in[2] | in[3] | in[4] | in[5] | in[6] | in[7])) {
            for (int i = 0; i < 8; i++)
                out[8 * i] = (C4 * in[0] + half) >> shift;
            continue;
        }
        i32 plus = C4 * (in[0] + in[4]) + half, minus = C4 * (in[0] - in[4]) + half;
        i32 wide = C2 * in[2] + C6 * in[6], narrow = C6 * in[2] - C2 * in[6];
        i32 even[4] = {plus + wide, minus + narrow, minus - narrow, plus - wide};
        i32 odd[4] = {
            C1 * in[1] + C3 * in[3] + C5 * in[5] + C7 * in[7],
            C3 * in[1] - C7 * in[3] - C1 * in[5] - C5 * in[7],
            C5 * in[1] - C1 * in[3] + C7 * in[5] + C3 * in[7],
            C7 * in[1] - C5 * in[3] + C3 * in[5] - C1 * in[7],
        };
        for (int i = 0; i < 4; i++) {
            out[8 * i] = (even[i] + odd[i]) >> shift;
            out[8 * (7 - i)] = (even[i] - odd[i]) >> shift;
        }
    }
}

static u32 golomb_bits(int value)
{
    return 2 * (31 - (u32)__builtin_clz((u32)value + 1)) + 1;
}

static void count_bits(struct statistics *s, const i16 *levels)
{
    int gap = 0;
    s->bits += golomb_bits(2 * magnitude(levels[0] - s->last_dc)) + 2;
    s->last_dc = levels[0];
    for (int i = 1; i < 64; i++) {
        int level = levels[zigzag[i]];
        if (!level) {
            gap++;
            continue;
        }
        s->bits += golomb_bits(gap) + golomb_bits(magnitude(level) - 1) + 1;
        s->sum = mix(s->sum, (u32)level);
        gap = 0;
    }
}

static void code_block(const u8 *in, u8 *out, int stride, const struct quantizer *q, struct statistics *s)
{
    i32 block[64], turned[64];
    i16 levels[64];
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            block[8 * y + x] = in[y * stride + x] - 128;
    forward_pass(block, turned, 9);
    forward_pass(turned, block, 15);
    for (int i = 0; i < 64; i++) {
        int level = (magnitude(block[i]) * q->reciprocal[i] + 28000) >> 16;
        levels[i] = (i16)(block[i] < 0 ? -level : level);
    }
    count_bits(s, levels);

    for (int i = 0; i < 64; i++)
        block[i] = levels[i] * q->step[i];
    inverse_pass(block, turned, 9);
    inverse_pass(turned, block, 15);
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            out[y * stride + x] = clamp(block[8 * y + x] + 128);
}

static void code_plane(const struct plane *in, u8 *out, const struct quantizer *q, struct statistics *s)
{
    int width = in->width, area = width * in->height, error = 0;
    require(width % 8 == 0 && in->height % 8 == 0, "not a whole number of blocks");
    s->last_dc = 0;
    for (int y = 0; y < in->height; y += 8)
        for (int x = 0; x < width; x += 8)
            code_block(in->pixels + y * width + x, out + y * width + x, width, q, s);
    for (int i = 0; i < area; i++)
        error += (in->pixels[i] - out[i]) * (in->pixels[i] - out[i]);
    require(error < 40 * area, "the round trip strayed too far");
    s->sum = mix(s->sum, (u32)error);
}

static u32 edge_strength(const u8 *pixels)
{
    u32 total = 0;
    for (int y = 1; y < HEIGHT - 1; y++) {
        const u8 *above = pixels + (y - 1) * WIDTH, *row = above + WIDTH, *below = row + WIDTH;
        for (int x = 1; x < WIDTH - 1; x++) {
            int gx = above[x + 1] - above[x - 1] + 2 * (row[x + 1] - row[x - 1]) +
                     below[x + 1] - below[x - 1];
            int gy = below[x - 1] - above[x - 1] + 2 * (below[x] - above[x]) +
                     below[x + 1] - above[x + 1];
            total += clamp(magnitude(gx) + magnitude(gy) - 40);
        }
    }
    return total;
}

/* Floyd-Steinberg, to one bit a pixel. Errors are in sixteenths. */
static void dither(const u8 *pixels, u8 *bitmap)
{
    i16 errors[2][WIDTH + 2] = {{0}};
    for (int y = 0; y < HEIGHT; y++) {
        i16 *here = errors[y & 1] + 1, *next = errors[~y & 1] + 1;
        int carry = 0, bits = 0;
        next[-1] = next[0] = 0;
        for (int x = 0; x < WIDTH; x++) {
            int value = *pixels++ + (here[x] + carry) / 16, error = value > 127 ? value - 255 : value;
            bits = (bits << 1 & 255) | (value > 127);
            if (x % 8 == 7)
                *bitmap++ = (u8)bits;
            carry = 7 * error;
            next[x - 1] += 3 * error;
            next[x] += 5 * error;
            next[x + 1] = (i16)error;
        }
    }
}

static u32 run(u32 size)
{
    static const i8 kernels[2][9] = {{0, -1, 0, -1, 12, -1, 0, -1, 0}, {1, 2, 1, 2, 4, 2, 1, 2, 1}};
    static struct rgb picture[PIXELS];
    static u8 luma[PIXELS], blue[PIXELS / 4], red[PIXELS / 4];
    static u8 filtered[PIXELS], decoded[PIXELS], bitmap[PIXELS / 8];
    struct plane planes[3] = {
        {WIDTH, HEIGHT, luma}, {WIDTH / 2, HEIGHT / 2, blue}, {WIDTH / 2, HEIGHT / 2, red},
    };
    struct plane sharp = {WIDTH, HEIGHT, filtered};
    struct statistics s = {0};
    struct quantizer q;

    make_zigzag();
    for (u32 round = 0; round < size; round++) {
        make_quantizer(&q, 3 + round % 5);
        paint(picture);
        split_colours(picture, planes);
        convolve(&planes[0], &sharp, kernels[round & 1], 3 + (round & 1));
        code_plane(&planes[1], decoded, &q, &s);
        code_plane(&planes[2], decoded, &q, &s);
        code_plane(&sharp, decoded, &q, &s);
        dither(decoded, bitmap);
        s.sum = mix_bytes(mix(s.sum, edge_strength(decoded)), bitmap, sizeof bitmap);
    }
    return mix(s.sum, s.bits);
}

WORKLOAD(image, Numeric, 4, 10000, "fixed-point DCT codec, convolution, edge detection and dithering");
