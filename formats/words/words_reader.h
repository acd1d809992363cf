/* Reads word vectors in the text formats of word2vec and GloVe. */
#ifndef FORMATS_WORDS_WORDS_READER_H
#define FORMATS_WORDS_WORDS_READER_H

#include "formats/stream/reader.h"

/* `options->format` is FORMAT_WORD2VEC or FORMAT_GLOVE. */
vector_reader *words_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error);

#endif
