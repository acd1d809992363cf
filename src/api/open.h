/* The first steps of creating and opening an index, which salvage shares. After a failure too,
 * close `*index`. */
#ifndef HOPVEC_API_OPEN_H
#define HOPVEC_API_OPEN_H

#include "api/handle.h"

/* An empty index, whose file appears with its first commit. `original` is as for hv_file_create().
 */
hopvec_status hv_start_new(const char *path, const hopvec_options *options, uint32_t sketch_bits,
                           const hv_file *original, hopvec_index **index);

/* The same with the sketches that the options ask for. */
hopvec_status hv_start_as_asked(const char *path, const hopvec_options *options,
                                hopvec_index **index);

/* A handle with storage and a layout, but no nodes. With `findings`, its file may be damaged. */
hopvec_status hv_start_existing(const char *path, const hopvec_options *options,
                                hv_findings *findings, hopvec_index **index, hv_meta *meta);

/* Keeps the message. */
void hv_close_quietly(hopvec_index *index);

#endif
