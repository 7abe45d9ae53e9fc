gantry_compile_errors(launch mistakes.hip gantry::launch
  option_twice "an option is given twice"
  option_twice_through_optional "an option is given twice"
  not_an_option "a config takes launch options only"
  too_few_arguments "the number of arguments"
  too_many_arguments "the number of arguments"
  drops_const "an argument does not convert"
  buffer_for_pointer "an argument does not convert"
  not_trivially_copyable "a kernel's parameters are copied as bytes"
  pointer_for_range "a step reads and writes buffers"
  copy_changes_type "copy_async.stream, from, to. needs one element type")
