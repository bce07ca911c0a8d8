/* Integer linear algebra: inference in a quantized neural network, and exact
 * inversion and products of matrices modulo a prime. */
#include "support/workload.h"

enum { SIDE = 10, MAX_ACTIVATIONS = 1024, MAX_WEIGHTS = 2048, MAX_OUTPUTS = 16, CLASSES = 10 };
enum { MAX_ORDER = 16, PRIME = 1000000007 };

enum layer_kind { CONVOLUTION, POOL, DENSE };

/* Channels vary fastest. */
struct tensor {
    int side, channels;
    i8 *data;
};

struct layer {
    enum layer_kind kind;
    int outputs;
    bool rectify;
    i32 multiplier; /* Q16, from the accumulator back to 8 bits */
    i32 biases[MAX_OUTPUTS];
    i8 weights[MAX_WEIGHTS];
};

struct matrix {
    int order;
    u32 at[MAX_ORDER][MAX_ORDER];
};

static struct layer network[] = {
    {.kind = CONVOLUTION, .outputs = 6, .rectify = true, .multiplier = 200},
    {.kind = POOL},
    {.kind = CONVOLUTION, .outputs = 12, .rectify = true, .multiplier = 150},
    {.kind = DENSE, .outputs = 16, .rectify = true, .multiplier = 160},
    {.kind = DENSE, .outputs = CLASSES, .multiplier = 250},
};

/* out = a * transpose(b), two columns at a time so that each load of `a` is used twice. */
static void multiply_bytes(const i8 *a, const i8 *b, i32 *out, int rows, int columns, int depth)
{
    require(columns % 2 == 0 && columns * depth <= MAX_WEIGHTS, "bad layer shape");
    for (int row = 0; row < rows; row++, a += depth) {
        for (int column = 0; column < columns; column += 2) {
            const i8 *b0 = b + column * depth, *b1 = b0 + depth;
            i32 sum0 = 0, sum1 = 0;
            for (int k = 0; k < depth; k++) {
                sum0 += a[k] * b0[k];
                sum1 += a[k] * b1[k];
            }
            *out++ = sum0;
            *out++ = sum1;
        }
    }
}

static void requantize(const struct layer *layer, const i32 *sums, i8 *out, int rows)
{
    int lowest = layer->rectify ? 0 : INT8_MIN;
    for (int row = 0; row < rows; row++) {
        for (int i = 0; i < layer->outputs; i++) {
            i32 value = (i32)(((i64)(*sums++ + layer->biases[i]) * layer->multiplier + 32768) >> 16);
            *out++ = (i8)(value < lowest ? lowest : value > INT8_MAX ? INT8_MAX : value);
        }
    }
}

/* Lays each 3x3 patch out as a row, which turns a convolution into a product. */
static void gather_patches(const struct tensor *in, i8 *patches)
{
    int span = 3 * in->channels;
    for (int y = 0; y + 2 < in->side; y++) {
        for (int x = 0; x + 2 < in->side; x++) {
            for (int dy = 0; dy < 3; dy++, patches += span)
                memcpy(patches, in->data + ((y + dy) * in->side + x) * in->channels, (size_t)span);
        }
    }
}

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static void pool(const struct tensor *in, i8 *out)
{
    int right = in->channels, down = in->side * in->channels;
    for (int y = 0; y + 1 < in->side; y += 2) {
        for (int x = 0; x + 1 < in->side; x += 2) {
            const i8 *p = in->data + y * down + x * right;
            for (int c = 0; c < in->channels; c++, p++)
                *out++ = (i8)larger(larger(p[0], p[right]), larger(p[down], p[down + right]));
        }
    }
}

static struct tensor apply(const struct layer *layer, const struct tensor *in, i8 *out)
{
    static i8 patches[9 * MAX_ACTIVATIONS];
    static i32 sums[MAX_ACTIVATIONS];
    int side = in->side - 2;
    switch (layer->kind) {
    case POOL:
        pool(in, out);
        return (struct tensor){in->side / 2, in->channels, out};
    case CONVOLUTION:
        gather_patches(in, patches);
        multiply_bytes(patches, layer->weights, sums, side * side, layer->outputs, 9 * in->channels);
        break;
    case DENSE:
        side = 1;
        multiply_bytes(in->data, layer->weights, sums, 1, layer->outputs, in->side * in->side * in->channels);
        break;
    }
    requantize(layer, sums, out, side * side);
    return (struct tensor){side, layer->outputs, out};
}

static void fill_bytes(i8 *bytes, int count)
{
    for (int i = 0; i < count; i += 4) {
        u32 bits = random_u32();
        for (int k = 0; k < 4; k++)
            bytes[i + k] = (i8)((int)(bits >> 8 * k & 255) - 128);
    }
}

