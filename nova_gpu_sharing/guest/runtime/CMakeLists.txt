# SPDX-License-Identifier: Apache-2.0
cmake_minimum_required(VERSION 3.18)
project(hybrid-sync VERSION 0.1.0 LANGUAGES C)

option(HYBRID_SYNC_SIMULATOR "Build the simulated driver and its step loop" OFF)
option(HYBRID_SYNC_TESTS "Build the tests" OFF)
option(HYBRID_SYNC_WERROR "Treat warnings as errors" OFF)
set(HYBRID_SYNC_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

# The build tree has the installed layout, so the command runs from either.
set(runtime_directory lib/hybrid-sync)
# ldconfig must not take this link for a library, so it does not begin with "lib".
set(driver_link hybrid-sync-driver)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE
  HS_VERSION="${PROJECT_VERSION}"
  HS_DRIVER_LINK="${driver_link}"
  HS_RUNTIME_FROM_COMMAND="../${runtime_directory}/libhybrid-sync.so")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes
  -Wmissing-prototypes -Wformat=2 $<$<BOOL:${HYBRID_SYNC_WERROR}>:-Werror>)
if(HYBRID_SYNC_SANITIZE)
  add_compile_options(-fsanitize=${HYBRID_SYNC_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HYBRID_SYNC_SANITIZE})
endif()

add_library(policy STATIC
  policy/backlog.c policy/history.c policy/memory.c policy/plan.c policy/wake.c)
add_library(record STATIC record/histogram.c record/meter.c)
add_library(report STATIC
  report/nvml.c report/observer.c report/summary.c report/text.c report/timeline.c)
target_link_libraries(report PUBLIC record settings ${CMAKE_DL_LIBS})
add_library(settings STATIC
  os/log.c settings/settings.c settings/smbios.c settings/text.c)

# Linked against only to make the link's name a dependency of the runtime.
add_library(driver-placeholder SHARED hooks/placeholder.c)
set_target_properties(driver-placeholder PROPERTIES NO_SONAME ON)
target_link_options(driver-placeholder PRIVATE LINKER:-soname,${driver_link})

add_library(runtime MODULE
  hooks/capture.c hooks/driver.c hooks/flag.c hooks/host_function.c
  hooks/implicit.c hooks/launch.c hooks/probe.c hooks/query.c hooks/wait.c
  hooks/work.c hooks/wrappers.c
  record/steps.c record/stopwatch.c record/writer.c)
add_dependencies(runtime driver-placeholder)
target_link_libraries(runtime PRIVATE
  policy record settings Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(runtime PRIVATE
  LINKER:-soname,libcuda.so.1,-z,nodelete,--enable-new-dtags
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/hooks/exports.map
  LINKER:--push-state,--no-as-needed,$<TARGET_FILE:driver-placeholder>,--pop-state)
set_target_properties(runtime PROPERTIES
  OUTPUT_NAME hybrid-sync
  LIBRARY_OUTPUT_DIRECTORY ${runtime_directory}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN)

add_executable(hybrid-sync
  cli/activate.c cli/files.c cli/main.c cli/program.c cli/read_flavor.c
  cli/report.c cli/run.c cli/stand_in.c cli/status.c)
target_link_libraries(hybrid-sync PRIVATE report settings ${CMAKE_DL_LIBS})
set_target_properties(hybrid-sync PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

configure_file(systemd/hybrid-sync.service.in hybrid-sync.service @ONLY)
install(TARGETS hybrid-sync DESTINATION bin)
install(TARGETS runtime DESTINATION ${runtime_directory})
install(FILES ${PROJECT_BINARY_DIR}/hybrid-sync.service systemd/hybrid-sync.path
  DESTINATION lib/systemd/system)

if(HYBRID_SYNC_SIMULATOR OR HYBRID_SYNC_TESTS)
  add_subdirectory(simulator)
endif()
if(HYBRID_SYNC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(fair)
add_subdirectory(threads)
include(packaging/packaging.cmake)
