file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sluice-bench ${sources})
target_include_directories(sluice-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sluice-bench PRIVATE sluice_routing Boost::headers CLI11::CLI11 fmt::fmt OpenSSL::SSL Threads::Threads)
