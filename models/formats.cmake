# Finds the packages that the file formats need. Each format is optional: missing_formats.cpp takes
# the place of one that cannot be built, and tells the user why. Writing ONNX needs no package.
#
# This file sets format_readers and format_exports to the sources to compile, and missing_formats to
# the names of the formats left out. The target quantcheck_model_formats brings the packages.
add_library(quantcheck_model_formats INTERFACE)
target_link_libraries(quantcheck_model_formats INTERFACE quantcheck_kernel)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_include_directories(quantcheck_model_formats SYSTEM INTERFACE "${generated}")
set(format_readers missing_formats.cpp)
set(format_exports "")
set(missing_formats "")
set(reasons "")

# HEADER is empty if the format's PACKAGES were not found. CHECK lists the files that use them.
function(add_format name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;PACKAGES" "CHECK;LINK;READERS;EXPORTS")
  string(TOUPPER ${name} macro)
  cmake_path(NORMAL_PATH arg_HEADER)
  set(missing "")
  if(NOT QUANTCHECK_MODEL_FORMATS)
    set(missing "QUANTCHECK_MODEL_FORMATS is off; this part also needs ${arg_PACKAGES}")
  elseif(NOT arg_HEADER)
    set(missing "install ${arg_PACKAGES}, and build again")
  else()
    quantcheck_first_error(error ${name} SOURCES ${arg_CHECK} HEADERS "${arg_HEADER}"
                           LINK ${arg_LINK} fmt::fmt)
    if(error)
      set(missing "the version in ${arg_HEADER} is not supported; ${error}")
    endif()
  endif()
  if(missing)
    quantcheck_report(".${name} files" "SKIPPED: ${missing}")
    string(APPEND reasons "#define QUANTCHECK_WHY_NO_${macro} R\"why(${missing})why\"\n")
    set_property(GLOBAL PROPERTY quantcheck_why_no_${name} "${missing}")
    string(STRIP "${missing_formats} ${name}" missing_formats)
  else()
    quantcheck_report(".${name} files" "with ${arg_HEADER}")
    target_link_libraries(quantcheck_model_formats INTERFACE ${arg_LINK})
    list(APPEND format_readers ${arg_READERS})
    list(APPEND format_exports ${arg_EXPORTS})
  endif()
  return(PROPAGATE format_readers format_exports missing_formats reasons)
endfunction()

foreach(package onnx flatbuffers zip)
  add_library(quantcheck_package_${package} INTERFACE IMPORTED GLOBAL)
endforeach()

# No package's own CMake file is used, because it stops the configuration if a part is missing.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(protobuf QUIET IMPORTED_TARGET GLOBAL protobuf)
endif()
find_path(onnx_folder onnx/onnx_pb.h NO_CACHE)
find_library(onnx_library onnx NO_CACHE)
find_library(onnx_proto_library onnx_proto NO_CACHE)
if(protobuf_FOUND AND onnx_folder AND onnx_library AND onnx_proto_library)
  set(onnx_header "${onnx_folder}/onnx/onnx_pb.h")
  target_include_directories(quantcheck_package_onnx INTERFACE "${onnx_folder}")
  target_compile_definitions(quantcheck_package_onnx INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
  target_link_libraries(quantcheck_package_onnx INTERFACE "${onnx_library}" "${onnx_proto_library}"
                        PkgConfig::protobuf)
endif()
add_format(onnx HEADER "${onnx_header}" PACKAGES "libonnx-dev, libprotobuf-dev and pkgconf"
  LINK quantcheck_package_onnx CHECK onnx/decoder.cpp onnx/functions.cpp onnx/standard.cpp
  READERS onnx/clamps.cpp onnx/cut.cpp onnx/dataflow.cpp onnx/decoder.cpp onnx/folding.cpp onnx/functions.cpp onnx/layers.cpp
          onnx/nbits.cpp onnx/operands.cpp onnx/operator_reader.cpp
          onnx/reader.cpp onnx/shapes.cpp onnx/standard.cpp)

# The schema is compiled while configuring, so that the linters find it without a build.
find_program(flatc flatc NO_CACHE)
find_path(flatbuffers_folder flatbuffers/flatbuffers.h NO_CACHE)
if(flatc AND flatbuffers_folder)
  execute_process(COMMAND "${flatc}" --cpp --scoped-enums -o "${generated}/new"
                          "${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs" RESULT_VARIABLE status)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tflite/schema.fbs)
  if(status EQUAL 0)
    file(COPY_FILE "${generated}/new/schema_generated.h" "${generated}/tflite_schema.h" ONLY_IF_DIFFERENT)
    set(flatbuffers_header "${flatbuffers_folder}/flatbuffers/flatbuffers.h")
    target_include_directories(quantcheck_package_flatbuffers INTERFACE "${flatbuffers_folder}" "${generated}")
  endif()
endif()
add_format(tflite HEADER "${flatbuffers_header}" PACKAGES "libflatbuffers-dev and flatbuffers-compiler"
  LINK quantcheck_package_flatbuffers CHECK tflite/file.cpp
  READERS tflite/dataflow.cpp tflite/file.cpp tflite/operator_reader.cpp tflite/reader.cpp
          tflite/rules.cpp tflite/shapes.cpp)

find_path(zip_folder zip.h NO_CACHE)
find_library(zip_library zip NO_CACHE)
if(zip_folder AND zip_library)
  set(zip_header "${zip_folder}/zip.h")
  target_include_directories(quantcheck_package_zip INTERFACE "${zip_folder}")
  target_link_libraries(quantcheck_package_zip INTERFACE "${zip_library}")
endif()
add_format(npz HEADER "${zip_header}" PACKAGES libzip-dev LINK quantcheck_package_zip
           CHECK arrays/npz.cpp EXPORTS arrays/npz.cpp)

file(CONFIGURE OUTPUT "${generated}/missing_formats.h" CONTENT "@reasons@" @ONLY)
