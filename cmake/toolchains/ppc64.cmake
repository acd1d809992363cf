# Big-endian POWER Linux, which has AIX's byte order.
set(CMAKE_SYSTEM_PROCESSOR ppc64)
set(triple powerpc64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
