/* Word vectors. */
#include "formats/words/words_reader.h"

vector_reader *words_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error)
{
    (void)file;
    (void)options;
    data_error_set(error, "%s: word vectors cannot be read yet", name);
    return NULL;
}
