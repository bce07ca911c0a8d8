/* Compares two revisions of a source file with Myers' algorithm, writes the
 * difference as a unified patch, then parses and applies that patch. */
#include "support/workload.h"

enum { MAX_LINES = 256, MAX_TEXT = 16384, BUCKETS = 256, CONTEXT = 2 };

enum patch_error { APPLIED, BAD_HEADER, BAD_LINE, MISMATCH, OUT_OF_RANGE };

struct line {
    const char *text;
    int length; /* with its newline */
};

struct file {
    struct line lines[MAX_LINES];
    u16 classes[MAX_LINES]; /* equal lines share a class */
    bool changed[MAX_LINES + 1];
    int count;
};

struct classifier {
    u16 buckets[BUCKETS], next[2 * MAX_LINES + 1];
    u32 hashes[2 * MAX_LINES + 1];
    struct line examples[2 * MAX_LINES + 1];
    int count;
};

struct box {
    int left, top, right, bottom;
};

static bool same_line(struct line a, struct line b)
{
    return a.length == b.length && memcmp(a.text, b.text, (size_t)a.length) == 0;
}

static u16 classify(struct classifier *c, struct line line, u32 hash)
{
    u16 *bucket = &c->buckets[hash % BUCKETS];
    for (u16 id = *bucket; id; id = c->next[id])
        if (c->hashes[id] == hash && same_line(c->examples[id], line))
            return id;
    u16 id = (u16)++c->count;
    c->hashes[id] = hash;
    c->examples[id] = line;
    c->next[id] = *bucket;
    return *bucket = id;
}

static void load(struct file *file, const char *text, struct classifier *classifier)
{
    for (file->count = 0; *text; file->count++) {
        require(file->count < MAX_LINES, "too many lines");
        const char *start = text;
        u32 hash = 0;
        for (; *text != '\n'; text++) {
            require(*text, "no newline at the end of the file");
            hash = hash * 31 + (u8)*text;
        }
        file->lines[file->count] = (struct line){start, (int)(++text - start)};
        file->classes[file->count] = classify(classifier, file->lines[file->count], hash);
    }
    memset(file->changed, 0, sizeof file->changed);
}

/* Searches from both corners until the paths meet, at a point on a shortest edit script. */
static void find_middle(const u16 *a, const u16 *b, struct box box, int *middle_x, int *middle_y)
{
    static int furthest[2][2 * MAX_LINES + 5];
    int *forward = furthest[0] + MAX_LINES + 2, *backward = furthest[1] + MAX_LINES + 2;
    int width = box.right - box.left, height = box.bottom - box.top, delta = width - height;
    forward[1] = backward[1] = 0;
    for (int d = 0;; d++) {
        for (int k = -d; k <= d; k += 2) {
            bool down = k == -d || (k != d && forward[k - 1] < forward[k + 1]);
            int x = down ? forward[k + 1] : forward[k - 1] + 1;
            while (x < width && x - k < height && a[box.left + x] == b[box.top + x - k])
                x++;
            forward[k] = x;
            if ((delta & 1) && delta - k > -d && delta - k < d && x + backward[delta - k] >= width) {
                *middle_x = box.left + x;
                *middle_y = box.top + x - k;
                return;
            }
        }
        for (int k = -d; k <= d; k += 2) {
            bool up = k == -d || (k != d && backward[k - 1] < backward[k + 1]);
            int x = up ? backward[k + 1] : backward[k - 1] + 1;
            while (x < width && x - k < height && a[box.right - 1 - x] == b[box.bottom - 1 - x + k])
                x++;
            backward[k] = x;
            if (!(delta & 1) && delta - k >= -d && delta - k <= d && x + forward[delta - k] >= width) {
                *middle_x = box.right - x;
                *middle_y = box.bottom - x + k;
                return;
            }
        }
    }
}

static void compare(struct file *old, struct file *new, struct box box)
{
    const u16 *a = old->classes, *b = new->classes;
    while (box.left < box.right && box.top < box.bottom && a[box.left] == b[box.top])
        box.left++, box.top++;
    while (box.left < box.right && box.top < box.bottom && a[box.right - 1] == b[box.bottom - 1])
        box.right--, box.bottom--;
    if (box.left == box.right || box.top == box.bottom) {
        while (box.left < box.right)
            old->changed[box.left++] = true;
        while (box.top < box.bottom)
            new->changed[box.top++] = true;
        return;
    }
    int x, y;
    find_middle(a, b, box, &x, &y);
    compare(old, new, (struct box){box.left, box.top, x, y});
    compare(old, new, (struct box){x, y, box.right, box.bottom});
}

static char *put_line(char *out, struct line line)
{
    memcpy(out, line.text, (size_t)line.length);
    return out + line.length;
}

static char *put_range(char *out, const char *prefix, int first, int end)
{
    out = put_decimal(put_text(out, prefix), (u32)first + 1);
    return put_decimal(put_text(out, ","), (u32)(end - first));
}

static char *write_hunk(char *out, const struct file *old, const struct file *new, struct box hunk)
{
    out = put_range(out, "@@ -", hunk.left, hunk.right);
    out = put_text(put_range(out, " +", hunk.top, hunk.bottom), " @@\n");
    for (int x = hunk.left, y = hunk.top; x < hunk.right || y < hunk.bottom;) {
        if (old->changed[x]) {
            out = put_line(put_text(out, "-"), old->lines[x++]);
        } else if (new->changed[y]) {
            out = put_line(put_text(out, "+"), new->lines[y++]);
        } else {
            out = put_line(put_text(out, " "), old->lines[x++]);
            y++;
        }
    }
    return out;
}

