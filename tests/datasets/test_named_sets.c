/* ref768 has the same bytes everywhere and follows its recipe; the other sets load or say how. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/dataset.h"
#include "datasets/truth_file.h"
#include "tests/formats/fixture.h"

static float *load(dataset set, dataset_part part, size_t expected_count)
{
    data_error error;
    float *values = NULL;
    size_t count = 0;
    vector_reader *reader = dataset_open(&set, part, &error);
    if (!reader || !reader_read_all(reader, &values, &count, &error))
        fail_msg("%s", error.message);
    reader_close(reader);
    assert_int_equal(count, expected_count);
    return values;
}

static void ref768_has_the_same_bytes_everywhere(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t dim;
        dataset_part part;
        uint64_t checksum;
    } cases[] = {
        {"ref768", 768, PART_BASE, UINT64_C(0x363870bc023bacc1)},
        {"ref768", 768, PART_QUERIES, UINT64_C(0x48c93b51979eb33a)},
        {"ref128", 128, PART_BASE, UINT64_C(0xd202c2a2e1981d8f)},
        {"ref3", 3, PART_BASE, UINT64_C(0x04426be325e0b5cc)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float *values = load((dataset){.name = cases[i].name, .count = 1000}, cases[i].part, 1000);
        assert_int_equal(hash_vectors(0, values, 1000, cases[i].dim), cases[i].checksum);
        free(values);
    }
}

static void a_smaller_set_is_a_prefix_with_the_same_queries(void **state)
{
    (void)state;
    dataset small = {.name = "ref33", .count = 13}, large = {.name = "ref33", .count = 500};
    float *parts[] = {load(small, PART_BASE, 13), load(large, PART_BASE, 500),
                      load(small, PART_QUERIES, 1000), load(large, PART_QUERIES, 1000)};
    assert_memory_equal(parts[0], parts[1], sizeof(float) * 13 * 33);
    assert_memory_equal(parts[2], parts[3], sizeof(float) * 1000 * 33);
    assert_memory_not_equal(parts[0], parts[2], sizeof(float) * 33);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
}

static void ref768_follows_its_recipe(void **state)
{
    (void)state;
    enum {
        COUNT = 2000,
        DIM = 768
    };
    float *values = load((dataset){.name = "ref768", .count = COUNT}, PART_BASE, COUNT);
    double mean_square = 0, total = 0, largest_variance = 0;
    for (size_t i = 0; i < DIM; i++) {
        double sum = 0, squares = 0;
        for (size_t row = 0; row < COUNT; row++) {
            sum += values[row * DIM + i];
            squares += (double)values[row * DIM + i] * values[row * DIM + i];
        }
        mean_square += pow(sum / COUNT, 2);
        total += squares / COUNT;
        largest_variance = fmax(largest_variance, squares / COUNT - pow(sum / COUNT, 2));
    }
    assert_true(fabs(total - 1) < 1e-6);
    /* An offset of 0.5, before normalising from a length of sqrt(0.49 + 0.49 + 0.25). */
    assert_true(fabs(sqrt(mean_square) - 0.5 / sqrt(1.23)) < 0.02);
    /* Unrotated, the first coordinate would have 50 times the average variance. */
    assert_true(largest_variance < 2.5 * (total - mean_square) / DIM);
    free(values);
}

static void fashion_mnist_reads_from_the_data_folder(void **state)
{
    (void)state;
    unsigned char file[16 + 2 * 784] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 28, 0, 0, 0, 28, 200};
    file[sizeof file - 1] = 255;
    dataset set = {.name = "fashion-mnist"};
    write_bytes("train-images-idx3-ubyte", file, sizeof file);
    float *values = load(set, PART_BASE, 2);
    assert_true(values[0] == 200 && values[1] == 0 && values[2 * 784 - 1] == 255);
    free(values);
    data_error error;
    uint64_t hash;
    write_bytes("train-images-idx3-ubyte", file, sizeof file - 1);
    vector_reader *reader = dataset_open(&set, PART_BASE, &error);
    assert_false(hash_reader(reader, &hash, &error));
    assert_contains(error.message, "is cut short or damaged at image 1");
    reader_close(reader);
    write_text("train-images-idx3-ubyte", "something else entirely");
    assert_null(dataset_open(&set, PART_BASE, &error));
    assert_contains(error.message, "is not an IDX file");
}

static void debians_fashion_mnist_has_the_known_pixels(void **state)
{
    (void)state;
    data_error error;
    dataset set = {.name = "fashion-mnist", .count = 1};
    vector_reader *reader = dataset_open(&set, PART_BASE, &error);
    reader_close(reader);
    if (!reader) {
        assert_contains(error.message, "train-images-idx3-ubyte is missing: ");
        skip();
    }
    float *values = load(set, PART_BASE, 1);
    double sum = 0;
    for (size_t i = 0; i < 784; i++)
        sum += values[i];
    assert_int_equal(sum, 76247);
    free(values);
}

static void a_missing_or_unknown_set_says_what_to_do(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"wordnet", "make it with datasets/wordnet.py"},
                                           {"logits", "make it with datasets/logits.py"},
                                           {"sift", "unknown data set 'sift': use ref768"},
                                           {"ref", "unknown data set"},
                                           {"ref0", "takes 1 to 16383 dimensions"},
                                           {"ref16384", "takes 1 to 16383 dimensions"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        data_error error;
        assert_null(dataset_open(&(dataset){.name = cases[i][0]}, PART_BASE, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ref768_has_the_same_bytes_everywhere),
        cmocka_unit_test(a_smaller_set_is_a_prefix_with_the_same_queries),
        cmocka_unit_test(ref768_follows_its_recipe),
        in_scratch_folder(fashion_mnist_reads_from_the_data_folder),
        in_scratch_folder(debians_fashion_mnist_has_the_known_pixels),
        in_scratch_folder(a_missing_or_unknown_set_says_what_to_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
