# Vectors and ids in files and in text. It needs only libc and libm.
#   .          what programs call: file_reader, id_reader and writer
#   binary/    .fvecs, .ivecs, .fbin, .ibin and .npy
#   csv/       CSV, TSV and other delimited text
#   jsonl/     JSON Lines
#   stream/    what every format builds on: the reader's interface, and decoding text files
#   text/      single values as text: numbers, ids, sizes and vectors. The SQL bindings use it too
#   support/   error messages and growing arrays
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(hopvec_formats STATIC ${sources})
# Outside the library, a header is named by its path from the root, and the library's from src/.
target_include_directories(hopvec_formats PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hopvec_formats PRIVATE hopvec_warnings PUBLIC m)
