/* Reversi against itself: iterative deepening, principal-variation search, a
 * transposition table, and an evaluator chosen by the stage of the game. */
#include "support/workload.h"

/* Ten cells to a row and a border all round, so that rays need no bounds tests. */
enum { ROW = 10, CELLS = 100, FIRST = 11, LAST = 88, MAX_MOVES = 60, MAX_FLIPS = 24 };
enum { EMPTY, BLACK, WHITE, BORDER };
enum { PASS = 0, WIN = 10000, UNBOUNDED = 30000, TABLE_SIZE = 1024, NODE_BUDGET = 60 };

enum bound { EXACT, AT_LEAST, AT_MOST };

struct position {
    u8 cells[CELLS];
    int side, discs[3];
    u32 hash;
};

struct move {
    u8 cell, flip_count, flips[MAX_FLIPS];
};

struct entry {
    u32 hash;
    i16 score;
    u8 depth, bound, best;
};

struct engine {
    int (*evaluate)(const struct position *);
    struct entry table[TABLE_SIZE];
    int history[CELLS];
    u32 nodes;
};

static const i8 directions[8] = {-ROW - 1, -ROW, -ROW + 1, -1, 1, ROW - 1, ROW, ROW + 1};

static u32 keys[3][CELLS];
static i8 weights[CELLS];

static int opponent(int side)
{
    return BLACK + WHITE - side;
}

static void make_tables(void)
{
    static const i8 quadrant[4][4] = {{40, -8, 6, 3}, {-8, -16, -2, -1}, {6, -2, 2, 1}, {3, -1, 1, 0}};
    for (int y = 0; y < 8; y++) {
        for (int x = 0; x < 8; x++) {
            int cell = FIRST + y * ROW + x;
            weights[cell] = quadrant[y < 4 ? y : 7 - y][x < 4 ? x : 7 - x];
            keys[BLACK][cell] = random_u32();
            keys[WHITE][cell] = random_u32();
        }
    }
}

static void set_cell(struct position *p, int cell, int colour)
{
    p->hash ^= keys[p->cells[cell]][cell] ^ keys[colour][cell];
    p->discs[p->cells[cell]]--;
    p->discs[colour]++;
    p->cells[cell] = (u8)colour;
}

static void switch_side(struct position *p)
{
    p->side = opponent(p->side);
    p->hash = ~p->hash;
}

static void new_game(struct position *p)
{
    *p = (struct position){.side = BLACK, .discs = {64, 0, 0}};
    for (int cell = 0; cell < CELLS; cell++)
        if (cell < FIRST || cell > LAST || cell % ROW == 0 || cell % ROW == ROW - 1)
            p->cells[cell] = BORDER;
    set_cell(p, 44, WHITE);
    set_cell(p, 55, WHITE);
    set_cell(p, 45, BLACK);
    set_cell(p, 54, BLACK);
}

static int captured_along(const struct position *p, int cell, int step, int side)
{
    int count = 0;
    for (cell += step; p->cells[cell] == opponent(side); cell += step)
        count++;
    return p->cells[cell] == side ? count : 0;
}

static bool is_legal(const struct position *p, int cell, int side)
{
    if (p->cells[cell] != EMPTY)
        return false;
    for (int d = 0; d < 8; d++)
        if (captured_along(p, cell, directions[d], side))
            return true;
    return false;
}

static int list_moves(const struct position *p, int side, u8 *moves)
{
    int count = 0;
    for (int cell = FIRST; cell <= LAST; cell++)
        if (is_legal(p, cell, side))
            moves[count++] = (u8)cell;
    return count;
}

static void play(struct position *p, int cell, struct move *move)
{
    move->cell = (u8)cell;
    move->flip_count = 0;
    if (cell != PASS) {
        for (int d = 0; d < 8; d++) {
            for (int n = captured_along(p, cell, directions[d], p->side); n > 0; n--) {
                int flipped = cell + n * directions[d];
                move->flips[move->flip_count++] = (u8)flipped;
                set_cell(p, flipped, p->side);
            }
        }
        set_cell(p, cell, p->side);
    }
    switch_side(p);
}

static void take_back(struct position *p, const struct move *move)
{
    for (int i = 0; i < move->flip_count; i++)
        set_cell(p, move->flips[i], p->side);
    if (move->cell != PASS)
        set_cell(p, move->cell, EMPTY);
    switch_side(p);
}

static int disc_lead(const struct position *p)
{
    return p->discs[p->side] - p->discs[opponent(p->side)];
}

/* Early on, few discs in good places beat many. */
static int evaluate_opening(const struct position *p)
{
    int score = 0;
    for (int cell = FIRST; cell <= LAST; cell++) {
        if (p->cells[cell] == p->side)
            score += weights[cell];
        else if (p->cells[cell] == opponent(p->side))
            score -= weights[cell];
    }
    return score - disc_lead(p);
}

/* Discs in an unbroken line from a corner can never be flipped. */
static int anchored(const struct position *p, int corner, int step)
{
    int owner = p->cells[corner], count = 0;
    if (owner == EMPTY)
        return 0;
    for (int cell = corner; p->cells[cell] == owner; cell += step)
        count++;
    return owner == p->side ? count : -count;
}

