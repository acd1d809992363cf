/* Splits one row of delimited text into cells. */
#ifndef FORMATS_CSV_CSV_ROW_H
#define FORMATS_CSV_CSV_ROW_H

#include "formats/stream/reader.h"
#include "formats/stream/text_source.h"
#include "formats/text/span.h"

/* Room for the largest vector beside other columns. */
#define CSV_MAX_COLUMNS 20000

typedef struct csv_row {
    uint64_t line;
    bool is_comment;  /* It starts with '#', which is not part of the first cell. */
    size_t count;     /* Up to the last cell that is not empty. */
    span *cells;      /* Trimmed and without their quotes. */
    text_buffer text; /* The cells, end to end. */
} csv_row;

bool csv_row_init(csv_row *row, data_error *error);
void csv_row_free(csv_row *row);

/* Reads a row, which spans lines where a cell is quoted. A delimiter of ' ' stands for any run of
 * spaces and tabs. A list in brackets is one cell, quoted or not. */
read_result csv_row_read(csv_row *row, text_source *source, char delimiter, data_error *error);

/* The same, but passes over empty rows, comments, and the rules and "(3 rows)" of SQL clients. */
read_result csv_row_read_content(csv_row *row, text_source *source, char delimiter,
                                 data_error *error);

/* Whether the row holds no data and no names: it is empty, a rule, or a count of rows. */
bool csv_row_is_blank(const csv_row *row);

/* An empty span beyond the last cell. */
span csv_cell(const csv_row *row, size_t column);

#endif
