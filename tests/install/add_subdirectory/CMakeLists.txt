# A project that builds hopvec from its sources, and must get nothing but the library.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

add_subdirectory(${HOPVEC_SOURCE_DIR} hopvec)
add_executable(shared ../consumer.c)
target_link_libraries(shared PRIVATE hopvec::hopvec)
add_executable(static ../consumer.c)
target_link_libraries(static PRIVATE hopvec::hopvec_static)

if(CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "hopvec set this project's build type to ${CMAKE_BUILD_TYPE}")
endif()
