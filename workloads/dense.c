/* Least squares by the normal equations, as a library of dense linear algebra
 * would do it: the routines know their matrices only as pointers and strides. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { SAMPLES = 1200, FEATURES = 128, TARGETS = 8, BLOCK = 32 };

struct matrix {
    int rows, columns, stride;
    double *cells;
};

#define ROUTINE __attribute__((noinline)) static

static double *row(const struct matrix *m, int index) { return m->cells + index * m->stride; }

static struct matrix part(const struct matrix *m, int top, int left, int rows, int columns)
{
    return (struct matrix){rows, columns, m->stride, row(m, top) + left};
}

/* c += scale * a * b */
ROUTINE void multiply(struct matrix *c, double scale, const struct matrix *a, const struct matrix *b)
{
    for (int i = 0; i < c->rows; i++)
        for (int k = 0; k < a->columns; k++)
            for (int j = 0; j < c->columns; j++)
                row(c, i)[j] += scale * row(a, i)[k] * row(b, k)[j];
}

/* c = a * b transposed, by inner products. */
ROUTINE void multiply_rows(struct matrix *c, const struct matrix *a, const struct matrix *b)
{
    for (int i = 0; i < c->rows; i++)
        for (int j = 0; j < c->columns; j++) {
            double sum = 0;
            for (int k = 0; k < a->columns; k++)
                sum += row(a, i)[k] * row(b, j)[k];
            row(c, i)[j] = sum;
        }
}

ROUTINE void transpose(struct matrix *to, const struct matrix *from)
{
    for (int i = 0; i < from->rows; i++)
        for (int j = 0; j < from->columns; j++)
            row(to, j)[i] = row(from, i)[j];
}

/* Leaves the factor in the lower triangle. */
ROUTINE void cholesky(struct matrix *a)
{
    for (int k = 0; k < a->rows; k++) {
        require(row(a, k)[k] > 0, "the matrix is not positive definite");
        row(a, k)[k] = __builtin_sqrt(row(a, k)[k]);
        for (int i = k + 1; i < a->rows; i++)
            row(a, i)[k] /= row(a, k)[k];
        for (int i = k + 1; i < a->rows; i++)
            for (int j = k + 1; j <= i; j++)
                row(a, i)[j] -= row(a, i)[k] * row(a, j)[k];
    }
}

ROUTINE void substitute(const struct matrix *factor, struct matrix *x)
{
    for (int i = 0; i < x->rows; i++)
        for (int j = 0; j < x->columns; j++) {
            for (int k = 0; k < i; k++)
                row(x, i)[j] -= row(factor, i)[k] * row(x, k)[j];
            row(x, i)[j] /= row(factor, i)[i];
        }
    for (int i = x->rows - 1; i >= 0; i--)
        for (int j = 0; j < x->columns; j++) {
            for (int k = i + 1; k < x->rows; k++)
                row(x, i)[j] -= row(factor, k)[i] * row(x, k)[j];
            row(x, i)[j] /= row(factor, i)[i];
        }
}

static double arena[2 * SAMPLES * (FEATURES + TARGETS) + FEATURES * (FEATURES + 2 * TARGETS)];

static struct matrix allocate(int rows, int columns, double **next)
{
    struct matrix m = {rows, columns, columns, *next};
    *next += rows * columns;
    return m;
}

static void randomise(struct matrix *m)
{
    for (int i = 0; i < m->rows; i++)
        for (int j = 0; j < m->columns; j++)
            row(m, i)[j] = random_unit() - 0.5;
}

static u32 run(u32 size)
{
    double *next = arena;
    struct matrix samples = allocate(SAMPLES, FEATURES, &next), features = allocate(FEATURES, SAMPLES, &next);
    struct matrix targets = allocate(SAMPLES, TARGETS, &next), series = allocate(TARGETS, SAMPLES, &next);
    struct matrix gram = allocate(FEATURES, FEATURES, &next);
    struct matrix truth = allocate(FEATURES, TARGETS, &next), fit = allocate(FEATURES, TARGETS, &next);
    u32 sum = 0;
    for (u32 round = 0; round < size; round++) {
        randomise(&samples);
        randomise(&truth);
        memset(targets.cells, 0, SAMPLES * TARGETS * sizeof(double));
        multiply(&targets, 1, &samples, &truth);
        transpose(&features, &samples);
        transpose(&series, &targets);

        /* Only the blocks on and below the diagonal are needed. */
        memset(gram.cells, 0, FEATURES * FEATURES * sizeof(double));
        for (int top = 0; top < FEATURES; top += BLOCK) {
            struct matrix c = part(&gram, top, 0, BLOCK, top + BLOCK);
            struct matrix a = part(&features, top, 0, BLOCK, SAMPLES);
            multiply(&c, 1, &a, &samples);
        }
        multiply_rows(&fit, &features, &series);
        cholesky(&gram);
        substitute(&gram, &fit);
        for (int i = 0; i < FEATURES * TARGETS; i++) {
            require(__builtin_fabs(fit.cells[i] - truth.cells[i]) < 1e-9, "the fit is wrong");
            sum = mix_double(sum, fit.cells[i]);
        }
    }
    return sum;
}

WORKLOAD(dense, Float, 1, 30, "least squares with dense products and Cholesky, through pointers");
