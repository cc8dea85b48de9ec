include("${CMAKE_CURRENT_LIST_DIR}/RustTarget.cmake")

# Sets `command` to what runs larder-install in Larder's folder, and `options` to the last of its
# arguments, which choose the target.
function(larder_installer_command command options)
  # An IDE often lacks the PATH that rustup sets for shells.
  find_program(LARDER_CARGO cargo
    PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
    NO_CMAKE_FIND_ROOT_PATH DOC "The cargo that builds Larder")
  get_filename_component(tools "${LARDER_CARGO}" DIRECTORY)
  find_program(LARDER_RUSTC rustc HINTS "${tools}" NO_CMAKE_FIND_ROOT_PATH DOC "The rustc that builds Larder")
  foreach(tool CARGO RUSTC)
    execute_process(COMMAND "${LARDER_${tool}}" --version --verbose
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE version ERROR_VARIABLE errors)
    if(NOT version MATCHES "host: ([^\r\n]+)")
      string(TOLOWER ${tool} name)
      message(FATAL_ERROR "Larder is built with Rust, but no working ${name} was found. Install Rust, "
        "or give its path in LARDER_${tool}. Without Rust, use an installed Larder through "
        "find_package.\n${errors}")
    endif()
  endforeach()
  set(host "${CMAKE_MATCH_1}")

  set(target "${LARDER_RUST_TARGET}")
  if(NOT target)
    larder_rust_target("${host}" target)
  endif()

  # The installer itself is for this machine, `make install` exports DESTDIR, and Make names a
  # jobserver that it does not hand on.
  set(variables --unset=CARGO_BUILD_TARGET --unset=DESTDIR --unset=MAKEFLAGS --unset=MFLAGS
    "CARGO_TARGET_DIR=${LARDER_CARGO_TARGET_DIR}" "RUSTC=${LARDER_RUSTC}")
  if(CMAKE_OSX_DEPLOYMENT_TARGET)
    list(APPEND variables "MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
  endif()
  set(arguments "")
  if(CMAKE_CROSSCOMPILING OR NOT target STREQUAL host)
    list(APPEND arguments "--target=${target}")
  endif()

  # rustc finds Microsoft's and Apple's linkers by itself. For the others it needs the toolchain's.
  set(language C)
  if(NOT CMAKE_C_COMPILER_ID)
    set(language CXX)
  endif()
  if(CMAKE_CROSSCOMPILING AND CMAKE_${language}_COMPILER_ID AND NOT target MATCHES "msvc|apple")
    list(APPEND arguments -- "-Clinker=${CMAKE_${language}_COMPILER}")
    if(CMAKE_SYSROOT)
      list(APPEND arguments "-Clink-arg=--sysroot=${CMAKE_SYSROOT}")
    endif()
    if(CMAKE_${language}_COMPILER_ID STREQUAL "GNU")
      list(APPEND variables "LD=${CMAKE_LINKER}" "OBJCOPY=${CMAKE_OBJCOPY}" "AR=${CMAKE_AR}")
    elseif(CMAKE_${language}_COMPILER_TARGET)
      list(APPEND arguments "-Clink-arg=--target=${CMAKE_${language}_COMPILER_TARGET}")
    endif()
  endif()

  set(${command} "${CMAKE_COMMAND}" -E env ${variables}
    "${LARDER_CARGO}" run --quiet --locked --package larder-install -- PARENT_SCOPE)
  set(${options} ${arguments} PARENT_SCOPE)
endfunction()
