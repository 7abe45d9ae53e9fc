# gantry-hipcc on CUDA. An architecture that is AMD's stands for those that Gantry was built for.
nvcc=("@CMAKE_CUDA_COMPILER@")

# Sets `translated` to nvcc's spelling of a compiler's flags.
translate() {
  translated=()
  local each
  for each in "${architectures[@]}"; do
    [[ $each != sm_* ]] || translated+=("-gencode=arch=compute_${each#sm_},code=[$each,compute_${each#sm_}]")
  done
  ((${#translated[@]} > 0)) || translated=(@architecture_flags@)
  if $has_separate_device_code; then translated+=(-rdc=true); fi
  while (($# > 0)); do
    case $1 in
      -MF | -MT | -include | -isystem) translated+=("$1" "$2") && shift ;;
      -MQ) translated+=(-MT "$2") && shift ;;
      -iquote) translated+=("-I$2") && shift ;;
      -D*) translated+=("${1//,/\\,}") ;;
      -[IULl]* | -O[0-3] | -g | -w | -E | -M | -MM | -MD | -MMD | -MP | -shared | -save-temps | [^-]*) translated+=("$1") ;;
      -ffast-math) translated+=(--use_fast_math -Xcompiler "$1") ;;
      -Wl,*) translated+=(-Xlinker "${1#-Wl,}") ;;
      -pedantic | -Wpedantic) ;; # The code that nvcc hands on does not pass it.
      *) translated+=(-Xcompiler "${1//,/\\,}") ;;
    esac
    shift
  done
}

compile() {
  translate "${@:3}" "${common_flags[@]}"
  [[ " ${translated[*]} " == *" -O"[0-3]" "* ]] || translated+=(-O3)
  [[ $stage == preprocess ]] || translated+=(-c)
  "${nvcc[@]}" -x cu "${standard/gnu/c}" --expt-relaxed-constexpr --extended-lambda -D__HIPCC__ "${translated[@]}" \
    -o "$2" "$1"
}

link() {
  translate "${link_flags[@]}"
  "${nvcc[@]}" -o "$1" "${translated[@]}" -L"$libraries" @gantry_libraries@
}
