/* Splits one row of delimited text into cells. */
#ifndef FORMATS_CSV_CSV_ROW_H
#define FORMATS_CSV_CSV_ROW_H

#include "formats/stream/reader.h"
#include "formats/stream/text_source.h"
#include "formats/text/span.h"

/* Room for the largest vector beside other columns. */
#define CSV_MAX_COLUMNS 20000

typedef struct csv_dialect {
    char delimiter;    /* ' ' stands for any run of spaces and tabs. */
    bool has_quotes;   /* A quoted cell may hold delimiters and span lines. */
    bool has_brackets; /* A list in brackets is one cell, even without quotes. */
} csv_dialect;

typedef struct csv_row {
    text_position start;
    uint64_t lines;
    bool has_hash;    /* It is one line that starts with '#', so it may be a comment. */
    size_t width;     /* All the cells. */
    size_t count;     /* Up to the last cell that is not empty. */
    span *cells;      /* Trimmed and without their quotes. */
    text_buffer text; /* The cells, end to end. */
} csv_row;

bool csv_row_init(csv_row *row, data_error *error);
void csv_row_free(csv_row *row);

read_result csv_row_read(csv_row *row, text_source *source, csv_dialect dialect, data_error *error);

/* Whether the row looks blank, like a comment, or like the frame that an SQL client draws. */
bool csv_row_is_filler(const csv_row *row, skip_reason *reason);

/* An empty span beyond the last cell. */
span csv_cell(const csv_row *row, size_t column);

#endif
