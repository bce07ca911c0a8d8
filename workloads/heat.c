/* Heat flow in a plate, by implicit time steps. Each step solves a Helmholtz
 * equation with conjugate gradients, preconditioned by a multigrid cycle whose
 * coarsest level is solved by LU decomposition. */
#include "support/workload.h"

/* Grids include their boundary, which stays at zero. */
enum { SIDE = 25, CELLS = SIDE * SIDE, LEVELS = 3, COARSE = 5, UNKNOWNS = COARSE * COARSE };
enum { MAX_ITERATIONS = 30, HEATERS = 3 };

/* The operator is centre * u - (the sum of u's four neighbours). */
struct level {
    int side;
    double centre;
    double solution[CELLS], right[CELLS], residual[CELLS];
};

struct solver {
    struct level levels[LEVELS];
    double lu[UNKNOWNS][UNKNOWNS];
    int pivots[UNKNOWNS];
};

struct heater {
    double x, y, dx, dy, power;
};

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *to, double factor, const double *from, int count)
{
    for (int i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static bool decompose(double a[UNKNOWNS][UNKNOWNS], int *pivots)
{
    for (int k = 0; k < UNKNOWNS; k++) {
        int best = k;
        for (int i = k + 1; i < UNKNOWNS; i++)
            if (__builtin_fabs(a[i][k]) > __builtin_fabs(a[best][k]))
                best = i;
        if (a[best][k] == 0)
            return false;
        pivots[k] = best;
        for (int j = 0; best != k && j < UNKNOWNS; j++) {
            double held = a[k][j];
            a[k][j] = a[best][j];
            a[best][j] = held;
        }
        for (int i = k + 1; i < UNKNOWNS; i++) {
            a[i][k] /= a[k][k];
            if (a[i][k] != 0)
                add_scaled(&a[i][k + 1], -a[i][k], &a[k][k + 1], UNKNOWNS - k - 1);
        }
    }
    return true;
}

static void substitute(const struct solver *s, double *x)
{
    for (int i = 0; i < UNKNOWNS; i++) {
        double held = x[s->pivots[i]];
        x[s->pivots[i]] = x[i];
        x[i] = held - dot(s->lu[i], x, i);
    }
    for (int i = UNKNOWNS - 1; i >= 0; i--)
        x[i] = (x[i] - dot(&s->lu[i][i + 1], x + i + 1, UNKNOWNS - i - 1)) / s->lu[i][i];
}

static void prepare(struct solver *s, double inertia)
{
    for (int i = 0, side = SIDE; i < LEVELS; i++, side = side / 2 + 1, inertia *= 4) {
        s->levels[i].side = side;
        s->levels[i].centre = 4 + inertia;
    }
    require(s->levels[LEVELS - 1].side == COARSE + 2, "the levels do not fit");
    memset(s->lu, 0, sizeof s->lu);
    for (int i = 0; i < UNKNOWNS; i++) {
        s->lu[i][i] = s->levels[LEVELS - 1].centre;
        if (i % COARSE)
            s->lu[i][i - 1] = s->lu[i - 1][i] = -1;
        if (i >= COARSE)
            s->lu[i][i - COARSE] = s->lu[i - COARSE][i] = -1;
    }
    require(decompose(s->lu, s->pivots), "the coarse matrix is singular");
}

static void apply(const struct level *level, const double *u, double *out)
{
    int n = level->side;
    for (int y = 1; y < n - 1; y++)
        for (int i = y * n + 1; i < (y + 1) * n - 1; i++)
            out[i] = level->centre * u[i] - u[i - 1] - u[i + 1] - u[i - n] - u[i + n];
}

static void find_residual(const struct level *level, const double *u, const double *right, double *out)
{
    int n = level->side;
    for (int y = 1; y < n - 1; y++)
        for (int i = y * n + 1; i < (y + 1) * n - 1; i++)
            out[i] = right[i] - level->centre * u[i] + u[i - 1] + u[i + 1] + u[i - n] + u[i + n];
}

/* Gauss-Seidel on one colour of the checkerboard. */
static void relax(struct level *level, int colour)
{
    int n = level->side;
    double *u = level->solution, inverse = 1 / level->centre;
    for (int y = 1; y < n - 1; y++)
        for (int i = y * n + 1 + ((y + colour) & 1); i < (y + 1) * n - 1; i += 2)
            u[i] = (level->right[i] + u[i - 1] + u[i + 1] + u[i - n] + u[i + n]) * inverse;
}

static void coarsen(const struct level *fine, struct level *coarse)
{
    int n = fine->side, m = coarse->side;
    for (int y = 1; y < m - 1; y++) {
        for (int x = 1; x < m - 1; x++) {
            const double *r = fine->residual + 2 * y * n + 2 * x;
            coarse->right[y * m + x] = r[0] + 0.5 * (r[-1] + r[1] + r[-n] + r[n]) +
                                       0.25 * (r[-n - 1] + r[-n + 1] + r[n - 1] + r[n + 1]);
        }
    }
}

static void refine(const struct level *coarse, struct level *fine)
{
    int n = fine->side, m = coarse->side;
    for (int y = 0; y < m - 1; y++) {
        for (int x = 0; x < m - 1; x++) {
            const double *c = coarse->solution + y * m + x;
            double *u = fine->solution + 2 * y * n + 2 * x;
            u[0] += c[0];
            u[1] += 0.5 * (c[0] + c[1]);
            u[n] += 0.5 * (c[0] + c[m]);
            u[n + 1] += 0.25 * (c[0] + c[1] + c[m] + c[m + 1]);
        }
    }
}

static void cycle(struct solver *s, int depth)
{
    struct level *level = &s->levels[depth];
    int n = level->side;
    if (depth == LEVELS - 1) {
        double x[UNKNOWNS];
        for (int y = 0; y < COARSE; y++)
            memcpy(x + y * COARSE, level->right + (y + 1) * n + 1, COARSE * sizeof *x);
        substitute(s, x);
        for (int y = 0; y < COARSE; y++)
            memcpy(level->solution + (y + 1) * n + 1, x + y * COARSE, COARSE * sizeof *x);
        return;
    }
    /* The colours go in mirrored order, as conjugate gradients need a symmetric preconditioner. */
    memset(level->solution, 0, (size_t)(n * n) * sizeof(double));
    relax(level, 0);
    relax(level, 1);
    find_residual(level, level->solution, level->right, level->residual);
    coarsen(level, level + 1);
    cycle(s, depth + 1);
    refine(level + 1, level);
    relax(level, 1);
    relax(level, 0);
}

/* Improves u in place. Returns the iterations taken, or -1. */
static int solve(struct solver *s, double *u, const double *right, double tolerance)
{
    static double direction[CELLS], image[CELLS];
    struct level *top = &s->levels[0];
    double *residual = top->right, *improved = top->solution, last = 0;
    find_residual(top, u, right, residual);
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        if (dot(residual, residual, CELLS) < tolerance * tolerance)
            return iteration;
        cycle(s, 0);
        double fit = dot(residual, improved, CELLS), keep = iteration ? fit / last : 0;
        for (int i = 0; i < CELLS; i++)
            direction[i] = improved[i] + keep * direction[i];
        apply(top, direction, image);
        double step = fit / dot(direction, image, CELLS);
        add_scaled(u, step, direction, CELLS);
        add_scaled(residual, -step, image, CELLS);
        last = fit;
    }
    return -1;
}

static void bounce(double *position, double *speed)
{
    if (*position + *speed < 1 || *position + *speed >= SIDE - 2)
        *speed = -*speed;
    *position += *speed;
}

static void deposit(struct heater *heater, double *right)
{
    bounce(&heater->x, &heater->dx);
    bounce(&heater->y, &heater->dy);
    int column = (int)heater->x, row = (int)heater->y;
    double fx = heater->x - column, fy = heater->y - row, *cell = right + row * SIDE + column;
    cell[0] += heater->power * (1 - fx) * (1 - fy);
    cell[1] += heater->power * fx * (1 - fy);
    cell[SIDE] += heater->power * (1 - fx) * fy;
    cell[SIDE + 1] += heater->power * fx * fy;
}

/* What goes in must be stored or leave through the edges. */
static double imbalance(const double *u, const double *right, double inertia)
{
    double total = 0;
    for (int i = 0; i < CELLS; i++)
        total += right[i] - inertia * u[i];
    for (int i = 1; i < SIDE - 1; i++)
        total -= u[SIDE + i] + u[(SIDE - 2) * SIDE + i] + u[i * SIDE + 1] + u[i * SIDE + SIDE - 2];
    return __builtin_fabs(total);
}

static u32 run(u32 size)
{
    static struct solver solver;
    static double plate[CELLS], right[CELLS];
    struct heater heaters[HEATERS];
    u32 sum = 0;

    for (int i = 0; i < HEATERS; i++) {
        heaters[i].x = heaters[i].y = 4 + 7 * i;
        heaters[i].dx = 3 * random_unit() - 1.5;
        heaters[i].dy = 3 * random_unit() - 1.5;
        heaters[i].power = 5 + 10 * random_unit();
    }
    for (u32 round = 0; round < size; round++) {
        double inertia = 0.02 + 0.1 * random_unit();
        prepare(&solver, inertia);
        for (int i = 0; i < CELLS; i++)
            right[i] = inertia * plate[i];
        for (int i = 0; i < HEATERS; i++)
            deposit(&heaters[i], right);

        int iterations = solve(&solver, plate, right, 1e-4);
        require(iterations >= 0, "the solver did not converge");
        require(imbalance(plate, right, inertia) < 1e-4 * SIDE, "heat is not conserved");
        sum = mix_double(mix(sum, (u32)iterations), dot(plate, plate, CELLS));
    }
    return sum;
}

WORKLOAD(heat, Float, 4, 12000, "multigrid stencils, conjugate gradients and LU decomposition");
