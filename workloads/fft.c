/* A spectrum analyser and convolver in double precision: finds the tones in a
 * noisy signal, then filters it by multiplying spectra. */
#include "support/workload.h"

enum { MAX_POINTS = 512, TAPS = 31, TONES = 3 };

#define PI 3.14159265358979323846

struct complex {
    double re, im;
};

enum window { HANN, HAMMING, BLACKMAN, WINDOW_KINDS };

struct peak {
    double bin, power;
};

static struct complex twiddles[MAX_POINTS];

static struct complex add(struct complex a, struct complex b)
{
    return (struct complex){a.re + b.re, a.im + b.im};
}

static struct complex subtract(struct complex a, struct complex b)
{
    return (struct complex){a.re - b.re, a.im - b.im};
}

static struct complex multiply(struct complex a, struct complex b)
{
    return (struct complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static double norm(struct complex a)
{
    return a.re * a.re + a.im * a.im;
}

/* e^(i angle) for |angle| <= pi, by its series: libm's results vary between hosts. */
static struct complex unit(double angle)
{
    double square = angle * angle, cosine = 1, sine = 1;
    for (int k = 28; k > 0; k -= 2) {
        cosine = 1 - cosine * square / (k * (k - 1));
        sine = 1 - sine * square / (k * (k + 1));
    }
    return (struct complex){cosine, sine * angle};
}

static void make_twiddles(void)
{
    enum { QUARTER = MAX_POINTS / 4 };
    for (int i = 0; i < QUARTER; i++)
        twiddles[i] = unit(-2 * PI * i / MAX_POINTS);
    for (int i = QUARTER; i < MAX_POINTS; i++)
        twiddles[i] = (struct complex){twiddles[i - QUARTER].im, -twiddles[i - QUARTER].re};
}

static void bit_reverse(struct complex *x, int n)
{
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n / 2;
        for (; j & bit; bit /= 2)
            j ^= bit;
        j |= bit;
        if (i < j) {
            struct complex held = x[i];
            x[i] = x[j];
            x[j] = held;
        }
    }
}

/* Radix 4, after one radix-2 pass when n is an odd power of two. */
static void transform(struct complex *x, int n)
{
    require(n >= 2 && n <= MAX_POINTS && (n & (n - 1)) == 0, "unsupported length");
    bit_reverse(x, n);
    int span = 1;
    if (__builtin_ctz((u32)n) & 1) {
        for (int i = 0; i < n; i += 2) {
            struct complex a = x[i], b = x[i + 1];
            x[i] = add(a, b);
            x[i + 1] = subtract(a, b);
        }
        span = 2;
    }
    for (; span < n; span *= 4) {
        int stride = MAX_POINTS / (4 * span);
        for (int k = 0; k < span; k++) {
            struct complex w1 = twiddles[k * stride];
            struct complex w2 = twiddles[2 * k * stride];
            struct complex w3 = twiddles[3 * k * stride];
            for (int i = k; i < n; i += 4 * span) {
                struct complex a = x[i];
                struct complex b = multiply(x[i + span], w2);
                struct complex c = multiply(x[i + 2 * span], w1);
                struct complex d = multiply(x[i + 3 * span], w3);
                struct complex even_sum = add(a, b), even_difference = subtract(a, b);
                struct complex odd_sum = add(c, d), turned = {c.im - d.im, d.re - c.re};
                x[i] = add(even_sum, odd_sum);
                x[i + span] = add(even_difference, turned);
                x[i + 2 * span] = subtract(even_sum, odd_sum);
                x[i + 3 * span] = subtract(even_difference, turned);
            }
        }
    }
}

static void inverse_transform(struct complex *x, int n)
{
    for (int i = 0; i < n; i++)
        x[i].im = -x[i].im;
    transform(x, n);
    double scale = 1.0 / n;
    for (int i = 0; i < n; i++)
        x[i] = (struct complex){x[i].re * scale, -x[i].im * scale};
}

static double window_at(enum window kind, int i, int n)
{
    int phase = i * (MAX_POINTS / n);
    double cosine = twiddles[phase].re;
    switch (kind) {
    case HANN: return 0.5 - 0.5 * cosine;
    case HAMMING: return 0.54 - 0.46 * cosine;
    default: return 0.42 - 0.5 * cosine + 0.08 * twiddles[2 * phase % MAX_POINTS].re;
    }
}

/* Keeps the strongest local maxima, each refined by a parabola through three bins. */
static void find_peaks(const struct complex *spectrum, int n, struct peak *peaks)
{
    static double magnitude[MAX_POINTS / 2];
    for (int i = 0; i < n / 2; i++)
        magnitude[i] = __builtin_sqrt(norm(spectrum[i]));
    for (int i = 0; i < TONES; i++)
        peaks[i] = (struct peak){0, 0};
    for (int i = 1; i < n / 2 - 1; i++) {
        double left = magnitude[i - 1], top = magnitude[i], right = magnitude[i + 1];
        if (top <= left || top < right || top * top <= peaks[TONES - 1].power)
            continue;
        struct peak peak = {i + 0.5 * (left - right) / (left - 2 * top + right), top * top};
        int at = TONES - 1;
        for (; at > 0 && peaks[at - 1].power < peak.power; at--)
            peaks[at] = peaks[at - 1];
        peaks[at] = peak;
    }
}

static u32 analyse(u32 sum, const double *signal, int n, enum window kind, const double *tones)
{
    static struct complex x[MAX_POINTS];
    double time_energy = 0, frequency_energy = 0;
    for (int i = 0; i < n; i++) {
        x[i] = (struct complex){signal[i] * window_at(kind, i, n), 0};
        time_energy += x[i].re * x[i].re;
    }
    transform(x, n);
    for (int i = 0; i < n; i++)
        frequency_energy += norm(x[i]);
    require(__builtin_fabs(frequency_energy / n - time_energy) < 1e-8, "energy is not conserved");

    struct peak peaks[TONES];
    find_peaks(x, n, peaks);
    for (int i = 0; i < TONES; i++) {
        require(__builtin_fabs(peaks[i].bin - tones[i]) < 0.5, "missed a tone");
        sum = mix_double(sum, peaks[i].bin);
    }
    return sum;
}

static u32 convolve(u32 sum, const double *signal, int n, const double *taps)
{
    static struct complex x[MAX_POINTS], response[MAX_POINTS];
    for (int i = 0; i < n; i++) {
        x[i] = (struct complex){signal[i], 0};
        response[i] = (struct complex){i < TAPS ? taps[i] : 0, 0};
    }
    transform(x, n);
    transform(response, n);
    for (int i = 0; i < n; i++)
        x[i] = multiply(x[i], response[i]);
    inverse_transform(x, n);

    for (int i = 0; i < n; i += 19) {
        double direct = 0;
        for (int k = 0; k < TAPS; k++)
            direct += taps[k] * signal[(i - k + n) % n];
        require(__builtin_fabs(direct - x[i].re) < 1e-9, "differs from direct convolution");
        sum = mix_double(sum, x[i].re);
    }
    return sum;
}

/* Tones get a band each and falling amplitudes, so their peaks come in a known order. */
static void make_signal(double *signal, int n, double *tones)
{
    for (int i = 0; i < n; i++)
        signal[i] = 0.1 * (random_unit() - 0.5);
    for (int t = 0; t < TONES; t++) {
        tones[t] = n * (0.03 + 0.15 * t + 0.1 * random_unit());
        struct complex phasor = {1.0 / (t + 1), 0}, step = unit(2 * PI * tones[t] / n);
        for (int i = 0; i < n; i++) {
            signal[i] += phasor.re;
            phasor = multiply(phasor, step);
        }
    }
}

static u32 run(u32 size)
{
    static double signal[MAX_POINTS];
    double tones[TONES], taps[TAPS];
    u32 sum = 0;

    make_twiddles();
    for (u32 round = 0; round < size; round++) {
        int n = MAX_POINTS >> (round & 1);
        make_signal(signal, n, tones);
        sum = analyse(sum, signal, n, (enum window)(round % WINDOW_KINDS), tones);
        for (int k = 0; k < TAPS; k++)
            taps[k] = (random_unit() - 0.5) / (k + 1);
        sum = convolve(sum, signal, n, taps);
    }
    return sum;
}

WORKLOAD(fft, Float, 6, 20000, "radix-4 FFT for spectrum analysis and fast convolution");
