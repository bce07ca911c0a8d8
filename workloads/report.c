/* A report on a server's log in ordinary C: most of the work is the C
 * library's formatting, scanning, sorting, searching and allocation. */
#define WORKLOAD_LARGE
#define WORKLOAD_HOSTED
#include "support/workload.h"

#include <ctype.h>

enum { REQUESTS = 2500, PAGES = 700, LINE = 160 };

struct request {
    char *path;
    int status;
    long bytes;
    double seconds;
};

struct page {
    const char *path;
    int requests, failures;
    double seconds;
};

struct text {
    char *bytes;
    size_t length, room;
};

static void *present(void *block)
{
    require(block, "out of memory");
    return block;
}

static void append(struct text *text, const char *line)
{
    size_t length = strlen(line);
    if (text->length + length >= text->room) {
        text->room = 2 * (text->length + length);
        text->bytes = present(realloc(text->bytes, text->room));
    }
    strcpy(text->bytes + text->length, line);
    text->length += length;
}

static struct text write_log(void)
{
    static const char *const folders[] = {"Shop", "blog/2026", "API/v2/users", "static/img"};
    struct text log = {0};
    for (int i = 0; i < REQUESTS; i++) {
        char line[LINE];
        u32 host = random_u32(), page = random_below(1 + random_below(PAGES));
        int status = random_below(12) ? 200 : 404;
        u32 bytes = random_below(90000);
        snprintf(line, sizeof line, "10.%u.%u.%u GET /%s/%x.html?visit=%d %d %u %.4f\n", host >> 24,
                 host >> 16 & 255, host & 255, folders[page % 4], page * 2749, i, status, bytes, 3 * random_unit());
        append(&log, line);
    }
    return log;
}

static struct request parse(const char *line)
{
    struct request request;
    char path[LINE], *rest;
    int used = 0;
    require(sscanf(line, "%*s GET %159s %d%n", path, &request.status, &used) == 2, "a line is malformed");
    request.bytes = strtol(line + used, &rest, 10);
    request.seconds = strtod(rest, NULL);
    path[strcspn(path, "?")] = 0;
    for (char *at = path; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    request.path = strcpy(present(malloc(strlen(path) + 1)), path);
    return request;
}

/* Both kinds of record begin with their path. */
static int by_path(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int by_demand(const void *a, const void *b)
{
    int more = ((const struct page *)b)->requests - ((const struct page *)a)->requests;
    return more ? more : by_path(a, b);
}

static struct text summarise(const struct request *requests, size_t count)
{
    struct page *pages = present(calloc(count, sizeof *pages));
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        pages[i].path = requests[i].path;
    qsort(pages, count, sizeof *pages, by_path);
    for (size_t i = 0; i < count; i++)
        if (!distinct || by_path(&pages[i], &pages[distinct - 1]))
            pages[distinct++] = pages[i];
    for (const struct request *request = requests; request < requests + count; request++) {
        struct page *page = present(bsearch(request, pages, distinct, sizeof *pages, by_path));
        page->requests++;
        page->failures += request->status >= 400;
        page->seconds += request->seconds * (double)request->bytes / 1000;
    }

    struct text report = {0};
    qsort(pages, distinct, sizeof *pages, by_demand);
    for (const struct page *page = pages; page < pages + distinct; page++) {
        char line[LINE];
        const char *kind = strstr(page->path, "/api/") ? "call" : strrchr(page->path, '.') + 1;
        snprintf(line, sizeof line, "%-32s %-5s %5d %5.1f%% %.5g\n", page->path, kind, page->requests,
                 100.0 * page->failures / page->requests, page->seconds / page->requests);
        append(&report, line);
    }
    free(pages);
    return report;
}

static u32 run(u32 size)
{
    u32 sum = 0;
    for (u32 round = 0; round < size; round++) {
        struct text log = write_log();
        struct request *requests = present(malloc(REQUESTS * sizeof *requests));
        size_t count = 0;
        for (char *line = strtok(log.bytes, "\n"); line; line = strtok(NULL, "\n"))
            requests[count++] = parse(line);
        require(count == REQUESTS, "lines have been lost");
        struct text report = summarise(requests, count);
        sum = mix_bytes(sum, report.bytes, report.length);
        while (count)
            free(requests[--count].path);
        free(requests), free(report.bytes), free(log.bytes);
    }
    return sum;
}

WORKLOAD(report, Library, 1, 50, "a report on a server's log, with printf, scanf, qsort and malloc");
