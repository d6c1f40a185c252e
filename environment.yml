# Everything that the build needs, for a Linux on which you are not root:
#   micromamba create --file environment.yml && micromamba activate quantcheck
name: quantcheck
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The core.
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - cli11
  - eigen
  - elfutils
  - fmt
  - nlohmann_json
  - pugixml
  # The tests.
  - doctest
  - rapidcheck
  - python
  # The fuzzer.
  - clangxx
  - compiler-rt
  - llvm-tools
  # ONNX, TFLite and .npz files.
  - libonnx
  - libprotobuf
  - zlib
  - pkg-config
  - flatbuffers
  - libzip
  # A library to search.
  - onednn=3.13.4=omp*
