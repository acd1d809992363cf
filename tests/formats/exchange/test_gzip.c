/* A gzipped file gives what the plain one gives, and one that is not whole gives an error. */
#include <stdlib.h>
#include <string.h>

#include "datasets/dataset.h"
#include "datasets/splitmix.h"
#include "datasets/truth_file.h"
#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "formats/writer.h"
#include "tests/formats/fixture.h"

#ifdef HOPVEC_HAVE_ZLIB
#include <zlib.h>

static const char *const paths[] = {"v.fvecs", "v.bvecs", "v.fbin", "v.u8bin", "v.i8bin",
                                    "v.npy",   "v.csv",   "v.tsv",  "v.jsonl"};

static void write_vectors(const char *path, size_t count, size_t dim)
{
    data_error error;
    uint64_t random = 5;
    float values[100];
    data_writer *writer = writer_open_vectors(path, FORMAT_UNKNOWN, count, dim, &error);
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < dim; i++)
            values[i] = (float)(splitmix_next(&random) % 128);
        assert_true(writer_put_vector(writer, row, values, &error));
    }
    assert_true(writer_finish(writer, &error));
}

/* Compresses the first `size` bytes as members of `step` bytes.
 * Returns the new file's name, which is valid until the next call. */
static const char *compress_part(const char *path, size_t size, size_t step)
{
    static char name[64];
    (void)snprintf(name, sizeof name, "%s.gz", path);
    char *bytes = read_bytes(path, NULL);
    gzFile file = gzopen(name, "wb1");
    for (size_t at = 0; at < size; at += step) {
        unsigned length = (unsigned)(size - at < step ? size - at : step);
        assert_int_equal(gzwrite(file, bytes + at, length), length);
        assert_int_equal(gzflush(file, Z_FINISH), Z_OK);
    }
    assert_int_equal(gzclose(file), Z_OK);
    free(bytes);
    return name;
}

static size_t size_of(const char *path)
{
    size_t size;
    free(read_bytes(path, &size));
    return size;
}

static const char *compress_file(const char *path)
{
    return compress_part(path, size_of(path), size_of(path));
}

/* 0 for an error. */
static uint64_t hash_file(const char *path)
{
    data_error error;
    uint64_t hash;
    vector_reader *reader = reader_open(path, NULL, &error);
    bool ok = reader && hash_reader(reader, &hash, &error);
    reader_close(reader);
    return ok ? hash : 0;
}

static void every_format_reads_as_when_plain(void **state)
{
    (void)state;
    /* Members that end at, and away from, the edges of the buffers. */
    static const size_t steps[] = {9973, 65536, SIZE_MAX / 2};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_vectors(paths[i], 700, 100);
        uint64_t expected = hash_file(paths[i]);
        assert_true(expected != 0);
        for (size_t j = 0; j < COUNT_OF(steps); j++)
            assert_true(hash_file(compress_part(paths[i], size_of(paths[i]), steps[j])) ==
                        expected);
    }
    write_text("plain", "0.5,1.5\n");
    assert_string_equal(
        describe_file(compress_file("plain"), &(reader_options){.format = FORMAT_CSV}), "0.5,1.5");
    assert_contains(describe_file("plain.gz", NULL), "the format is not known");
}

static void a_cut_or_damaged_file_never_gives_other_rows(void **state)
{
    (void)state;
    /* One for each way of reading, and of finding the end. */
    static const char *const kinds[] = {"v.bvecs", "v.u8bin", "v.npy", "v.csv", "v.jsonl"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        write_vectors(kinds[i], 4, 2);
        uint64_t expected = hash_file(kinds[i]);
        size_t size;
        const char *name = compress_file(kinds[i]);
        char *bytes = read_bytes(name, &size);
        /* The last takes in the terminator, as a stray byte. */
        for (size_t length = 0; length <= size + 1; length++) {
            write_bytes(name, bytes, length);
            if (length != size)
                assert_contains(describe_file(name, NULL), "the gzip data is");
        }
        free(bytes);
        /* Two members, so that the second one's signature is among what gets damaged. */
        name = compress_part(kinds[i], size_of(kinds[i]), (size_of(kinds[i]) + 1) / 2);
        bytes = read_bytes(name, &size);
        for (size_t at = 0; at < size; at++) {
            bytes[at] ^= 4;
            write_bytes(name, bytes, size);
            bytes[at] ^= 4;
            uint64_t got = hash_file(name);
            assert_true(got == 0 || got == expected); /* A header's time has no checksum. */
        }
        free(bytes);
    }
    write_text("plain.csv.gz", "1,2\n");
    assert_contains(describe_file("plain.csv.gz", NULL), "not gzip despite its name");
}

