add_executable(hog vm/hog.cpp)
target_link_options(hog PRIVATE -static)
set_target_properties(hog PROPERTIES POSITION_INDEPENDENT_CODE OFF)
