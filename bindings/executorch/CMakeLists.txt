# cmake -S bindings/executorch -B BUILD -DCMAKE_PREFIX_PATH=LANEOPS_PREFIX -DEXECUTORCH_DIR=WHEEL_FOLDER
cmake_minimum_required(VERSION 3.16)
project(laneops_executorch CXX)
set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
option(LANEOPS_EXECUTORCH_TESTS "Build the tests and the benchmark" OFF)
set(EXECUTORCH_DIR "" CACHE PATH "The folder of the executorch wheel, with include/ and lib/")

find_package(laneops REQUIRED)
find_library(EXECUTORCH_LIBRARY executorch PATHS "${EXECUTORCH_DIR}/lib" NO_DEFAULT_PATH REQUIRED)

add_library(laneops_executorch SHARED src/kernels.cpp src/registry.cpp)
target_include_directories(laneops_executorch PUBLIC include)
target_include_directories(laneops_executorch SYSTEM PUBLIC
  "${EXECUTORCH_DIR}/include" "${EXECUTORCH_DIR}/include/executorch/runtime/core/portable_type/c10")
target_compile_definitions(laneops_executorch PUBLIC C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
target_compile_options(laneops_executorch PRIVATE -Wall -Wextra)
target_link_libraries(laneops_executorch PUBLIC laneops::laneops "${EXECUTORCH_LIBRARY}")
set_target_properties(laneops_executorch PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS laneops_executorch DESTINATION lib)
install(FILES include/laneops_executorch.h DESTINATION include)

if(LANEOPS_EXECUTORCH_TESTS)
  foreach(program tests/kernel_tests ../../benches/peers/executorch_race)
    get_filename_component(name ${program} NAME)
    add_executable(${name} ${program}.cpp)
    target_include_directories(${name} PRIVATE tests)
    # The stock kernels register themselves when their library loads.
    target_link_libraries(${name} laneops_executorch -Wl,--no-as-needed
      "${EXECUTORCH_DIR}/lib/libexecutorch_kernels_optimized.so" "${EXECUTORCH_DIR}/lib/libexecutorch_threadpool.so")
  endforeach()
endif()
