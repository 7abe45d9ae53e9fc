// DNN operations, with the attributes and defaults of oneDNN Graph. Arithmetic is in f32.
#pragma once

#include <gantry/core/cast.hpp>
#include <gantry/dnn/matmul.hpp>
#include <gantry/dnn/quantize.hpp>
#include <gantry/dnn/rms_norm.hpp>
#include <gantry/dnn/softmax.hpp>
#include <gantry/launch.hpp>
