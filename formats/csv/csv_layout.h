/* Works out from the first rows of delimited text where the ids and the vectors are. */
#ifndef FORMATS_CSV_CSV_LAYOUT_H
#define FORMATS_CSV_CSV_LAYOUT_H

#include "formats/csv/csv_table.h"

#define CSV_NO_COLUMN SIZE_MAX

typedef enum column_role {
    COLUMN_EMPTY, /* Must stay so: a value there means that the row is out of line. */
    COLUMN_IGNORED,
    COLUMN_ID,
    COLUMN_COMPONENT,
    COLUMN_LIST
} column_role;

typedef struct csv_layout {
    csv_table table;
    char decimal_mark; /* 0 while no number has had one. */
    size_t list_column;
    size_t least_width; /* Up to the last column of the id or the vector. */
    unsigned char roles[CSV_MAX_COLUMNS];
} csv_layout;

/* Also tells `reader` about its ids, what was guessed and, unless it is a list's, the dimension.
 * `scratch` and `layout->table.header` are initialised rows. */
bool csv_layout_detect(text_source *source, const reader_options *options, csv_row *scratch,
                       csv_layout *layout, vector_reader *reader, data_error *error);

#endif
