#pragma once

namespace gantry::dnn {

/// What an operation can apply to its result before it stores it. Swish is x sigmoid(x), also called SiLU.
enum class activation_function { none, relu, gelu_erf, gelu_tanh, swish };

}  // namespace gantry::dnn
