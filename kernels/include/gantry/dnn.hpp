/// \file
/// DNN operations, with the attributes and defaults of oneDNN Graph. Arithmetic is in f32.
#pragma once

#include <gantry/core/cast.hpp>
#include <gantry/dnn/attention.hpp>
#include <gantry/dnn/batch_norm.hpp>
#include <gantry/dnn/binary.hpp>
#include <gantry/dnn/convolution.hpp>
#include <gantry/dnn/group_norm.hpp>
#include <gantry/dnn/interpolate.hpp>
#include <gantry/dnn/layer_norm.hpp>
#include <gantry/dnn/linear.hpp>
#include <gantry/dnn/matmul.hpp>
#include <gantry/dnn/per_channel.hpp>
#include <gantry/dnn/pool.hpp>
#include <gantry/dnn/quantize.hpp>
#include <gantry/dnn/rearrange.hpp>
#include <gantry/dnn/reduce.hpp>
#include <gantry/dnn/repack_weights.hpp>
#include <gantry/dnn/rms_norm.hpp>
#include <gantry/dnn/rotary_embedding.hpp>
#include <gantry/dnn/softmax.hpp>
#include <gantry/dnn/unary.hpp>
#include <gantry/launch.hpp>
