/* The binary formats, from bytes written out here: every .npy layout, and every kind of damage. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "tests/formats/fixture.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define ONE "\x00\x00\x80\x3f"
#define MINUS_TWO "\x00\x00\x00\xc0"
#define U32(low_byte) low_byte "\0\0\0"

static void write_npy(int version, const char *descr, const char *order, const char *shape,
                      const void *data, size_t size)
{
    char text[200];
    int length =
        snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr,
                 order, shape);
    unsigned char start[12] = {0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0, (uint8_t)length};
    FILE *file = fopen("v.npy", "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(start, version == 1 ? 10 : 12, 1, file), 1);
    (void)fputs(text, file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static void plain_formats_are_little_endian(void **state)
{
    (void)state;
    write_bytes("v.fvecs", BYTES(U32("\2") ONE MINUS_TWO U32("\2") MINUS_TWO ONE));
    assert_string_equal(describe_file("v.fvecs", NULL), "1,-2|-2,1");
    write_bytes("v.FBIN", BYTES(U32("\2") U32("\1") ONE MINUS_TWO));
    assert_string_equal(describe_file("v.FBIN", NULL), "1|-2");
    write_bytes("v.ivecs", BYTES(U32("\2") U32("\7") "\xff\xff\xff\xff"));
    assert_string_equal(describe_file("v.ivecs", NULL), "7,-1");
    write_bytes("v.bvecs", BYTES(U32("\2") "\7\xff" U32("\2") "\x80\0"));
    assert_string_equal(describe_file("v.bvecs", NULL), "7,255|128,0");
    write_bytes("v.u8bin", BYTES(U32("\1") U32("\3") "\7\xff\x80"));
    assert_string_equal(describe_file("v.u8bin", NULL), "7,255,128");
    assert_string_equal(describe_file("v.u8bin", &(reader_options){.format = FORMAT_I8BIN}),
                        "7,-1,-128");
    write_bytes("v", BYTES(U32("\1") U32("\2") U32("\7") "\0\1\0\0"));
    assert_string_equal(describe_file("v", &(reader_options){.format = FORMAT_IBIN}), "7,256");
    assert_contains(describe_file("v", NULL), "v: the format is not known: give --format");
}

/* Writes the 2 x 3 array of the elements, which are given big-endian and row by row. */
static void write_layout(const char *type, size_t size, const unsigned char *elements, int layout)
{
    bool is_little = layout & 1, is_column_major = layout & 2;
    unsigned char data[6 * 16];
    for (size_t i = 0; i < 6; i++) {
        size_t source = is_column_major ? i % 2 * 3 + i / 2 : i;
        for (size_t byte = 0; byte < size; byte++)
            data[i * size + byte] = elements[source * size + (is_little ? size - 1 - byte : byte)];
    }
    char descr[32];
    (void)snprintf(descr, sizeof descr, "%c%s%zu", is_little ? '<' : '>', type, size);
    write_npy(1 + layout % 3, descr, is_column_major ? "True" : "False", "(2, 3)", data, 6 * size);
}

