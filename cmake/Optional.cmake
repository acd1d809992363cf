# hopvec_use_if_it_links(target NAME header call include_dirs libraries): builds `target` with an
# optional library, and with HOPVEC_HAVE_NAME defined there, in its users and in the caller's
# scope. A cross build can find the build machine's copy, so the library must first prove that it
# links.
include_guard(GLOBAL)
include(CheckCSourceCompiles)

function(hopvec_use_if_it_links target name header call include_dirs libraries)
  if(include_dirs AND libraries)
    set(CMAKE_REQUIRED_INCLUDES ${include_dirs})
    set(CMAKE_REQUIRED_LIBRARIES ${libraries})
    check_c_source_compiles("#include <${header}>\nint main(void) { return !${call}; }"
                            HOPVEC_${name}_LINKS)
  endif()
  if(NOT include_dirs OR NOT libraries OR NOT HOPVEC_${name}_LINKS)
    message(STATUS "Building without ${name} (${header})")
    return()
  endif()
  set(HOPVEC_HAVE_${name} ON PARENT_SCOPE)
  target_compile_definitions(${target} PUBLIC HOPVEC_HAVE_${name})
  target_include_directories(${target} SYSTEM PUBLIC ${include_dirs})
  # Only programs link it. The SQL bindings, which are modules, use none of the code that needs it.
  set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
  foreach(library IN LISTS libraries)
    target_link_libraries(${target} INTERFACE "$<${is_program}:${library}>")
  endforeach()
endfunction()