static char *write_patch(char *out, const struct file *old, const struct file *new)
{
    for (int x = 0, y = 0; x < old->count || y < new->count;) {
        if (!old->changed[x] && !new->changed[y]) {
            x++, y++;
            continue;
        }
        int before = x < y ? x : y, quiet = 0;
        if (before > CONTEXT)
            before = CONTEXT;
        struct box hunk = {x - before, y - before, 0, 0};
        while ((x < old->count || y < new->count) && quiet <= 2 * CONTEXT) {
            if (old->changed[x])
                x++, quiet = 0;
            else if (new->changed[y])
                y++, quiet = 0;
            else
                x++, y++, quiet++;
        }
        int excess = quiet > CONTEXT ? quiet - CONTEXT : 0;
        hunk.right = x - excess;
        hunk.bottom = y - excess;
        out = write_hunk(out, old, new, hunk);
    }
    return out;
}

/* Like scanf: each # in the format reads a number. Returns the rest of the text, or NULL. */
static const char *scan(const char *text, const char *format, int *numbers)
{
    for (; *format; format++) {
        if (*format != '#') {
            if (*text++ != *format)
                return NULL;
            continue;
        }
        const char *start = text;
        for (*numbers = 0; *text >= '0' && *text <= '9' && text - start < 6; text++)
            *numbers = *numbers * 10 + (*text - '0');
        if (text == start)
            return NULL;
        numbers++;
    }
    return text;
}

static enum patch_error apply_patch(const struct file *old, const char *patch, char *out)
{
    int next = 0;
    while (*patch) {
        int header[4];
        if (!(patch = scan(patch, "@@ -#,# +#,# @@\n", header)))
            return BAD_HEADER;
        int first = header[0] - 1, old_left = header[1], new_left = header[3];
        if (first < next || first + old_left > old->count)
            return OUT_OF_RANGE;
        while (next < first)
            out = put_line(out, old->lines[next++]);

        while (old_left || new_left) {
            char mark = *patch++;
            if (mark != ' ' && mark != '-' && mark != '+')
                return BAD_LINE;
            struct line line = {patch, 0};
            while (*patch && *patch++ != '\n') {}
            line.length = (int)(patch - line.text);
            if (mark != '+' && (old_left-- == 0 || !same_line(line, old->lines[next++])))
                return MISMATCH;
            if (mark != '-') {
                if (new_left-- == 0)
                    return MISMATCH;
                out = put_line(out, line);
            }
        }
    }
    while (next < old->count)
        out = put_line(out, old->lines[next++]);
    *out = 0;
    return APPLIED;
}

static char *make_line(char *out)
{
    static const char *const shapes[8][2] = {
        {"}", ""}, {"", ""}, {"  return 0;", ""}, {"  if (n > ", ") {"},
        {"  sum += a[", "];"}, {"  step(p, ", ");"}, {"int f", "(void) {"}, {"  n = ", ";"},
    };
    u32 bits = random_u32();
    out = put_text(out, shapes[bits & 7][0]);
    if (*shapes[bits & 7][1])
        out = put_text(put_decimal(out, bits >> 27), shapes[bits & 7][1]);
    *out++ = '\n';
    return out;
}

/* Returns the lines added and removed, which a shortest script cannot exceed. */
static int revise(const struct file *old, char *out)
{
    int edits = 0;
    for (int i = 0, lines = 0; i <= old->count; i++) {
        u32 dice = random_below(32);
        int added = dice < 2 || i == 0 ? 1 : dice == 2 ? 3 : 0;
        for (; added && lines + old->count - i < MAX_LINES - 30; added--, lines++, edits++)
            out = make_line(out);
        if (i == old->count)
            break;
        if (dice == 0 || dice > 27) {
            edits++;
        } else {
            out = put_line(out, old->lines[i]);
            lines++;
        }
    }
    *out = 0;
    return edits;
}

static u32 run(u32 size)
{
    static char texts[2][MAX_TEXT], patch[2 * MAX_TEXT], patched[MAX_TEXT];
    static struct file old, new;
    static struct classifier classifier;
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        char *before = texts[round & 1], *after = texts[~round & 1];
        if (round % 8 == 0) {
            char *end = before;
            for (int i = 0; i < 200; i++)
                end = make_line(end);
            *end = 0;
        }
        classifier.count = 0;
        memset(classifier.buckets, 0, sizeof classifier.buckets);
        load(&old, before, &classifier);
        int edits = revise(&old, after), changes = 0;
        load(&new, after, &classifier);

        compare(&old, &new, (struct box){0, 0, old.count, new.count});
        for (int i = 0; i < MAX_LINES; i++)
            changes += old.changed[i] + new.changed[i];
        require(changes <= edits, "the script is not the shortest");

        char *end = write_patch(patch, &old, &new);
        *end = 0;
        require(apply_patch(&old, patch, patched) == APPLIED, "the patch does not apply");
        require(strcmp(patched, after) == 0, "the patch gives another file");
        sum = mix(mix(sum, (u32)changes), (u32)(end - patch));
        sum = mix(sum, apply_patch(&new, patch, patched));
    }
    return sum;
}

WORKLOAD(diff, Branchy, 6, 8000, "Myers line diff, unified patches and their application");
