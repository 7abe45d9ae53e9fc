# gantry-hipcc on the host platform. The checker's archive adds nothing to a program that has no checked object.
cxx=${GANTRY_CXX:-@CMAKE_CXX_COMPILER@}
check_flags=(@check_flags@)

compile() {
  local flags=("$standard" -O2 -Wno-unknown-pragmas -fno-strict-aliasing "${@:3}" "${common_flags[@]}")
  if $is_checked; then flags=("${check_flags[@]}" "${flags[@]}"); fi
  if [[ $stage == preprocess ]]; then
    "$cxx" -xc++ "${flags[@]}" -o "$2" "$1"
  else
    "@programs@/gantry-hostcc" "$cxx" -xc++ "${flags[@]}" -DGANTRY_KERNEL_SOURCE -o "$2" -c "$1"
  fi
}

link() {
  "$cxx" -o "$1" "${link_flags[@]}" -L"$libraries" -lgantry_checker @gantry_libraries@ -pthread
}