static u32 classify(u32 sum)
{
    static i8 buffers[2][MAX_ACTIVATIONS];
    struct tensor tensor = {SIDE, 3, buffers[1]};
    fill_bytes(tensor.data, SIDE * SIDE * 3);
    for (int i = 0; i < COUNT(network); i++)
        tensor = apply(&network[i], &tensor, buffers[i & 1]);
    require(tensor.side == 1 && tensor.channels == CLASSES, "wrong output shape");
    return mix_bytes(sum, tensor.data, CLASSES);
}

static u32 times(u32 a, u32 b)
{
    return (u32)((u64)a * b % PRIME);
}

static u32 minus(u32 a, u32 b)
{
    return a >= b ? a - b : a + PRIME - b;
}

static u32 reciprocal(u32 a)
{
    u32 result = 1;
    for (u32 exponent = PRIME - 2; exponent; exponent /= 2, a = times(a, a))
        if (exponent & 1)
            result = times(result, a);
    return result;
}

static void set_identity(struct matrix *m, int order)
{
    m->order = order;
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++)
            m->at[i][j] = i == j;
}

/* Sixteen products of residues fit in 64 bits, so one reduction per entry is enough. */
static void multiply(const struct matrix *a, const struct matrix *b, struct matrix *out)
{
    int n = out->order = a->order;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            u64 sum = 0;
            for (int k = 0; k < n; k++)
                sum += (u64)a->at[i][k] * b->at[k][j];
            out->at[i][j] = (u32)(sum % PRIME);
        }
    }
}

static void swap_rows(struct matrix *m, int a, int b)
{
    for (int j = 0; j < m->order; j++) {
        u32 held = m->at[a][j];
        m->at[a][j] = m->at[b][j];
        m->at[b][j] = held;
    }
}

/* Gauss-Jordan elimination. Returns the determinant; if that is 0, there is no inverse. */
static u32 invert(struct matrix m, struct matrix *inverse)
{
    int n = m.order;
    u32 determinant = 1;
    set_identity(inverse, n);
    for (int column = 0; column < n; column++) {
        int pivot = column;
        while (m.at[pivot][column] == 0)
            if (++pivot == n)
                return 0;
        if (pivot != column) {
            swap_rows(&m, pivot, column);
            swap_rows(inverse, pivot, column);
            determinant = PRIME - determinant;
        }
        determinant = times(determinant, m.at[column][column]);
        u32 scale = reciprocal(m.at[column][column]);
        for (int j = 0; j < n; j++) {
            m.at[column][j] = times(m.at[column][j], scale);
            inverse->at[column][j] = times(inverse->at[column][j], scale);
        }
        for (int row = 0; row < n; row++) {
            u32 factor = m.at[row][column];
            if (row == column || factor == 0)
                continue;
            for (int j = column; j < n; j++)
                m.at[row][j] = minus(m.at[row][j], times(factor, m.at[column][j]));
            for (int j = 0; j < n; j++)
                inverse->at[row][j] = minus(inverse->at[row][j], times(factor, inverse->at[column][j]));
        }
    }
    return determinant;
}

static u32 solve(u32 sum, int order, bool singular)
{
    static struct matrix m, inverse, square, product;
    m.order = order;
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++)
            m.at[i][j] = random_below(4) ? random_below(PRIME) : 0;
    if (singular)
        memcpy(m.at[order - 1], m.at[1], sizeof m.at[0]);

    u32 determinant = invert(m, &inverse);
    require(!singular || determinant == 0, "inverted a singular matrix");
    if (determinant == 0)
        return mix(sum, 0);
    multiply(&m, &m, &square);
    multiply(&square, &inverse, &product);
    for (int i = 0; i < order; i++) {
        require(memcmp(product.at[i], m.at[i], (size_t)order * sizeof(u32)) == 0, "wrong inverse");
        sum = mix(sum, square.at[i][i]);
    }
    return mix(sum, determinant);
}

static u32 run(u32 size)
{
    u32 sum = 0;
    for (struct layer *layer = network; layer < network + COUNT(network); layer++) {
        fill_bytes(layer->weights, layer->kind == POOL ? 0 : MAX_WEIGHTS);
        for (int i = 0; i < layer->outputs; i++)
            layer->biases[i] = (i32)random_below(4096) - 2048;
    }
    for (u32 round = 0; round < size; round++) {
        sum = classify(sum);
        sum = solve(sum, 10 + round % 7, round % 5 == 4);
    }
    return sum;
}

WORKLOAD(matrix, Numeric, 7, 21000, "8-bit neural network inference and modular matrix inversion");
