# Vectors and ids in files and in text. It needs only libc and libm, and zlib for .gz.
# docs/cli.md describes the formats, and what each folder holds.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(hopvec_formats STATIC ${sources})
# Outside the library, a header is named by its path from the root, and the library's from src/.
target_include_directories(hopvec_formats PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hopvec_formats PRIVATE hopvec_warnings PUBLIC m)

option(HOPVEC_USE_ZLIB "Read .gz files, if zlib is found" ON)
if(HOPVEC_USE_ZLIB AND HOPVEC_BUILD_TOOLS)
  include(${PROJECT_SOURCE_DIR}/cmake/Optional.cmake)
  find_package(ZLIB QUIET)
  hopvec_use_if_it_links(hopvec_formats ZLIB zlib.h "zlibVersion()" "${ZLIB_INCLUDE_DIRS}"
                         "${ZLIB_LIBRARIES}")
endif()
