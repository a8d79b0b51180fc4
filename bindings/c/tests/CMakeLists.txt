cmake_minimum_required(VERSION 3.16)
project(laneops_c_tests C CXX)
find_package(laneops 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(api api.c)
set_target_properties(api PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(api laneops::static)

add_executable(dlpack_layout dlpack_layout.cpp)
set_target_properties(dlpack_layout PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(dlpack_layout laneops::laneops)

add_executable(no_threads no_threads.c)
target_link_libraries(no_threads laneops::laneops)
