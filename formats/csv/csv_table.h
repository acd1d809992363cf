/* Finds the table in delimited text. */
#ifndef FORMATS_CSV_CSV_TABLE_H
#define FORMATS_CSV_CSV_TABLE_H

#include "formats/csv/csv_row.h"

typedef struct csv_table {
    csv_dialect dialect;
    char advice[80];      /* Ends the message about a row that may have been split wrongly. */
    size_t width;         /* Of the header or the first row of data, whichever has more cells. */
    text_position first;  /* Of the data. */
    bool has_hashes;      /* The first column is text, which may start with '#'. */
    bool may_have_header; /* The first row was taken for data, although it counts 0,1,2,... */
    csv_row header;       /* No cells if there is none. */
} csv_table;

/* `scratch` and `table->header` are initialised rows. */
bool csv_find_table(text_source *source, const reader_options *options, csv_row *scratch,
                    csv_table *table, data_error *error);

/* Whether a row may be data, as far as can be told before the columns have their roles. */
bool csv_may_be_data(const csv_table *table, const csv_row *row);

/* Whether a row is the header again, as in files that were joined end to end. */
bool csv_repeats_header(const csv_table *table, const csv_row *row);

#endif
