/// \file
/// Launches kernels with typed attributes. This also gives HIP's runtime calls and kernel built-ins on every platform.
#pragma once

#include <gantry/launch/buffer.hpp>
#include <gantry/launch/config.hpp>
#include <gantry/launch/control_flow.hpp>
#include <gantry/launch/declared_kernel.hpp>
#include <gantry/launch/device.hpp>
#include <gantry/launch/error.hpp>
#include <gantry/launch/event.hpp>
#include <gantry/launch/graph.hpp>
#include <gantry/launch/in_kernel.hpp>
#include <gantry/launch/launch.hpp>
#include <gantry/launch/module.hpp>
#include <gantry/launch/occupancy.hpp>
#include <gantry/launch/options.hpp>
#include <gantry/launch/partition.hpp>
#include <gantry/launch/prepared.hpp>
#include <gantry/launch/range.hpp>
#include <gantry/launch/report.hpp>
#include <gantry/launch/scopes.hpp>
#include <gantry/launch/stream.hpp>
#include <gantry/launch/task_graph.hpp>
#include <gantry/launch/tune.hpp>