static int evaluate_ending(const struct position *p)
{
    static const i8 edges[8][2] = {{11, 1}, {11, ROW},  {18, -1}, {18, ROW},
                                   {81, 1}, {81, -ROW}, {88, -1}, {88, -ROW}};
    int score = disc_lead(p);
    for (int i = 0; i < COUNT(edges); i++)
        score += 6 * anchored(p, edges[i][0], edges[i][1]);
    return score;
}

static int evaluate_middle(const struct position *p)
{
    return evaluate_opening(p) + evaluate_ending(p);
}

static void pick_next(const struct engine *e, u8 *moves, int count, int favourite)
{
    int best = 0, best_merit = -UNBOUNDED;
    for (int i = 0; i < count; i++) {
        int merit = moves[i] == favourite ? UNBOUNDED : e->history[moves[i]] + weights[moves[i]];
        if (merit > best_merit) {
            best = i;
            best_merit = merit;
        }
    }
    u8 held = moves[0];
    moves[0] = moves[best];
    moves[best] = held;
}

static int search(struct engine *e, struct position *p, int depth, int alpha, int beta, int *choice)
{
    e->nodes++;
    if (depth == 0)
        return e->evaluate(p);

    struct entry *entry = &e->table[p->hash % TABLE_SIZE];
    int favourite = entry->hash == p->hash ? entry->best : PASS;
    if (favourite != PASS && !choice && entry->depth >= depth) {
        if (entry->bound == EXACT || (entry->bound == AT_LEAST && entry->score >= beta) ||
            (entry->bound == AT_MOST && entry->score <= alpha))
            return entry->score;
    }

    u8 moves[MAX_MOVES];
    int count = list_moves(p, p->side, moves);
    if (count == 0) {
        int lead = disc_lead(p);
        if (list_moves(p, opponent(p->side), moves) == 0)
            return lead > 0 ? WIN + lead : lead < 0 ? lead - WIN : 0;
        moves[count++] = PASS;
    }

    int best = -UNBOUNDED, best_cell = PASS, floor = alpha;
    for (int i = 0; i < count && alpha < beta; i++) {
        struct move move;
        pick_next(e, moves + i, count - i, favourite);
        play(p, moves[i], &move);
        int ceiling = i == 0 || depth == 1 ? beta : alpha + 1;
        int score = -search(e, p, depth - 1, -ceiling, -alpha, NULL);
        if (score >= ceiling && score < beta)
            score = -search(e, p, depth - 1, -beta, -alpha, NULL);
        take_back(p, &move);
        if (score > best) {
            best = score;
            best_cell = moves[i];
        }
        if (score > alpha)
            alpha = score;
    }
    if (best >= beta)
        e->history[best_cell] += depth * depth;
    enum bound bound = best >= beta ? AT_LEAST : best <= floor ? AT_MOST : EXACT;
    *entry = (struct entry){p->hash, (i16)best, (u8)depth, (u8)bound, (u8)best_cell};
    if (choice)
        *choice = best_cell;
    return best;
}

static int think(struct engine *e, struct position *p, int *score)
{
    int empties = p->discs[EMPTY], choice = PASS;
    u32 hash = p->hash;
    e->evaluate = empties > 40 ? evaluate_opening : empties > 16 ? evaluate_middle : evaluate_ending;
    e->nodes = 0;
    for (int cell = FIRST; cell <= LAST; cell++)
        e->history[cell] /= 2;
    for (int depth = 1; depth <= empties + 1 && e->nodes < NODE_BUDGET; depth++)
        *score = search(e, p, depth, -UNBOUNDED, UNBOUNDED, &choice);
    require(p->hash == hash && p->discs[EMPTY] == empties, "the search changed the position");
    require(choice == PASS || is_legal(p, choice, p->side), "chose an illegal move");
    return choice;
}

static u32 count_games(struct position *p, int depth)
{
    u8 moves[MAX_MOVES];
    int count = list_moves(p, p->side, moves);
    if (depth == 1)
        return (u32)count;
    u32 games = 0;
    for (int i = 0; i < count; i++) {
        struct move move;
        play(p, moves[i], &move);
        games += count_games(p, depth - 1);
        take_back(p, &move);
    }
    return games;
}

static u32 run(u32 size)
{
    static struct engine engine;
    struct position p;
    struct move move;
    u32 sum = 0;

    make_tables();
    new_game(&p);
    require(count_games(&p, 3) == 56, "wrong number of openings");
    for (u32 round = 0; round < size; round++) {
        /* Random moves between the searches reach every stage within a few rounds. */
        if (p.discs[EMPTY] < 9 || round % 8 == 0)
            new_game(&p);
        for (int i = 0; i < 8; i++) {
            u8 moves[MAX_MOVES];
            int count = list_moves(&p, p.side, moves);
            play(&p, count ? moves[random_below((u32)count)] : PASS, &move);
        }
        int score = 0, cell = think(&engine, &p, &score);
        play(&p, cell, &move);
        sum = mix(mix(mix(sum, (u32)cell), (u32)score), engine.nodes);
    }
    return sum;
}

WORKLOAD(reversi, Calls, 6, 6000, "game-tree search with alpha-beta and a transposition table");
