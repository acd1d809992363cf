# find_package(hopvec) gives hopvec::hopvec (shared) and hopvec::hopvec_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/hopvec-targets.cmake")
