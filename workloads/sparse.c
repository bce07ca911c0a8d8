/* Conjugate gradients on a network of resistors, in compressed rows. Most
 * links are local, as in a mesh, and some reach anywhere. */
#define WORKLOAD_LARGE
#include "support/workload.h"

enum { NODES = 120000, LINKS = 4 * NODES, ENTRIES = 2 * LINKS, NEIGHBOURHOOD = 600, STEPS = 4 };

struct network {
    u32 starts[NODES + 1], columns[ENTRIES];
    double values[ENTRIES], diagonal[NODES];
};

static u32 other_end(u32 node)
{
    u32 distance = 1 + random_below(random_below(8) ? NEIGHBOURHOOD : NODES - 1);
    return (node + distance) % NODES;
}

static void build(struct network *net)
{
    static u32 ends[LINKS], filled[NODES];
    for (u32 link = 0; link < LINKS; link++) {
        ends[link] = other_end(link % NODES);
        net->starts[link % NODES + 1]++;
        net->starts[ends[link] + 1]++;
    }
    for (u32 node = 0; node < NODES; node++) {
        net->starts[node + 1] += net->starts[node];
        /* A leak to the ground makes the system definite. */
        net->diagonal[node] = 0.25;
    }
    for (u32 link = 0; link < LINKS; link++) {
        double conductance = 0.5 + random_unit();
        u32 pair[2] = {link % NODES, ends[link]};
        for (int side = 0; side < 2; side++) {
            u32 node = pair[side], entry = net->starts[node] + filled[node]++;
            net->columns[entry] = pair[1 - side];
            net->values[entry] = -conductance;
            net->diagonal[node] += conductance;
        }
    }
}

__attribute__((noinline)) static void apply(const struct network *net, const double *in, double *out)
{
    for (u32 node = 0; node < NODES; node++) {
        double sum = net->diagonal[node] * in[node];
        for (u32 entry = net->starts[node]; entry < net->starts[node + 1]; entry++)
            sum += net->values[entry] * in[net->columns[entry]];
        out[node] = sum;
    }
}

/* Improves the voltages, and returns the share of the weighted residual that is left. */
static double solve(const struct network *net, const double *currents, double *voltages)
{
    static double residual[NODES], direction[NODES], image[NODES];
    double error = 0;
    apply(net, voltages, image);
    for (u32 i = 0; i < NODES; i++) {
        residual[i] = currents[i] - image[i];
        direction[i] = residual[i] / net->diagonal[i];
        error += residual[i] * direction[i];
    }
    double first_error = error;
    for (int step = 0; step < STEPS; step++) {
        double curvature = 0, next_error = 0;
        apply(net, direction, image);
        for (u32 i = 0; i < NODES; i++)
            curvature += direction[i] * image[i];
        double length = error / curvature;
        for (u32 i = 0; i < NODES; i++) {
            voltages[i] += length * direction[i];
            residual[i] -= length * image[i];
            next_error += residual[i] * residual[i] / net->diagonal[i];
        }
        double turn = next_error / error;
        for (u32 i = 0; i < NODES; i++)
            direction[i] = residual[i] / net->diagonal[i] + turn * direction[i];
        error = next_error;
    }
    return error / first_error;
}

static u32 run(u32 size)
{
    static struct network net;
    static double currents[NODES], voltages[NODES];
    u32 sum = 0;
    build(&net);
    for (u32 round = 0; round < size; round++) {
        for (int change = 0; change < 1000; change++) {
            u32 node = random_below(NODES);
            currents[node] = random_unit() - 0.5;
        }
        double left = solve(&net, currents, voltages);
        require(left < 0.5, "the solver does not converge");
        sum = mix_double(mix_double(sum, left), voltages[random_below(NODES)]);
    }
    return sum;
}

WORKLOAD(sparse, Memory, 1, 20, "conjugate gradients on a sparse matrix of 12 MB");
