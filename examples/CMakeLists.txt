# Builds the examples against an installed Dapple:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(dapple_examples C)

find_package(Dapple 1.1 REQUIRED)

foreach(example hello ping_pong rdma_write event_loop tagged)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE Dapple::dat2)
endforeach()
