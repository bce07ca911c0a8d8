/* A fixed-point voice channel: synthesis, a biquad equaliser, decimation by FIR,
 * automatic gain, linear prediction and an adaptive 4-bit codec. */
#include "support/workload.h"

enum { FRAME = 320, NARROW = FRAME / 2, TAPS = 31, ORDER = 10, VOICES = 3, WAVE = 256 };

struct oscillator {
    u32 phase, step;
    i32 level, decay;
};

/* Coefficients are Q14. */
struct biquad {
    i16 b0, b1, b2, a1, a2;
    i16 x1, x2, y1, y2;
};

struct decimator {
    i16 line[TAPS - 1 + FRAME];
};

struct gain_control {
    i32 envelope, gain; /* the gain is Q8 */
};

struct codec {
    i32 last, before_last, step;
};

/* A half-band low-pass filter in Q15. */
static const i16 low_pass[TAPS] = {
    -56, 0, 96, 0, -221, 0, 462, 0, -878, 0, 1609, 0, -3176, 0, 10342, 16410,
    10342, 0, -3176, 0, 1609, 0, -878, 0, 462, 0, -221, 0, 96, 0, -56,
};

static i16 wave[WAVE + 1], window[NARROW];

static i16 saturate(i32 value)
{
    return (i16)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
}

static void make_tables(void)
{
    /* Bhaskara's rational approximation of the sine. */
    for (int i = 0; i < WAVE / 2; i++) {
        i32 arch = i * (WAVE / 2 - i);
        wave[i] = (i16)(32767 * 4 * arch / (5 * WAVE * WAVE / 16 - arch));
        wave[i + WAVE / 2] = (i16)-wave[i];
    }
    for (int i = 0; i < NARROW; i++)
        window[i] = (i16)(32767 * 4 * i * (NARROW - 1 - i) / ((NARROW - 1) * (NARROW - 1)));
}

static void synthesize(struct oscillator *voices, i16 *out)
{
    i32 bus[FRAME];
    for (int i = 0; i < FRAME; i++)
        bus[i] = (i32)(random_u32() >> 25) - 64;
    for (struct oscillator *voice = voices; voice < voices + VOICES; voice++) {
        if (voice->level < 1500) {
            voice->step = (120 + random_below(700)) * (UINT32_MAX / 16000);
            voice->level = 5000 + (i32)random_below(5000);
            voice->decay = 20000 + (i32)random_below(10000);
        }
        for (int i = 0; i < FRAME; i++) {
            i32 index = (i32)(voice->phase >> 24), fraction = voice->phase >> 16 & 255;
            i32 sample = wave[index] + ((wave[index + 1] - wave[index]) * fraction >> 8);
            bus[i] += sample * voice->level >> 15;
            voice->phase += voice->step;
        }
        voice->level = voice->level * voice->decay >> 15;
    }
    for (int i = 0; i < FRAME; i++)
        out[i] = saturate(bus[i]);
}

static void run_biquad(struct biquad *f, i16 *samples, int count)
{
    i16 x1 = f->x1, x2 = f->x2, y1 = f->y1, y2 = f->y2;
    for (int i = 0; i < count; i++) {
        i16 x = samples[i];
        i64 sum = (i64)f->b0 * x + f->b1 * x1 + f->b2 * x2 - f->a1 * y1 - f->a2 * y2;
        x2 = x1, x1 = x;
        y2 = y1, y1 = saturate((i32)((sum + 8192) >> 14));
        samples[i] = y1;
    }
    f->x1 = x1, f->x2 = x2, f->y1 = y1, f->y2 = y2;
}

