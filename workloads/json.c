/* Parses JSON documents into a tree, queries them by path and prints them again.
 * Printing must reach a fixed point, and broken documents must be refused. */
#include "support/workload.h"

enum { MAX_TEXT = 16384, MAX_VALUES = 2048, MAX_DEPTH = 24, MAX_DIGITS = 18 };

enum type { NULL_VALUE, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT };

enum error {
    NO_ERROR,
    UNEXPECTED_END,
    UNEXPECTED_CHARACTER,
    BAD_NUMBER,
    BAD_ESCAPE,
    TOO_DEEP,
    TOO_LARGE,
};

struct string {
    const u8 *bytes;
    int length;
};

struct value {
    enum type type;
    struct string key;
    struct value *next;
    union {
        bool truth;
        struct { i64 digits; int exponent; } number; /* decimal, so that it prints exactly */
        struct string string;
        struct value *first;
    };
};

struct parser {
    const u8 *at; /* the text ends with a zero byte */
    enum error error;
    int line, depth, values_used, bytes_used;
    struct value values[MAX_VALUES];
    u8 bytes[MAX_TEXT];
};

static bool reject(struct parser *p, enum error error)
{
    p->error = *p->at ? error : UNEXPECTED_END;
    return false;
}

static bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static int skip_space(struct parser *p)
{
    for (;; p->at++) {
        if (*p->at == '\n')
            p->line++;
        else if (*p->at != ' ' && *p->at != '\t' && *p->at != '\r')
            return *p->at;
    }
}

static bool parse_word(struct parser *p, const char *word)
{
    for (; *word; word++, p->at++)
        if (*p->at != (u8)*word)
            return reject(p, UNEXPECTED_CHARACTER);
    return true;
}

static bool parse_number(struct parser *p, struct value *value)
{
    bool negative = *p->at == '-', fraction = false;
    i64 digits = 0;
    int exponent = 0, count = 0;
    p->at += negative;
    if (!is_digit(*p->at) || (*p->at == '0' && is_digit(p->at[1])))
        return reject(p, BAD_NUMBER);
    for (;; p->at++) {
        if (is_digit(*p->at)) {
            if (++count > MAX_DIGITS)
                return reject(p, BAD_NUMBER);
            digits = digits * 10 + (*p->at - '0');
            exponent -= fraction;
        } else if (*p->at == '.' && !fraction && is_digit(p->at[1])) {
            fraction = true;
        } else {
            break;
        }
    }
    if (*p->at == 'e' || *p->at == 'E') {
        int sign = *++p->at == '-' ? -1 : 1, power = 0;
        if (*p->at == '-' || *p->at == '+')
            p->at++;
        do {
            if (!is_digit(*p->at) || power > 999)
                return reject(p, BAD_NUMBER);
            power = power * 10 + (*p->at++ - '0');
        } while (is_digit(*p->at));
        exponent += sign * power;
    }
    value->number.digits = negative ? -digits : digits;
    value->number.exponent = exponent;
    return true;
}

static bool parse_code_unit(struct parser *p, u32 *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        int lower = *p->at | 0x20;
        if (is_digit(*p->at))
            *unit = *unit * 16 + (u32)(*p->at - '0');
        else if (lower >= 'a' && lower <= 'f')
            *unit = *unit * 16 + (u32)(lower - 'a' + 10);
        else
            return reject(p, BAD_ESCAPE);
    }
    return true;
}

