// The parts of gantry._native. _native.pyi describes what they define.
#pragma once

#include <nanobind/nanobind.h>

namespace gantry::python {

void bind_config(nanobind::module_& native);
void bind_kernels(nanobind::module_& native);
void bind_operations(nanobind::module_& native);
void bind_routines(nanobind::module_& native);
void bind_streams(nanobind::module_& native);

}  // namespace gantry::python