static void a_wrong_length_within_sound_gzip_is_noticed(void **state)
{
    (void)state;
    static const char *const kinds[] = {"v.fvecs", "v.i8bin"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        write_vectors(kinds[i], 2, 2);
        size_t size;
        char *bytes = read_bytes(kinds[i], &size);
        for (size_t length = 0; length <= size + 1; length++) {
            write_bytes(kinds[i], bytes, length);
            assert_true(hash_file(compress_file(kinds[i])) == hash_file(kinds[i]));
        }
        free(bytes);
    }
}

static read_result read_to_end(const char *path, uint64_t *sum)
{
    data_error error;
    id_reader *reader = id_reader_open(path, &error);
    read_result result = READ_ERROR;
    *sum = 0;
    for (uint64_t id; reader && (result = id_reader_next(reader, &id, &error)) == READ_ROW;)
        *sum += id;
    id_reader_close(reader);
    return result;
}

static void drop_last_byte(const char *path)
{
    size_t size;
    char *bytes = read_bytes(path, &size);
    write_bytes(path, bytes, size - 1);
    free(bytes);
}

static void ids_and_truth_are_checked_to_the_end(void **state)
{
    (void)state;
    static const char *const names[] = {"i.txt", "i.ivecs", "i.ibin", "i.npy"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        data_error error;
        ground_truth truth = {.query_count = 3, .width = 1, .ids = (uint64_t[]){1, 20, 300}};
        assert_true(truth_save(names[i], &truth, &error));
        const char *name = compress_file(names[i]);
        uint64_t sum;
        assert_int_equal(read_to_end(name, &sum), READ_END);
        assert_int_equal(sum, 321);
        bool can_be_truth = i == 1 || i == 2;
        assert_int_equal(can_be_truth && truth_load(name, 2, 400, &truth, &error), can_be_truth);
        if (can_be_truth)
            truth_free(&truth);
        drop_last_byte(name);
        assert_int_equal(read_to_end(name, &sum), READ_ERROR);
        assert_false(truth_load(name, 2, 400, &truth, &error));
    }
}

static void fashion_mnist_is_read_while_gzipped(void **state)
{
    (void)state;
    unsigned char file[16 + 784] = {0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 28, 0, 0, 0, 28, 200};
    write_bytes("train-images-idx3-ubyte", file, sizeof file);
    const char *name = compress_file("train-images-idx3-ubyte");
    assert_int_equal(remove("train-images-idx3-ubyte"), 0);
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        data_error error;
        float pixels[2 * 784];
        size_t count;
        vector_reader *reader =
            dataset_open(&(dataset){.name = "fashion-mnist"}, PART_BASE, &error);
        assert_int_equal(reader_read(reader, 2, pixels, NULL, NULL, &count, &error), !is_cut);
        assert_true(is_cut || (count == 1 && pixels[0] == 200));
        reader_close(reader);
        drop_last_byte(name);
    }
}

static void truth_may_have_its_distances_after_it(void **state)
{
    (void)state;
    static const char ibin[] = "\2\0\0\0\1\0\0\0\5\0\0\0\6\0\0\0distance";
    for (size_t size = 16; size <= sizeof ibin; size++) {
        data_error error;
        ground_truth truth;
        write_bytes("t.ibin", ibin, size);
        bool is_whole = size == 16 || size == 24;
        assert_int_equal(truth_load(compress_file("t.ibin"), 1, 7, &truth, &error), is_whole);
        assert_true(!is_whole || truth.ids[0] == 5);
        truth_free(&truth);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(every_format_reads_as_when_plain),
        in_scratch_folder(a_cut_or_damaged_file_never_gives_other_rows),
        in_scratch_folder(a_wrong_length_within_sound_gzip_is_noticed),
        in_scratch_folder(ids_and_truth_are_checked_to_the_end),
        in_scratch_folder(fashion_mnist_is_read_while_gzipped),
        in_scratch_folder(truth_may_have_its_distances_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
static void a_build_without_zlib_says_so(void **state)
{
    (void)state;
    static const char *const paths[] = {"v.csv.gz", "v.jsonl.gz", "v.fvecs.gz", "v.npy.gz"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_text(paths[i], "\x1f\x8b");
        assert_contains(describe_file(paths[i], NULL), "this build has no zlib");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {in_scratch_folder(a_build_without_zlib_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
