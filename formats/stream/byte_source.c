/* Plain files through stdio, and gzip through zlib's inflate(). Its gzread() would not do: that
 * takes a member with a damaged signature for the end of the file, and drops the rows in it. */
#include "formats/stream/byte_source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/format.h"

#define CHUNK_BYTES 16384

static size_t read_plain(byte_source *source, void *bytes, size_t size)
{
    size_t count = fread(bytes, 1, size, source->file);
    if (count < size && ferror(source->file))
        source->failure = strerror(errno);
    return count;
}

#ifdef HOPVEC_HAVE_ZLIB
#include <zlib.h>

#define ONLY_GZIP (16 + MAX_WBITS)

struct inflater {
    z_stream stream;
    bool is_between_members; /* Where alone the file may end. */
    unsigned char input[CHUNK_BYTES];
    /* zlib is fast only with room to write in, which a short row does not give it. */
    unsigned char output[4 * CHUNK_BYTES];
    size_t at, length;
};

static struct inflater *start_inflater(byte_source *source)
{
    struct inflater *inflater = calloc(1, sizeof *inflater);
    if (inflater && inflateInit2(&inflater->stream, ONLY_GZIP) == Z_OK)
        return inflater;
    free(inflater);
    source->failure = "out of memory";
    return NULL;
}

/* Replaces the output, perhaps with none. False at the end and on failure. */
static bool inflate_more(byte_source *source)
{
    struct inflater *inflater = source->inflater;
    z_stream *stream = &inflater->stream;
    if (stream->avail_in == 0) {
        stream->next_in = inflater->input;
        stream->avail_in = (uInt)read_plain(source, inflater->input, sizeof inflater->input);
    }
    if (source->failure || (stream->avail_in == 0 && inflater->is_between_members))
        return false;
    stream->next_out = inflater->output;
    stream->avail_out = sizeof inflater->output;
    int status = inflate(stream, Z_NO_FLUSH);
    inflater->at = 0;
    inflater->length = sizeof inflater->output - stream->avail_out;
    inflater->is_between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_BUF_ERROR)
        source->failure = "the gzip data is cut short";
    else if (status == Z_MEM_ERROR)
        source->failure = "out of memory";
    else if (status != Z_OK)
        source->failure = "the gzip data is damaged, or this is not gzip despite its name";
    return !source->failure;
}

static size_t read_compressed(byte_source *source, unsigned char *bytes, size_t size)
{
    if (!source->inflater)
        source->inflater = start_inflater(source);
    struct inflater *inflater = source->inflater;
    size_t count = 0;
    while (inflater && count < size && (inflater->at < inflater->length || inflate_more(source))) {
        size_t ready = inflater->length - inflater->at;
        size_t taken = ready < size - count ? ready : size - count;
        memcpy(bytes + count, inflater->output + inflater->at, taken);
        inflater->at += taken;
        count += taken;
    }
    return count;
}

void bytes_close(byte_source *source)
{
    if (source->inflater)
        (void)inflateEnd(&source->inflater->stream);
    free(source->inflater);
    source->inflater = NULL;
}

bool bytes_can_decompress(void)
{
    return true;
}
#else
static size_t read_compressed(byte_source *source, const void *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    source->failure = "this build has no zlib, so gunzip the file first";
    return 0;
}

void bytes_close(byte_source *source)
{
    (void)source;
}

bool bytes_can_decompress(void)
{
    return false;
}
#endif

byte_source bytes_open(FILE *file, const char *name)
{
    return (byte_source){.file = file, .is_compressed = path_is_gzipped(name)};
}

size_t bytes_read(byte_source *source, void *bytes, size_t size)
{
    if (source->failure)
        return 0;
    return source->is_compressed ? read_compressed(source, bytes, size)
                                 : read_plain(source, bytes, size);
}

uint64_t bytes_drain(byte_source *source)
{
    unsigned char bytes[CHUNK_BYTES];
    uint64_t total = 0;
    for (size_t count; (count = bytes_read(source, bytes, sizeof bytes)) > 0;)
        total += count;
    return total;
}
