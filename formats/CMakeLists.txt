# Vectors and ids in files and in text. It needs only libc and libm.
# docs/cli.md describes the formats, and what each folder holds.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(hopvec_formats STATIC ${sources})
# Outside the library, a header is named by its path from the root, and the library's from src/.
target_include_directories(hopvec_formats PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hopvec_formats PRIVATE hopvec_warnings PUBLIC m)
