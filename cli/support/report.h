/* Results on standard output, as aligned text or as one JSON object with the same keys.
 * NaN stands for "not known": it prints as "-" or null. */
#ifndef CLI_SUPPORT_REPORT_H
#define CLI_SUPPORT_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In place of a number of decimals. */
#define AS_BYTES (-1)
#define AS_YES_NO (-2)

typedef struct report_column {
    const char *key;
    const char *heading; /* For the text form. */
    int decimals;
} report_column;

typedef struct report {
    bool is_json;
    bool has_started, needs_comma, in_section, in_table;
    const report_column *columns;
    size_t column_count;
    const char *label_key;
    int label_width;
} report;

/* Starts a group of facts and tables, and ends the one before. */
void report_section(report *out, const char *key);

/* `text` may be NULL or "", for not known. It need not be valid UTF-8. */
void report_text(report *out, const char *key, const char *text);
void report_count(report *out, const char *key, uint64_t count);
void report_number(report *out, const char *key, double value, int decimals);
void report_bytes(report *out, const char *key, uint64_t bytes);
void report_flag(report *out, const char *key, bool flag);

/* Starts a table, which lasts until the next fact or section. With a `label_key`, each row opens
 * with a text of up to `label_width` characters. */
void report_table(report *out, const char *key, const char *label_key, int label_width,
                  const report_column *columns, size_t column_count);
void report_row(report *out, const char *label, const double *values);

/* Starts a list of texts, which lasts as a table does. As JSON, each is an object with its
 * `message` and a number that may be null. */
void report_list(report *out, const char *key);
void report_item(report *out, const char *number_key, const uint64_t *number, const char *message);

void report_finish(report *out);

#endif
