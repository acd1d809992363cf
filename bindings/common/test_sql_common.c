/* Tests the readers of vectors and settings. Inputs sit in heap blocks of their exact size, so that
 * a sanitizer sees any read past the end. */
#include "bindings/common/settings.h"
#include "bindings/common/vector.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static sql_error error;

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static bool read_bytes(const char *bytes, size_t size, float *vector, size_t dim)
{
    char *copy = malloc(size ? size : 1);
    assert_non_null(copy);
    memcpy(copy, bytes, size);
    bool read = sql_read_vector((span){copy, size}, vector, dim, &error);
    free(copy);
    return read;
}

static void assert_message(const char *part)
{
    if (!strstr(error.message, part))
        fail_msg("\"%s\" lacks \"%s\"", error.message, part);
}

static void layouts_give_the_same_vector(void **state)
{
    (void)state;
    static const char *const texts[] = {"[1,-2.5]", "[1, -2.5]", "\xef\xbb\xbf[1,-25e-1]\r\n",
                                        " [\n\t1.0 ,\r\n\t-2.50\n] "};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        float vector[2];
        assert_true(read_bytes(texts[i], strlen(texts[i]), vector, 2));
        assert_true(vector[0] == 1 && vector[1] == -2.5f);
    }
}

static void bad_vectors_name_their_fault(void **state)
{
    (void)state;
    /* Several are eight bytes long, like a blob of two floats. */
    static const char *const cases[][2] = {
        {"", "not ''"},
        {"1,2", "not '1,2'"},
        {"[]", "2 dimensions, but the vector has 0"},
        {"[1,2,33]", "2 dimensions, but the vector has 3"},
        {"[1,22222", "'[1,22222' lacks its closing bracket"},
        {"[1,", "lacks its closing bracket"},
        {"[1,2,]", "component 2, '', is empty"},
        {"[1,null]", "component 1, 'null', is not a finite number"},
        {"[1, NaN]", "component 1, 'NaN', is not a finite number"},
        {"[[1, 2]]", "component 0, '[1', is not a number"},
        {"[1e,2]", "component 0, '1e', is not a number"},
        {"[1 2]", "component 0, '1 2', is not a number"},
        {"[0x1,2]", "component 0, '0x1', is not a number"},
        {"[1,1e39]", "too large"},
        {"[1,2]x", "unexpected 'x'"},
        {"\x01\x02\x03", "8 bytes of float32, but this has 3 bytes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        float vector[2];
        assert_false(read_bytes(cases[i][0], strlen(cases[i][0]), vector, 2));
        assert_message(cases[i][1]);
    }
}

static void messages_are_ascii(void **state)
{
    (void)state;
    float vector[2];
    assert_false(sql_read_json_vector(span_of("[1, caf\xe9]"), vector, 2, &error));
    assert_message("component 1, 'caf?', is not a number");
}

static void blobs_are_little_endian_and_never_taken_for_json(void **state)
{
    (void)state;
    float vector[3];
    char bytes[12];
    assert_true(read_bytes("\0\0\x80\x3f", 4, vector, 1));
    assert_true(vector[0] == 1);

    for (unsigned trial = 0; trial < 50000; trial++) {
        size_t dim = trial % 3 + 1;
        char blob[12];
        for (size_t i = 0; i < 4 * dim; i++)
            blob[i] = (char)(i % 4 == 3 ? 0x3b + next_random() % 8 : next_random() % 128);
        blob[0] = '[';
        assert_true(read_bytes(blob, 4 * dim, vector, dim));
        sql_write_vector(vector, dim, bytes);
        assert_memory_equal(bytes, blob, 4 * dim);
    }
}

static void mangled_text_is_read_or_explained(void **state)
{
    (void)state;
    static const char alphabet[] = "[],.-+eE019 \n\xef\"";
    for (unsigned trial = 0; trial < 50000; trial++) {
        char text[] = "[1.5e1, -20]";
        float vector[2] = {NAN, NAN};
        text[next_random() % (sizeof text - 1)] = alphabet[next_random() % sizeof alphabet];
        size_t size = trial % 2 ? sizeof text - 1 : next_random() % 8;
        error.message[0] = '\0';
        if (read_bytes(text, size, vector, 2))
            assert_true(isfinite(vector[0]) && isfinite(vector[1]));
        else
            assert_true(strlen(error.message) > 0);
    }
}

static bool read_settings(const char *text, sql_settings *settings)
{
    *settings = (sql_settings){.options = HOPVEC_OPTIONS_INIT};
    return sql_read_settings(span_of(text), settings, &error);
}

static void settings_are_read(void **state)
{
    (void)state;
    sql_settings settings;
    assert_true(read_settings("DIM = 768,metric='Cosine', vector_type=\"f16\", sketches=off,\n"
                              "ef_construction=100, seed=7, cache_bytes=64 MB, pages=off",
                              &settings));
    assert_int_equal(settings.options.dim, 768);
    assert_int_equal(settings.options.metric, HOPVEC_METRIC_COSINE);
    assert_int_equal(settings.options.vector_type, HOPVEC_VECTOR_F16);
    assert_true(settings.options.no_sketches);
    assert_int_equal(settings.options.ef_construction, 100);
    assert_int_equal(settings.options.seed, 7);
    assert_int_equal(settings.options.cache_bytes, 64 << 20);
    assert_int_equal(settings.options.pages, HOPVEC_PAGES_OFF);
    assert_true(read_settings("cache_bytes='1.5G'", &settings));
    assert_int_equal(settings.options.cache_bytes, 1536 << 20);
}

static void bad_settings_name_their_fault(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"768", "such as dim=768, not '768'"},
        {"dim=2,", "such as dim=768, not ''"},
        {"dim=0", "from 1 to 16383, not '0'"},
        {"dim=4294967298", "from 1 to 16383"},
        {"dim=2, dim=3", "dim is given twice"},
        {"m=16", "unknown setting 'm'"},
        {"metric=a_name_too_long_for_any_buffer_at_all", "l2, cosine or ip"},
        {"sketches=maybe", "on or off"},
        {"sketch_bits=half", "a multiple of 32"},
        {"seed=18446744073709551616", "a whole number"},
        {"cache_bytes=0.5", "a size such as 64M"},
        {"cache_bytes=99999999999T", "a size such as 64M"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sql_settings settings;
        assert_false(read_settings(cases[i][0], &settings));
        assert_message(cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts_give_the_same_vector),
        cmocka_unit_test(bad_vectors_name_their_fault),
        cmocka_unit_test(messages_are_ascii),
        cmocka_unit_test(blobs_are_little_endian_and_never_taken_for_json),
        cmocka_unit_test(mangled_text_is_read_or_explained),
        cmocka_unit_test(settings_are_read),
        cmocka_unit_test(bad_settings_name_their_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
