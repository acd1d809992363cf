/* Reads Fashion-MNIST's IDX files: a big-endian header, then a byte a pixel. */
#include "datasets/fashion_mnist.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/little_endian.h"

#ifdef HOPVEC_HAVE_ZLIB
#include <zlib.h>
/* zlib reads plain files too. */
typedef gzFile image_file;
#define image_file_open gzopen
#define image_file_close gzclose
#define image_file_read(file, bytes, size) (gzread(file, bytes, size) == (int)(size))
static const char *const suffixes[] = {"", ".gz"};
#define ADVICE "install Debian's dataset-fashion-mnist, or put the file there"
#else
typedef FILE *image_file;
#define image_file_open fopen
#define image_file_close fclose
#define image_file_read(file, bytes, size) (fread(bytes, size, 1, file) == 1)
static const char *const suffixes[] = {""};
#define ADVICE "this build has no zlib, so gunzip the file from " DEBIAN_FOLDER " to there"
#endif

#define DEBIAN_FOLDER "/usr/share/datasets/fashion-mnist"
#define IDX_IMAGES_MAGIC 0x803
#define SIDE 28
#define PIXELS 784

typedef struct image_reader {
    vector_reader base;
    image_file file;
    char path[DATA_PATH_MAX];
} image_reader;

static uint32_t big_load32(const unsigned char *bytes)
{
    return __builtin_bswap32(hv_load32(bytes));
}

static read_result next_image(vector_reader *base, vector_row *row, data_error *error)
{
    if (base->rows_read == base->count)
        return READ_END;
    unsigned char pixels[PIXELS];
    if (!image_file_read(((image_reader *)base)->file, pixels, PIXELS)) {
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
    image_reader *reader = (image_reader *)base;
    if (reader->file)
        (void)image_file_close(reader->file);
}

static bool find_file(char *path, const char *name, const char *folder, data_error *error)
{
    const char *folders[] = {folder, DEBIAN_FOLDER};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        for (size_t j = 0; j < COUNT_OF(suffixes); j++) {
            if (!data_path(path, error, "%s/%s%s", folders[i], name, suffixes[j]))
                return false;
            if (access(path, R_OK) == 0)
                return true;
        }
    }
    return data_fail(error, "%s/%s is missing: " ADVICE, folder, name);
}

static bool read_header(image_reader *reader, data_error *error)
{
    unsigned char header[16];
    reader->file = image_file_open(reader->path, "rb");
    if (!reader->file || !image_file_read(reader->file, header, sizeof header) ||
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
