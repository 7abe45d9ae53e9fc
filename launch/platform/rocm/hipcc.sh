# gantry-hipcc on ROCm is hipcc itself, with Gantry's headers and libraries.
flags=() gantry_flags=(-L"$libraries" @gantry_libraries@)
for flag in "$@"; do
  case $flag in
    --check) continue ;;
    -c | -E | -M | -MM | -S | --genco | --help | --version) gantry_flags=() ;;
  esac
  flags+=("$flag")
done
exec hipcc "${includes[@]/#/-I}" "${flags[@]}" "${gantry_flags[@]}"
