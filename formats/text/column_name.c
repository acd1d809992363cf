/* The names that people and their tools give to ids and to vectors. */
#include "formats/text/column_name.h"

#include "formats/support/data_error.h"

int name_means_id(span name)
{
    static const char *const words[] = {"ids", "rowid", "key", "pk", "index", "idx"};
    if (span_equals(name, "id"))
        return 2;
    if (span_is_one_of(name, words, COUNT_OF(words)))
        return 1;
    if (name.length < 3 || !span_equals((span){name.start + name.length - 2, 2}, "id"))
        return 0;
    const char *before = name.start + name.length - 3;
    bool is_camel_case = before[0] >= 'a' && before[0] <= 'z' && before[1] == 'I';
    return strchr("_- .", before[0]) || is_camel_case;
}

bool name_means_vector(span name)
{
    static const char *const words[] = {"vector", "embedding", "embeddings", "vec",
                                        "emb",    "values",    "v"};
    return span_is_one_of(name, words, COUNT_OF(words));
}