static i32 dot(const i16 *a, const i16 *b, int count)
{
    i32 sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void decimate(struct decimator *d, const i16 *in, i16 *out)
{
    memcpy(d->line + TAPS - 1, in, FRAME * sizeof *in);
    for (int i = 0; i < NARROW; i++)
        out[i] = saturate((dot(d->line + 2 * i, low_pass, TAPS) + 16384) >> 15);
    memcpy(d->line, d->line + FRAME, (TAPS - 1) * sizeof *in);
}

static void control_gain(struct gain_control *g, i16 *samples, int count)
{
    for (int i = 0; i < count; i++) {
        i32 size = samples[i] < 0 ? -samples[i] : samples[i];
        g->envelope += (size - g->envelope) >> (size > g->envelope ? 2 : 7);
        if (i % 16 == 0) {
            i32 wanted = 10000 * 256 / (g->envelope + 2000);
            g->gain += (wanted - g->gain) / 8;
        }
        samples[i] = saturate(samples[i] * g->gain >> 8);
    }
}

static void autocorrelate(const i16 *samples, i64 *lags)
{
    i16 shaped[NARROW];
    for (int i = 0; i < NARROW; i++)
        shaped[i] = (i16)(samples[i] * window[i] >> 15);
    for (int lag = 0; lag <= ORDER; lag++) {
        i64 sum = 0;
        for (int i = lag; i < NARROW; i++)
            sum += shaped[i] * shaped[i - lag];
        lags[lag] = sum;
    }
    /* A noise floor keeps the recursion stable on pure tones. */
    lags[0] += lags[0] / 1024 + 1;
}

/* Levinson-Durbin, with Q16 coefficients. Returns the order reached. */
static int fit_predictor(const i64 *lags, i32 *a)
{
    i64 error = lags[0];
    for (int m = 0; m < ORDER; m++) {
        i64 rest = lags[m + 1] * 65536;
        for (int j = 0; j < m; j++)
            rest -= a[j] * lags[m - j];
        i64 k = rest / error;
        if (k <= -65536 || k >= 65536)
            return m;
        for (int j = 0; j < (m + 1) / 2; j++) {
            i32 low = a[j], high = a[m - 1 - j];
            a[j] = low - (i32)(k * high >> 16);
            a[m - 1 - j] = high - (i32)(k * low >> 16);
        }
        a[m] = (i32)k;
        error -= error * (k * k >> 16) >> 16;
    }
    return ORDER;
}

static i32 predict(const i16 *next, const i32 *a, int order)
{
    i64 sum = 0;
    for (int j = 0; j < order; j++)
        sum += (i64)a[j] * next[-1 - j];
    return (i32)(sum >> 16);
}

/* Codes the frame without loss, as prediction residuals, and decodes it again. */
static u32 code_lossless(const i16 *samples)
{
    i64 lags[ORDER + 1];
    i32 a[ORDER], residuals[NARROW];
    i16 restored[NARROW];
    u32 bits = 0;
    autocorrelate(samples, lags);
    int order = fit_predictor(lags, a);
    for (int i = order; i < NARROW; i++) {
        residuals[i] = samples[i] - predict(samples + i, a, order);
        bits += 33 - (u32)__builtin_clz((u32)(residuals[i] < 0 ? -residuals[i] : residuals[i]) | 1);
    }
    memcpy(restored, samples, (size_t)order * sizeof *samples);
    for (int i = order; i < NARROW; i++)
        restored[i] = (i16)(residuals[i] + predict(restored + i, a, order));
    require(memcmp(restored, samples, sizeof restored) == 0, "the lossless round trip lost something");
    return bits;
}

static i32 codec_guess(const struct codec *c)
{
    return (7 * c->last - 4 * c->before_last) / 4;
}

static i16 codec_advance(struct codec *c, int code)
{
    static const u16 growth[8] = {230, 230, 230, 230, 307, 410, 512, 614};
    i32 change = (2 * (code & 7) + 1) * c->step / 2;
    i16 sample = saturate(codec_guess(c) + (code & 8 ? -change : change));
    c->before_last = c->last;
    c->last = sample;
    c->step = c->step * growth[code & 7] >> 8;
    c->step = c->step < 8 ? 8 : c->step > 6000 ? 6000 : c->step;
    return sample;
}

static void encode(struct codec *c, const i16 *samples, u8 *packet)
{
    for (int i = 0; i < NARROW; i++) {
        i32 miss = samples[i] - codec_guess(c), step = c->step * 4;
        int code = miss < 0 ? 8 : 0;
        if (miss < 0)
            miss = -miss;
        for (int bit = 4; bit; bit /= 2, step /= 2) {
            if (miss >= step) {
                code |= bit;
                miss -= step;
            }
        }
        codec_advance(c, code);
        packet[i / 2] = (u8)(i & 1 ? packet[i / 2] | code << 4 : code);
    }
}

static void decode(struct codec *c, const u8 *packet, i16 *samples)
{
    for (int i = 0; i < NARROW / 2; i++) {
        *samples++ = codec_advance(c, packet[i] & 15);
        *samples++ = codec_advance(c, packet[i] >> 4);
    }
}

static u32 run(u32 size)
{
    static struct biquad equaliser[] = {
        {.b0 = 16024, .b1 = -32048, .b2 = 16024, .a1 = -32040, .a2 = 15672},
        {.b0 = 17300, .b1 = -25440, .b2 = 10236, .a1 = -25440, .a2 = 11152},
        {.b0 = 3888, .b1 = 7776, .b2 = 3888, .a1 = -3800, .a2 = 2968},
    };
    static struct oscillator voices[VOICES];
    static struct decimator decimator;
    struct gain_control gain = {0, 256};
    struct codec sender = {0, 0, 64}, receiver = sender;
    u64 signal = 0, noise = 0;
    u32 sum = 0;

    make_tables();
    for (u32 round = 0; round < size; round++) {
        i16 wide[FRAME], narrow[NARROW], heard[NARROW];
        u8 packet[NARROW / 2];
        synthesize(voices, wide);
        for (int i = 0; i < COUNT(equaliser); i++)
            run_biquad(&equaliser[i], wide, FRAME);
        decimate(&decimator, wide, narrow);
        control_gain(&gain, narrow, NARROW);
        sum = mix(sum, code_lossless(narrow));

        encode(&sender, narrow, packet);
        decode(&receiver, packet, heard);
        require(sender.last == receiver.last && sender.step == receiver.step, "the codec lost step");
        for (int i = 0; i < NARROW; i++) {
            i64 miss = narrow[i] - heard[i];
            signal += (u64)(narrow[i] * narrow[i]);
            noise += (u64)(miss * miss);
        }
        sum = mix_bytes(sum, packet, sizeof packet);
    }
    require(noise < signal / 30, "the codec is too noisy");
    return sum;
}

WORKLOAD(audio, Numeric, 10, 25000, "fixed-point FIR and IIR filters, linear prediction and ADPCM");
