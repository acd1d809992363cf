/* Random tables whose text columns hold what misleads a reader, and two ways to write them. */
#ifndef TESTS_FORMATS_AWKWARD_TABLE_H
#define TESTS_FORMATS_AWKWARD_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define TABLE_MAX_ROWS 80
#define TABLE_MAX_DIM 18
#define TABLE_MAX_COLUMNS (TABLE_MAX_DIM + 7)
#define TABLE_CELL_BYTES 400

typedef struct awkward_table {
    bool is_mariadb; /* Written as by mariadb -B; or else as by pandas' to_csv(). */
    bool has_header;
    char delimiter;
    size_t rows, width, dim;
    size_t id_column, first_vector_column, last_vector_column; /* From 1; 0 for none. */
    uint64_t ids[TABLE_MAX_ROWS];
    float values[TABLE_MAX_ROWS][TABLE_MAX_DIM];
    char cells[1 + TABLE_MAX_ROWS][TABLE_MAX_COLUMNS][TABLE_CELL_BYTES]; /* Names, then rows. */
    uint64_t lines[1 + TABLE_MAX_ROWS]; /* Where each of those was written. */
} awkward_table;

/* No table is beyond all telling: each text column has a plain word somewhere, and one without a
 * header has no numbers beside its vectors but ids in the first column. */
void table_generate(awkward_table *table, uint64_t seed);

void table_write(awkward_table *table, FILE *file);

#endif
