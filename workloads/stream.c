/* Passes over columns of measurements that no cache holds: a calibration, a
 * blend, a running total, one channel of interleaved frames, and a selection. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { LENGTH = 1000003, CHANNELS = 16 };

#define PASS __attribute__((noinline)) static

PASS void calibrate(double *out, const double *in, double gain, double offset, int length)
{
    for (int i = 0; i < length; i++)
        out[i] = gain * in[i] + offset;
}

PASS void blend(double *out, const double *a, const double *b, double weight, int length)
{
    for (int i = 0; i < length; i++)
        out[i] = a[i] + weight * b[i];
}

PASS void accumulate(double *out, const double *in, int length)
{
    double total = 0;
    for (int i = 0; i < length; i++)
        out[i] = total += in[i];
}

PASS double channel_energy(const double *frames, int channel, int length)
{
    double energy = 0;
    for (int i = channel; i < length; i += CHANNELS)
        energy += frames[i] * frames[i];
    return energy;
}

PASS int select_above(u32 *indices, const double *in, double threshold, int length)
{
    int count = 0;
    for (int i = 0; i < length; i++)
        if (in[i] > threshold)
            indices[count++] = (u32)i;
    return count;
}

static u32 run(u32 size)
{
    static double raw[LENGTH], calibrated[LENGTH], blended[LENGTH];
    static u32 peaks[LENGTH];
    u32 sum = 0;
    for (int i = 0; i < LENGTH; i++)
        raw[i] = random_unit();
    for (u32 round = 0; round < size; round++) {
        /* The length is not known to the compiler. */
        int length = LENGTH - (int)random_below(8);
        calibrate(calibrated, raw, 1 + random_unit(), -0.5, length);
        blend(blended, raw, calibrated, 0.25, length);
        int count = select_above(peaks, blended, 1.1, length);
        require(count > 0 && count < length / 4, "the peaks are not rare");
        accumulate(calibrated, blended, length);
        sum = mix_double(mix(sum, peaks[count / 2]), calibrated[length - 1]);
        for (int channel = 0; channel < CHANNELS; channel += 5)
            sum = mix_double(sum, channel_energy(blended, channel, length));
        memcpy(blended, raw, (size_t)length * sizeof raw[0]);
        sum = mix_double(sum, blended[length / 2]);
    }
    return sum;
}

WORKLOAD(stream, Memory, 1, 50, "streaming and strided passes over 24 MB");