static u8 *put_utf8(u8 *out, u32 code)
{
    static const u8 lead[4] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (u8)(lead[more] | code >> 6 * more);
    while (more--)
        *out++ = (u8)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* Unescaping never lengthens a string, so `bytes` cannot overflow. */
static bool parse_string(struct parser *p, struct string *string)
{
    u8 *start = p->bytes + p->bytes_used, *out = start;
    for (p->at++; *p->at != '"';) {
        if (*p->at < ' ')
            return reject(p, UNEXPECTED_CHARACTER);
        if (*p->at != '\\') {
            *out++ = *p->at++;
            continue;
        }
        u32 code, low;
        switch (*++p->at) {
        case '"':
        case '\\':
        case '/': *out++ = *p->at; break;
        case 'b': *out++ = '\b'; break;
        case 'f': *out++ = '\f'; break;
        case 'n': *out++ = '\n'; break;
        case 'r': *out++ = '\r'; break;
        case 't': *out++ = '\t'; break;
        case 'u':
            p->at++;
            if (!parse_code_unit(p, &code))
                return false;
            if (code >> 10 == 0xd800 >> 10) {
                if (!parse_word(p, "\\u") || !parse_code_unit(p, &low))
                    return false;
                if (low >> 10 != 0xdc00 >> 10)
                    return reject(p, BAD_ESCAPE);
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            }
            out = put_utf8(out, code);
            continue;
        default: return reject(p, BAD_ESCAPE);
        }
        p->at++;
    }
    p->at++;
    *string = (struct string){start, (int)(out - start)};
    p->bytes_used += string->length;
    return true;
}

static bool parse_value(struct parser *p, struct value *value);

static bool parse_members(struct parser *p, struct value *parent, int closer)
{
    struct value **tail = &parent->first;
    *tail = NULL;
    if (++p->depth > MAX_DEPTH)
        return reject(p, TOO_DEEP);
    p->at++;
    while (skip_space(p) != closer) {
        if (parent->first && !parse_word(p, ","))
            return false;
        if (p->values_used == MAX_VALUES)
            return reject(p, TOO_LARGE);
        struct value *member = &p->values[p->values_used++];
        member->next = NULL;
        if (parent->type == OBJECT) {
            if (skip_space(p) != '"')
                return reject(p, UNEXPECTED_CHARACTER);
            if (!parse_string(p, &member->key))
                return false;
            skip_space(p);
            if (!parse_word(p, ":"))
                return false;
        }
        if (!parse_value(p, member))
            return false;
        *tail = member;
        tail = &member->next;
    }
    p->at++;
    p->depth--;
    return true;
}

static bool parse_value(struct parser *p, struct value *value)
{
    int c = skip_space(p);
    switch (c) {
    case '{': value->type = OBJECT; return parse_members(p, value, '}');
    case '[': value->type = ARRAY; return parse_members(p, value, ']');
    case '"': value->type = STRING; return parse_string(p, &value->string);
    case 'n': value->type = NULL_VALUE; return parse_word(p, "null");
    case 't':
    case 'f':
        value->type = BOOLEAN;
        value->truth = c == 't';
        return parse_word(p, value->truth ? "true" : "false");
    default:
        value->type = NUMBER;
        return c == '-' || is_digit(c) ? parse_number(p, value) : reject(p, UNEXPECTED_CHARACTER);
    }
}

static struct value *parse(struct parser *p, const char *text)
{
    p->at = (const u8 *)text;
    p->error = NO_ERROR;
    p->line = p->values_used = 1;
    p->depth = p->bytes_used = 0;
    if (parse_value(p, p->values) && skip_space(p))
        reject(p, UNEXPECTED_CHARACTER);
    return p->error ? NULL : p->values;
}

static char *print_integer(char *out, i64 value)
{
    char digits[20];
    int count = 0;
    if (value < 0) {
        *out++ = '-';
        value = -value;
    }
    do
        digits[count++] = (char)('0' + value % 10);
    while (value /= 10);
    while (count)
        *out++ = digits[--count];
    return out;
}

static char *print_string(char *out, struct string string)
{
    *out++ = '"';
    for (int i = 0; i < string.length; i++) {
        u8 c = string.bytes[i];
        if (c == '"' || c == '\\') {
            *out++ = '\\';
            *out++ = (char)c;
        } else if (c == '\n') {
            out = put_text(out, "\\n");
        } else if (c < ' ') {
            out = put_text(out, c < 16 ? "\\u000" : "\\u001");
            *out++ = "0123456789abcdef"[c & 15];
        } else {
            *(u8 *)out++ = c;
        }
    }
    *out++ = '"';
    return out;
}

static char *print_value(char *out, const struct value *value)
{
    switch (value->type) {
    case NULL_VALUE: return put_text(out, "null");
    case BOOLEAN: return put_text(out, value->truth ? "true" : "false");
    case STRING: return print_string(out, value->string);
    case NUMBER:
        out = print_integer(out, value->number.digits);
        if (value->number.exponent)
            out = print_integer(put_text(out, "e"), value->number.exponent);
        return out;
    default:
        *out++ = value->type == OBJECT ? '{' : '[';
        for (const struct value *member = value->first; member; member = member->next) {
            if (value->type == OBJECT)
                out = put_text(print_string(out, member->key), ":");
            out = print_value(out, member);
            if (member->next)
                *out++ = ',';
        }
        *out++ = value->type == OBJECT ? '}' : ']';
        return out;
    }
}

/* Sums the numbers' digits at a path such as "a.*.b", where * is any member. */
static i64 total_at(const struct value *value, const char *path)
{
    if (!*path)
        return value->type == NUMBER ? value->number.digits : 0;
    if (value->type != ARRAY && value->type != OBJECT)
        return 0;
    int length = 0;
    while (path[length] && path[length] != '.')
        length++;
    const char *rest = path + length + (path[length] == '.');
    i64 total = 0;
    for (const struct value *member = value->first; member; member = member->next)
        if (*path == '*' || (value->type == OBJECT && member->key.length == length &&
                             memcmp(member->key.bytes, path, (size_t)length) == 0))
            total += total_at(member, rest);
    return total;
}

static char *make_order(char *out, i64 *quantity)
{
    static const char *const notes[8] = {
        "null", "null", "\"leave at the door\"", "\"ring twice\\nthen wait\"",
        "\"caf\\u00e9 on the corner, 5\\u20AC\"", "\"the \\\"old\\\" mill\\t\\ud83c\\udf3e\"",
        "[[], {}, [1.5e-3, -2E+4]]", "{\"gift\": true, \"wrap\": {\"colour\": \"green\"}}",
    };
    static const char *const goods[4] = {"rye flour", "millstone", "sack", "sieve, fine mesh"};
    u32 bits = random_u32();
    out = put_decimal(put_text(out, "\n  {\n    \"id\": "), bits >> 12);
    out = put_text(out, bits & 8 ? ",\n    \"paid\": true" : ",\n    \"paid\": false");
    out = put_text(put_text(out, ",\n    \"note\": "), notes[bits & 7]);
    out = put_text(out, ",\n    \"lines\": [");
    for (int left = bits >> 4 & 3; left > 0; left--) {
        u32 line = random_u32();
        *quantity += line >> 27;
        out = put_text(put_text(out, "{\"item\": \""), goods[line & 3]);
        out = put_decimal(put_text(out, "\", \"quantity\": "), line >> 27);
        out = put_decimal(put_text(out, ", \"price\": "), line >> 2 & 1023);
        out = put_text(out, left > 1 ? ".95}, " : ".5}");
    }
    return put_text(out, "]\n  }");
}

static u32 run(u32 size)
{
    static struct parser parser;
    static char text[MAX_TEXT], first[MAX_TEXT], second[MAX_TEXT];
    u32 sum = 0;

    for (u32 round = 0; round < size; round++) {
        i64 quantity = 0;
        char *end = put_text(text, "{\"version\": 2, \"orders\": [");
        for (u32 left = 10 + random_below(20); left > 0; left--)
            end = put_text(make_order(end, &quantity), left > 1 ? "," : "\n]}\n");
        *end = 0;

        const struct value *root = parse(&parser, text);
        require(root, "refused a valid document");
        require(total_at(root, "orders.*.lines.*.quantity") == quantity, "wrong total");
        sum = mix(sum, (u32)total_at(root, "orders.*.lines.*.price"));
        size_t length = (size_t)(print_value(first, root) - first);
        first[length] = 0;

        root = parse(&parser, first);
        require(root, "refused a printed document");
        require(print_value(second, root) == second + length && memcmp(first, second, length) == 0,
                "a document changed in the round trip");
        sum = mix(mix(sum, (u32)length), (u32)parser.bytes_used);

        /* A raw control character is wrong anywhere, and so is an early end. */
        text[random_below((u32)(end - text) - 1)] = round & 1;
        require(!parse(&parser, text), "accepted a broken document");
        sum = mix(mix(sum, parser.error), (u32)parser.line);
    }
    return sum;
}

WORKLOAD(json, Branchy, 6, 14000, "JSON parser, path queries and printer");