static void npy_reads_in_every_type_order_and_byte_order(void **state)
{
    (void)state;
    static const struct {
        const char *type;
        size_t size;
        uint64_t bits[6];
        const char *expected;
    } cases[] = {
        {"f", 2, {0x3c00, 0xc000, 0, 0x0001, 0x7bff, 0x3800}, "1,-2,0|5.96046e-08,65504,0.5"},
        {"f", 4, {0x3f800000, 0xc0000000, 0, 1, 0x40400000, 0x3f000000}, "1,-2,0|1.4013e-45,3,0.5"},
        {"f", 8, {0x3ffull << 52, 0xc00ull << 52, 0, 1, 0x401ull << 52, 0}, "1,-2,0|0,4,0"},
        {"i", 1, {1, 0xfe, 0, 0x80, 0x7f, 3}, "1,-2,0|-128,127,3"},
        {"u", 1, {1, 0xfe, 0, 0x80, 0x7f, 3}, "1,254,0|128,127,3"},
        {"i", 2, {1, 0xfffe, 0, 0x8000, 256, 3}, "1,-2,0|-32768,256,3"},
        {"i", 8, {1, UINT64_MAX - 1, 0, 1ull << 63, 256, 3}, "1,-2,0|-9.22337e+18,256,3"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        unsigned char elements[6 * 8];
        size_t size = cases[at].size;
        for (size_t i = 0; i < 6 * size; i++)
            elements[i] = (unsigned char)(cases[at].bits[i / size] >> 8 * (size - 1 - i % size));
        for (int layout = 0; layout < 4; layout++) {
            write_layout(cases[at].type, size, elements, layout);
            assert_string_equal(describe_file("v.npy", NULL), cases[at].expected);
        }
    }
    write_npy(1, "<f4", "False", "(2,)", BYTES(ONE MINUS_TWO));
    assert_string_equal(describe_file("v.npy", NULL), "1,-2");
}

static void npy_reads_this_machines_long_double(void **state)
{
    (void)state;
    static const long double values[6] = {1, -2, 0, 0.25L, 3, 1e10L};
    unsigned char native[sizeof values];
    memcpy(native, values, sizeof values);
    const uint16_t one = 1;
    size_t size = sizeof(long double);
    unsigned char elements[sizeof values];
    for (size_t i = 0; i < sizeof values; i++) {
        size_t byte = *(const unsigned char *)&one ? size - 1 - i % size : i % size;
        elements[i] = native[i / size * size + byte];
    }
    for (int layout = 0; layout < 4; layout++) {
        write_layout("f", size, elements, layout);
        assert_string_equal(describe_file("v.npy", NULL), "1,-2,0|0.25,3,1e+10");
    }
}

static void a_column_major_array_streams_across_blocks(void **state)
{
    (void)state;
    enum {
        ROWS = 1100,
        DIM = 16000
    };
    unsigned char *data = test_malloc((size_t)ROWS * DIM);
    for (size_t i = 0; i < (size_t)ROWS * DIM; i++)
        data[i] = (unsigned char)((i % ROWS + 3 * (i / ROWS)) % 251);
    write_npy(1, "|u1", "True", "(1100, 16000)", data, (size_t)ROWS * DIM);
    test_free(data);
    static float values[DIM];
    vector_row row = {.values = values};
    data_error error;
    vector_reader *reader = reader_open("v.npy", NULL, &error);
    for (size_t number = 0; number < ROWS; number++) {
        assert_int_equal(reader_next(reader, &row, &error), READ_ROW);
        for (size_t i = number % 97; i < DIM; i += 97)
            assert_int_equal(values[i], (number + 3 * i) % 251);
    }
    assert_int_equal(reader_next(reader, &row, &error), READ_END);
    reader_close(reader);
}

static void absurd_headers_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"<f4", "(4611686018427387904, 4)", "the header claims 4611686018427387904 rows"},
        {"<f4", "(1, 16384)", "claims 16384 dimensions; 1 to 16383 are allowed"},
        {"<f4", "(1, 0)", "claims 0 dimensions"},
        {"<f4", "(1, 1, 1)", "the shape (1, 1, 1) is not (rows, dimensions)"},
        {"<f4", "()", "is not (rows, dimensions)"},
        {"<f4", "(-1, 1)", "is not (rows, dimensions)"},
        {"<f4", "(99999999999999999999, 1)", "is not (rows, dimensions)"},
        {"|O", "(1, 1)", "the type '|O' is not a float or an integer"},
        {"<c8", "(1, 1)", "the type '<c8'"},
        {"<f3", "(1, 1)", "the type '<f3'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_npy(1, cases[i][0], "False", cases[i][1], BYTES(ONE));
        assert_contains(describe_file("v.npy", NULL), cases[i][2]);
    }
    write_bytes("v.npy", BYTES("\x93NUMPY\2\0\xff\xff\xff\xff"));
    assert_contains(describe_file("v.npy", NULL), "claims a header of 4294967295 bytes");
    write_bytes("v.npy", BYTES("PK\3\4 an archive"));
    assert_contains(describe_file("v.npy", NULL), "is not a .npy file");
    write_bytes("v.fbin", BYTES("\xff\xff\xff\xff" U32("\1") ONE));
    assert_contains(describe_file("v.fbin", NULL),
                    "claims 4294967295 rows of 4 bytes, but 4 bytes");
    write_bytes("v.fvecs", BYTES("1.0,2.0\n"));
    assert_contains(describe_file("v.fvecs", NULL), "dimensions; 1 to 16383 are allowed");
    assert_contains(describe_file(".", NULL), "is a folder");
    assert_contains(describe_file("absent.npy", NULL), "absent.npy: No such file");
}

static void bad_rows_are_named(void **state)
{
    (void)state;
    write_bytes("v.fbin", BYTES(U32("\2") U32("\2") ONE ONE ONE "\0\0\xc0\x7f"));
    assert_contains(describe_file("v.fbin", NULL), "v.fbin: row 1: component 1 is NaN");
    write_npy(1, "<f2", "False", "(1, 1)", BYTES("\0\xfc"));
    assert_contains(describe_file("v.npy", NULL), "row 0: component 0 is infinite");
    write_npy(1, ">f8", "False", "(1, 1)", BYTES("\x7f\0\0\0\0\0\0\0"));
    assert_contains(describe_file("v.npy", NULL), "too large for a 32-bit float");
    write_bytes("v.fvecs", BYTES(U32("\1") ONE U32("\3") ONE ONE ONE));
    assert_contains(describe_file("v.fvecs", NULL), "row 1 has 3 dimensions, but row 0 has 1");
}

/* Reads the bytes as a file and from a pipe, which has no size to check, and expects one answer. */
static bool is_readable(const char *bytes, size_t size, data_format format)
{
    reader_options options = {.format = format};
    write_bytes("cut", bytes, size);
    bool file_is_readable = strncmp(describe_file("cut", &options), "error", 5) != 0;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes, size), size);
    close(ends[1]);
    FILE *file = fdopen(ends[0], "rb");
    data_error error;
    float *values = NULL;
    size_t count;
    vector_reader *reader = reader_open_stream(file, "pipe", &options, &error);
    assert_int_equal(reader && reader_read_all(reader, &values, &count, &error), file_is_readable);
    free(values);
    reader_close(reader);
    assert_int_equal(fclose(file), 0);
    return file_is_readable;
}

