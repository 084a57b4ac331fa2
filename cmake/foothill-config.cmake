# Provides foothill::foothill, the shared library, and foothill::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/foothill-targets.cmake)
