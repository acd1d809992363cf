# A C++-only project that uses the installed libraries.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES CXX)

find_package(hopvec 1.0 REQUIRED)
set_source_files_properties(../consumer.c PROPERTIES LANGUAGE CXX)
add_executable(shared ../consumer.c)
target_link_libraries(shared PRIVATE hopvec::hopvec)
add_executable(static ../consumer.c)
target_link_libraries(static PRIVATE hopvec::hopvec_static)
