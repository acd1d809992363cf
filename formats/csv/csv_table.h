/* Finds the table in delimited text. */
#ifndef FORMATS_CSV_CSV_TABLE_H
#define FORMATS_CSV_CSV_TABLE_H

#include "formats/csv/csv_row.h"

typedef struct csv_table {
    char delimiter;
    size_t width;        /* Of the header or the first row of data, whichever has more cells. */
    uint64_t first_line; /* Of the data. */
    csv_row header;      /* No cells if there is none. */
} csv_table;

/* Leaves the source at the first row of data. `scratch` and `table->header` are initialised rows.
 */
bool csv_find_table(text_source *source, const reader_options *options, csv_row *scratch,
                    csv_table *table, data_error *error);

/* Whether a row is the header again, as in files that were joined end to end. */
bool csv_repeats_header(const csv_table *table, const csv_row *row);

#endif
