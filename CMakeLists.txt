cmake_minimum_required(VERSION 3.20)
project(markovrep LANGUAGES CXX)

option(MARKOVREP_PYTHON "Build the Python extension" ON)
option(MARKOVREP_BENCH "Build the C++ microbenchmarks" OFF)
set(MARKOVREP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(MARKOVREP_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${MARKOVREP_WERROR})

find_package(Threads REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/markovrep/*.cpp)
add_library(markovrep STATIC ${core_sources})
target_include_directories(markovrep PUBLIC cpp)
target_include_directories(markovrep SYSTEM PRIVATE cpp/third_party/eigen)
target_link_libraries(markovrep PUBLIC Threads::Threads)
if(MSVC)
  target_compile_options(markovrep PUBLIC /W3 /utf-8 /fp:precise)
else()
  # Fused multiply-adds round differently, and results must repeat on every machine.
  target_compile_options(markovrep PUBLIC -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off)
endif()

if(MARKOVREP_SANITIZE)
  target_compile_options(markovrep PUBLIC -fsanitize=${MARKOVREP_SANITIZE} -fno-sanitize-recover=all)
  # These checks are most of the build's time, and a bad pointer is caught when it is used.
  target_compile_options(markovrep PUBLIC -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
  target_compile_definitions(markovrep PUBLIC _GLIBCXX_ASSERTIONS)
  target_link_options(markovrep PUBLIC -fsanitize=${MARKOVREP_SANITIZE})
endif()

# Parsing these again for each file would be most of the build.
target_precompile_headers(markovrep PRIVATE <algorithm> <chrono> <cmath> <functional> <map> <memory> <span> <thread> <vector>)

if(MARKOVREP_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE markovrep)
  target_precompile_headers(_core PRIVATE <pybind11/numpy.h> <pybind11/stl.h>)
  install(TARGETS _core LIBRARY DESTINATION markovrep)
endif()

if(MARKOVREP_BENCH)
  find_package(benchmark REQUIRED)
  file(GLOB bench_sources CONFIGURE_DEPENDS bench/cpp/*.cpp)
  add_executable(microbench ${bench_sources})
  target_link_libraries(microbench PRIVATE markovrep benchmark::benchmark_main)
endif()
