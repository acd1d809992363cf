/* Prints as it goes, so that a long run shows each result when it has it. */
#include "cli/support/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define KEY_WIDTH 28
#define LEAST_COLUMN_WIDTH 9

/* The length of the valid UTF-8 character at `text`, or 0. */
static size_t character_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t code = text[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    return is_overlong || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

static void put_text(const report *out, const char *text)
{
    if (!text || !*text) {
        printf("%s", out->is_json ? "null" : "-");
        return;
    }
    printf("%s", out->is_json ? "\"" : "");
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = character_length(at);
        bool is_control = *at < ' ' || *at == 0x7f;
        if ((length == 0 || is_control) && out->is_json)
            printf("\\u%04x", length ? *at : 0xfffd);
        else if (length == 0 || is_control)
            putchar('?');
        else if (out->is_json && (*at == '"' || *at == '\\'))
            printf("\\%c", *at);
        else
            printf("%.*s", (int)length, (const char *)at);
        at += length ? length : 1;
    }
    printf("%s", out->is_json ? "\"" : "");
}

static void put_value(const report *out, double value, int decimals, int width)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    if (!isfinite(value)) {
        printf("%*s", width, out->is_json ? "null" : "-");
    } else if (decimals == AS_YES_NO) {
        const char *word = value != 0 ? "yes" : "no";
        printf("%*s", width, !out->is_json ? word : value != 0 ? "true" : "false");
    } else if (decimals == AS_BYTES && !out->is_json) {
        size_t unit = 0;
        for (; value >= 1024 && unit < 4; unit++)
            value /= 1024;
        char text[48];
        (void)snprintf(text, sizeof text, "%.*f %s", value != floor(value) && unit > 0, value,
                       units[unit]);
        printf("%*s", width, text);
    } else {
        /* Scripts get two more decimals than people. */
        printf("%*.*f", width, decimals <= 0 ? 0 : decimals + (out->is_json ? 2 : 0), value);
    }
}

static void end_table(report *out)
{
    if (out->in_table && out->is_json)
        putchar(']');
    out->needs_comma |= out->in_table;
    out->in_table = false;
}

static void put_json_key(report *out, const char *key)
{
    printf("%s\"%s\":", !out->has_started ? "{" : out->needs_comma ? "," : "", key);
    out->has_started = out->needs_comma = true;
}

/* Returns the width printed. */
static int put_words(const char *key)
{
    for (const char *at = key; *at; at++)
        putchar(*at == '_' ? ' ' : *at);
    return (int)strlen(key);
}

static void start_fact(report *out, const char *key)
{
    end_table(out);
    if (out->is_json) {
        put_json_key(out, key);
        return;
    }
    out->has_started = true;
    printf("%s", out->in_section ? "  " : "");
    int width = put_words(key);
    printf("%*s", width < KEY_WIDTH ? KEY_WIDTH - width : 1, "");
}

static void end_line(const report *out)
{
    if (!out->is_json)
        putchar('\n');
    /* A forked child must not inherit unwritten output. */
    (void)fflush(stdout);
}

static void end_section(report *out)
{
    end_table(out);
    if (out->in_section && out->is_json)
        putchar('}');
    out->needs_comma |= out->in_section;
    out->in_section = false;
}

void report_section(report *out, const char *key)
{
    end_section(out);
    if (out->is_json) {
        put_json_key(out, key);
        putchar('{');
    } else {
        printf("%s%c", out->has_started ? "\n" : "", key[0] - 'a' + 'A');
        put_words(key + 1);
    }
    out->has_started = out->in_section = true;
    out->needs_comma = false;
    end_line(out);
}

void report_text(report *out, const char *key, const char *text)
{
    start_fact(out, key);
    put_text(out, text);
    end_line(out);
}

void report_count(report *out, const char *key, uint64_t count)
{
    start_fact(out, key);
    printf("%" PRIu64, count);
    end_line(out);
}

void report_number(report *out, const char *key, double value, int decimals)
{
    start_fact(out, key);
    put_value(out, value, decimals, 0);
    end_line(out);
}

void report_bytes(report *out, const char *key, uint64_t bytes)
{
    report_number(out, key, (double)bytes, AS_BYTES);
}

void report_flag(report *out, const char *key, bool flag)
{
    report_number(out, key, flag, AS_YES_NO);
}

static int column_width(const report_column *column)
{
    int width = (int)strlen(column->heading);
    int least = column->decimals == AS_BYTES ? LEAST_COLUMN_WIDTH : LEAST_COLUMN_WIDTH - 3;
    return 2 + (width > least ? width : least);
}

void report_table(report *out, const char *key, const char *label_key, int label_width,
                  const report_column *columns, size_t column_count)
{
    end_table(out);
    out->columns = columns;
    out->column_count = column_count;
    out->label_key = label_key;
    out->label_width = label_width;
    if (out->is_json) {
        put_json_key(out, key);
        putchar('[');
    } else {
        if (label_key)
            printf("  %-*s", label_width, label_key);
        for (size_t i = 0; i < column_count; i++)
            printf("%*s", column_width(&columns[i]), columns[i].heading);
    }
    out->in_table = true;
    out->needs_comma = false;
    end_line(out);
}

void report_row(report *out, const char *label, const double *values)
{
    if (out->is_json) {
        printf("%s{", out->needs_comma ? "," : "");
        out->needs_comma = false;
    }
    if (out->label_key && out->is_json) {
        put_json_key(out, out->label_key);
        put_text(out, label);
    } else if (out->label_key) {
        printf("  %-*s", out->label_width, label);
    }
    for (size_t i = 0; i < out->column_count; i++) {
        const report_column *column = &out->columns[i];
        if (out->is_json)
            put_json_key(out, column->key);
        put_value(out, values[i], column->decimals, out->is_json ? 0 : column_width(column));
    }
    if (out->is_json)
        putchar('}');
    end_line(out);
}

void report_list(report *out, const char *key)
{
    end_table(out);
    if (out->is_json) {
        put_json_key(out, key);
        putchar('[');
    }
    out->in_table = true;
    out->needs_comma = false;
}

void report_item(report *out, const char *number_key, const uint64_t *number, const char *message)
{
    if (out->is_json) {
        printf("%s{\"%s\":", out->needs_comma ? "," : "", number_key);
        if (number)
            printf("%" PRIu64, *number);
        printf("%s,\"message\":", number ? "" : "null");
    }
    put_text(out, message);
    if (out->is_json)
        putchar('}');
    out->needs_comma = true;
    end_line(out);
}

void report_finish(report *out)
{
    end_section(out);
    if (out->is_json && out->has_started)
        printf("}\n");
    out->has_started = false;
}