static void every_wrong_length_is_noticed(void **state)
{
    (void)state;
    static const char fbin[] = U32("\2") U32("\2") ONE ONE ONE ONE;
    static const char fvecs[] = U32("\2") ONE ONE U32("\2") ONE ONE;
    static const char u8bin[] = U32("\4") U32("\4") ONE ONE ONE ONE;
    static const char bvecs[] = U32("\4") ONE U32("\4") ONE U32("\4") ONE;
    write_npy(1, "<f4", "False", "(2, 2)", BYTES(ONE ONE ONE ONE));
    size_t npy_size;
    char *npy = read_bytes("v.npy", &npy_size);
    /* The last size of each takes in the terminator, as a stray byte. */
    for (size_t size = 0; size <= npy_size + 1; size++)
        assert_int_equal(is_readable(npy, size, FORMAT_NPY), size == npy_size);
    for (size_t size = 0; size <= sizeof fbin; size++) {
        assert_int_equal(is_readable(fbin, size, FORMAT_FBIN), size == 24);
        assert_int_equal(is_readable(fvecs, size, FORMAT_FVECS), size == 12 || size == 24);
        assert_int_equal(is_readable(u8bin, size, FORMAT_U8BIN), size == 24);
        assert_int_equal(is_readable(bvecs, size, FORMAT_BVECS), size > 0 && size % 8 == 0);
    }
    free(npy);
}

static void ids_keep_all_64_bits(void **state)
{
    (void)state;
    data_error error;
    uint64_t id = 0;
    write_npy(1, ">i8", "False", "(2,)",
              BYTES("\x7f\0\0\0\0\0\0\1\xff\xff\xff\xff\xff\xff\xff\xff"));
    id_reader *reader = id_reader_open("v.npy", &error);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ROW);
    assert_true(id == UINT64_C(0x7f00000000000001));
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ERROR);
    assert_contains(error.message, "row 1: the id -1 is negative");
    id_reader_close(reader);
    write_npy(1, "<f4", "False", "(1,)", BYTES(ONE));
    assert_null(id_reader_open("v.npy", &error));
    assert_contains(error.message, "holds floats, but ids must be integers");
    write_npy(1, "<i4", "False", "(1, 2)", BYTES(ONE ONE));
    assert_null(id_reader_open("v.npy", &error));
    assert_contains(error.message, "has 2 columns");
}

static void ibin_is_unsigned_as_ids_and_signed_as_vectors(void **state)
{
    (void)state;
    data_error error;
    uint64_t id = 0;
    write_bytes("v.ibin", BYTES(U32("\1") U32("\1") "\xfe\xff\xff\xff"));
    assert_string_equal(describe_file("v.ibin", NULL), "-2");
    id_reader *reader = id_reader_open("v.ibin", &error);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ROW);
    assert_true(id == UINT32_MAX - 1);
    id_reader_close(reader);
    write_bytes("v.ivecs", BYTES(U32("\1") "\xfe\xff\xff\xff"));
    reader = id_reader_open("v.ivecs", &error);
    assert_int_equal(id_reader_next(reader, &id, &error), READ_ERROR);
    assert_contains(error.message, "the id -2 is negative");
    id_reader_close(reader);
    write_bytes("v.u8bin", BYTES(U32("\1") U32("\1") "\7"));
    assert_null(id_reader_open("v.u8bin", &error));
    assert_contains(error.message, "holds vectors of bytes, not ids");
}

static void formats_left_to_python_are_never_taken_for_text(void **state)
{
    (void)state;
    static const char *const paths[] = {"v.parquet", "v.pq", "v.arrow", "v.Feather",
                                        "v.npz",     "v.h5", "v.hdf5",  "v.parquet.gz"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        data_error error;
        write_text(paths[i], "1\n2\n");
        assert_contains(describe_file(paths[i], &(reader_options){.columns = "v"}),
                        "docs/moving-in.md has a Python recipe");
        assert_null(id_reader_open(paths[i], &error));
        assert_contains(error.message, "docs/moving-in.md has a Python recipe");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(plain_formats_are_little_endian),
        in_scratch_folder(npy_reads_in_every_type_order_and_byte_order),
        in_scratch_folder(npy_reads_this_machines_long_double),
        in_scratch_folder(a_column_major_array_streams_across_blocks),
        in_scratch_folder(absurd_headers_are_refused),
        in_scratch_folder(bad_rows_are_named),
        in_scratch_folder(every_wrong_length_is_noticed),
        in_scratch_folder(ids_keep_all_64_bits),
        in_scratch_folder(ibin_is_unsigned_as_ids_and_signed_as_vectors),
        in_scratch_folder(formats_left_to_python_are_never_taken_for_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
