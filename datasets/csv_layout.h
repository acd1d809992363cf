/* Works out from the first rows of delimited text where the ids and the vectors are. */
#ifndef DATASETS_CSV_LAYOUT_H
#define DATASETS_CSV_LAYOUT_H

#include "csv_row.h"

#define CSV_NO_COLUMN SIZE_MAX

typedef enum column_role {
    COLUMN_EMPTY, /* Must stay so: a value there means that the row is out of line. */
    COLUMN_IGNORED,
    COLUMN_ID,
    COLUMN_COMPONENT,
    COLUMN_LIST
} column_role;

typedef struct csv_layout {
    char delimiter;
    char decimal_mark; /* 0 while no number has had one. */
    size_t dim;
    size_t id_column;
    size_t list_column;
    size_t width;
    uint64_t first_line; /* Of the data. */
    csv_row header;      /* No cells if there is none. */
    char guess[160];
    unsigned char roles[CSV_MAX_COLUMNS];
} csv_layout;

/* Leaves the source at the first row of data. `scratch` is an initialised row.
 * Either way, the caller frees `layout->header`. */
bool csv_layout_detect(text_source *source, const reader_options *options, csv_row *scratch,
                       csv_layout *layout, data_error *error);

/* The first half of that: the delimiter, the header, and where the data starts. */
bool csv_find_table(text_source *source, const reader_options *options, csv_row *scratch,
                    csv_layout *layout, data_error *error);

/* Whether a row is the header again, as in files that were joined end to end. */
bool csv_repeats_header(const csv_layout *layout, const csv_row *row);

#endif
