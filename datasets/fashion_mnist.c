/* Reads Fashion-MNIST's IDX files: a big-endian header, then a byte a pixel. */
#include "datasets/fashion_mnist.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/little_endian.h"
#include "formats/stream/byte_source.h"
#include "formats/stream/input.h"

#define DEBIAN_FOLDER "/usr/share/datasets/fashion-mnist"
#define IDX_IMAGES_MAGIC 0x803
#define SIDE 28
#define PIXELS 784

typedef struct image_reader {
    vector_reader base;
    byte_source source;
    char path[DATA_PATH_MAX];
} image_reader;

static uint32_t big_load32(const unsigned char *bytes)
{
    return __builtin_bswap32(hv_load32(bytes));
}

static read_result next_image(vector_reader *base, vector_row *row, data_error *error)
{
    byte_source *source = &((image_reader *)base)->source;
    unsigned char pixels[PIXELS];
    size_t count = bytes_read(source, pixels, PIXELS);
    if (base->rows_read == base->count && !source->failure)
        return READ_END;
    if (count != PIXELS) {
        data_error_set(error, "%s: is cut short or damaged at image %" PRIu64, base->name,
                       base->rows_read);
        return READ_ERROR;
    }
    for (size_t i = 0; i < PIXELS; i++)
        row->values[i] = pixels[i];
    return READ_ROW;
}

static void release(vector_reader *base)
{
    bytes_close(&((image_reader *)base)->source);
}

static bool find_file(char *path, const char *name, const char *folder, data_error *error)
{
    static const char *const suffixes[] = {"", ".gz"};
    size_t suffix_count = bytes_can_decompress() ? 2 : 1;
    const char *folders[] = {folder, DEBIAN_FOLDER};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        for (size_t j = 0; j < suffix_count; j++) {
            if (!data_path(path, error, "%s/%s%s", folders[i], name, suffixes[j]))
                return false;
            if (access(path, R_OK) == 0)
                return true;
        }
    }
    return data_fail(error, "%s/%s is missing: %s", folder, name,
                     bytes_can_decompress()
                         ? "install Debian's dataset-fashion-mnist, or put the file there"
                         : "this build has no zlib, so gunzip the file from " DEBIAN_FOLDER
                           " to there");
}

static bool read_header(image_reader *reader, data_error *error)
{
    unsigned char header[16];
    reader->base.owned_file = input_open(reader->path, error);
    if (!reader->base.owned_file)
        return false;
    reader->source = bytes_open(reader->base.owned_file, reader->path);
    if (bytes_read(&reader->source, header, sizeof header) != sizeof header ||
        big_load32(header) != IDX_IMAGES_MAGIC || big_load32(header + 8) != SIDE ||
        big_load32(header + 12) != SIDE)
        return data_fail(error, "%s: is not an IDX file of 28 x 28 images", reader->path);
    reader->base.count = big_load32(header + 4);
    return true;
}

vector_reader *fashion_mnist_open(dataset_part part, const char *folder, data_error *error)
{
    image_reader *reader = reader_allocate(sizeof *reader, NULL, error);
    if (!reader)
        return NULL;
    reader->base.name = reader->path;
    reader->base.dim = PIXELS;
    reader->base.next = next_image;
    reader->base.release = release;
    const char *name = part == PART_BASE ? "train-images-idx3-ubyte" : "t10k-images-idx3-ubyte";
    if (find_file(reader->path, name, folder, error) && read_header(reader, error))
        return &reader->base;
    reader_close(&reader->base);
    return NULL;
}
