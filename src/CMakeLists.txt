# The library, compiled once and linked twice.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(hopvec_objects OBJECT ${sources})
target_include_directories(hopvec_objects PRIVATE . ../include ../simd)
target_link_libraries(hopvec_objects PRIVATE hopvec_warnings Threads::Threads)
# Only explicit intrinsics fuse a multiply and an add, so rounded vectors are the same everywhere.
target_compile_options(hopvec_objects PRIVATE -ffp-contract=off -fno-math-errno
                                              -fno-trapping-math)
include(../simd/Kernels.cmake)

add_library(hopvec_static STATIC $<TARGET_OBJECTS:hopvec_objects>)
add_library(hopvec SHARED $<TARGET_OBJECTS:hopvec_objects>)
foreach(library hopvec hopvec_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hopvec)
  add_library(hopvec::${library} ALIAS ${library})
endforeach()
target_link_libraries(hopvec_static INTERFACE Threads::Threads m)
set_target_properties(hopvec PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR})
include(../cmake/Exports.cmake)
