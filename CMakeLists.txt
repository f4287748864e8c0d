# The build of native/. pip runs it through scikit-build-core, and the TVM export runs the copy
# in the installed package. docs/internals/native.md describes the options.
cmake_minimum_required(VERSION 3.18)
project(abc_edge LANGUAGES CXX)

option(ABC_SANITIZE "Build with the address and undefined-behavior sanitizers" OFF)
set(ABC_CUDA AUTO CACHE STRING "Build the cuda backend: ON, OFF, or AUTO for a GPU or a Jetson")
option(ABC_PYTHON "Build the Python extensions; if OFF, the TVM archives and the qemu driver" ON)
set(ABC_TVM_HEADERS "" CACHE STRING "The include directories of tvm-ffi, for the target abc_tvm")
if(NOT CMAKE_BUILD_TYPE AND NOT ABC_SANITIZE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A fused multiply-add rounds once where the reference rounds twice, which changes quantized
# values.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi;-ffp-contract=off;-fno-trapping-math>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr>")
if(ABC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O2 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

include_directories(native)
add_library(abc_core STATIC
  native/decoding/beam_search.cpp
  native/decoding/greedy_decoder.cpp
  native/decoding/language_model.cpp
  native/decoding/rescoring.cpp
  native/executor/convolution.cpp
  native/executor/epilogue.cpp
  native/executor/float_convolution.cpp
  native/executor/float_layout.cpp
  native/executor/float_operations.cpp
  native/executor/instructions.cpp
  native/executor/packed_weights.cpp
  native/executor/program.cpp
  native/executor/quantized_operations.cpp
  native/executor/recurrent.cpp
  native/executor/thread_pool.cpp
  native/executor/winograd.cpp
  native/geometry/bezier_align.cpp
  native/geometry/candidates.cpp
  native/geometry/curves.cpp
  native/geometry/line_fitting.cpp
  native/geometry/lines.cpp
  native/geometry/linking.cpp
  native/geometry/overlap.cpp
  native/kernels/dispatch.cpp
  native/kernels/portable.cpp)
find_package(Threads REQUIRED)
target_link_libraries(abc_core PUBLIC Threads::Threads)

# Only these sources use more than the baseline instruction set. They are selected at run time.
function(add_vector_source source)
  target_sources(abc_core PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  add_vector_source(native/kernels/avx2.cpp -mavx2)
  add_vector_source(native/kernels/avx_vnni.cpp -mavx2)
  add_vector_source(native/kernels/avx512_vnni.cpp -mavx512bw -mavx512vl -mavx512vnni)
  add_vector_source(native/kernels/avx512_vpopcntdq.cpp
    -mavx512bw -mavx512vl -mavx512vnni -mavx512vpopcntdq)
  if(ABC_PYTHON)
    add_vector_source(native/training/winograd.cpp -mavx2 -mfma -ffp-contract=fast)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's first scheduling pass hoists loads until the accumulators spill.
  set(no_scheduling $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_vector_source(native/kernels/neon.cpp ${no_scheduling})
  add_vector_source(native/kernels/neon_dot.cpp -march=armv8.2-a+dotprod ${no_scheduling})
  add_vector_source(native/kernels/neon_i8mm.cpp -march=armv8.2-a+i8mm ${no_scheduling})
endif()

set(needs_cuda ${ABC_CUDA})
if(ABC_CUDA STREQUAL "AUTO")
  # The files of abc_edge/utils/gpu.py and jetson.py. `docker build` shows only the kernel's name.
  file(GLOB gpu_files /dev/nvidia[0-9]* /dev/nvgpu /dev/nvhost-gpu /etc/nv_tegra_release)
  if(NOT gpu_files AND NOT CMAKE_HOST_SYSTEM_VERSION MATCHES "tegra" AND NOT ABC_SANITIZE)
    set(needs_cuda OFF)
    message(STATUS "The cuda backend is omitted, since there is no GPU: "
      "CMAKE_ARGS=-DABC_CUDA=ON builds it")
  endif()
endif()
if(needs_cuda AND NOT ABC_SANITIZE AND CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  # JetPack's nvcc is not on the PATH.
  find_program(ABC_NVCC nvcc PATHS /usr/local/cuda/bin)
  if(ABC_NVCC)
    execute_process(COMMAND ${ABC_NVCC} --version OUTPUT_VARIABLE nvcc_version)
    execute_process(COMMAND ${ABC_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -E -x cu /dev/null
      RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_QUIET)
  endif()
  if(nvcc_version MATCHES "release 1[2-9]" AND NOT nvcc_status)
    # Orin and this machine's GPU get machine code, and others JIT-compile the PTX. All of it
    # derives from one PTX, because generating that takes most of nvcc's time.
    get_filename_component(nvcc_directory ${ABC_NVCC} DIRECTORY)
    execute_process(COMMAND ${nvcc_directory}/__nvcc_device_query
      OUTPUT_VARIABLE local_gpu OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    execute_process(COMMAND ${ABC_NVCC} --list-gpu-code OUTPUT_VARIABLE supported_gpus)
    set(gpu_code compute_80,sm_87)
    if(local_gpu GREATER_EQUAL 80 AND NOT local_gpu EQUAL 87
        AND supported_gpus MATCHES "sm_${local_gpu}\n")
      string(APPEND gpu_code ",sm_${local_gpu}")
    endif()
    message(STATUS "The cuda backend is built for ${gpu_code}")
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    set(CMAKE_CUDA_COMPILER ${ABC_NVCC})
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
    set(CMAKE_CUDA_STANDARD 17)
    enable_language(CUDA)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-arch=compute_80;-code=${gpu_code}>")
    set(gpu_source native/cuda/gpu.cu)
  elseif(ABC_CUDA STREQUAL "AUTO" OR NOT ABC_PYTHON)
    message(STATUS "The cuda backend is omitted: it needs the nvcc of CUDA 12 or later")
  else()
    message(FATAL_ERROR "ABC_CUDA=${ABC_CUDA} needs the nvcc of CUDA 12 or later on the PATH, "
      "and a version of ${CMAKE_CXX_COMPILER} that it supports")
  endif()
endif()
if(gpu_source OR ABC_SANITIZE)
  add_library(abc_cuda STATIC
    native/cuda/emulator.cpp
    native/cuda/lowering.cpp
    native/cuda/network.cpp
    native/cuda/weight_fragments.cpp
    ${gpu_source})
  target_compile_options(abc_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-strict-aliasing;-O2>")
  target_link_libraries(abc_cuda PUBLIC abc_core)
endif()

if(ABC_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 2.12 CONFIG REQUIRED HINTS ${pybind11_hint})
  pybind11_add_module(_native NO_EXTRAS
    native/bindings/bezier_align.cpp
    native/bindings/curves.cpp
    native/bindings/decoding.cpp
    native/bindings/executor.cpp
    native/bindings/geometry.cpp
    native/bindings/lines.cpp
    native/bindings/module.cpp
    native/bindings/training.cpp)
  # The bindings have no hot loops, and pybind11's headers dominate their compile time.
  set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(_native PRIVATE $<IF:$<BOOL:${ABC_SANITIZE}>,-O0,-O1>)
  target_link_libraries(_native PRIVATE abc_core)
  install(TARGETS _native LIBRARY DESTINATION abc_edge)
  install(FILES CMakeLists.txt DESTINATION abc_edge)
  if(TARGET abc_cuda)
    pybind11_add_module(_cuda NO_EXTRAS native/bindings/cuda.cpp)
    target_compile_options(_cuda PRIVATE -O0)
    target_compile_definitions(_cuda PRIVATE $<$<BOOL:${ABC_SANITIZE}>:ABC_EMULATOR_ONLY>)
    target_link_libraries(_cuda PRIVATE abc_cuda)
    install(TARGETS _cuda LIBRARY DESTINATION abc_edge)
  endif()
else()
  add_executable(replay native/tests/replay.cpp
    native/kernels/avx512_vnni.cpp native/kernels/avx512_vpopcntdq.cpp)
  target_compile_definitions(replay PRIVATE ABC_EMULATE_AVX512)
  target_link_libraries(replay PRIVATE abc_core)
  if(ABC_TVM_HEADERS)
    add_library(abc_tvm STATIC native/tvm/functions.cpp)
    target_include_directories(abc_tvm SYSTEM PRIVATE ${ABC_TVM_HEADERS})
    target_link_libraries(abc_tvm PRIVATE abc_core)
    add_dependencies(abc_tvm abc_core)
    if(TARGET abc_cuda)
      target_compile_definitions(abc_tvm PRIVATE ABC_TVM_USES_CUDA)
      add_dependencies(abc_tvm abc_cuda)
      file(WRITE ${CMAKE_BINARY_DIR}/cuda_link_directories "${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}")
    endif()
  endif()
endif()
