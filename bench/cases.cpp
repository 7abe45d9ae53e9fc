#include "bench/cases.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "kernels/core/checks.hpp"

namespace gantry::bench {
namespace {

using detail::concatenate;
using detail::join;
using words = std::vector<std::string>;

struct family {
  std::string name;
  std::string shape;  ///< Empty for one that needs a variant in its place.
  words variants;     ///< The first is the default.
  std::string note;
  row (*make)(const bench_case&, stopwatch&);
  std::vector<data_type> types{detail::working_types.begin(), detail::working_types.end()};
  words tags{};  ///< With these, a variant is any of them, each followed by a number.

  [[nodiscard]] bool has_type() const { return !shape.empty() || name.starts_with("app/"); }
};

family with_tags(family of, words tags) {
  of.tags = std::move(tags);
  return of;
}

const std::vector<family>& families() {
  using enum data_type;
  static const std::vector reals{f32, f16, bf16, f64}, wide{f32, f64};
  static const words triangles{"ln", "lt", "un", "ut"};
  const auto convolution = [](const char* name, auto make) {
    return with_tags({name, "NxCxHxW", {"k3"}, "the window's side, the stride (1) and the outputs (C)", make},
                     {"k", "s", "o"});
  };
  static const std::string heads = "BATCHxHEADSxLENGTHxWIDTH";
  const auto attention = [](const char* name, auto make, const char* variant, const char* note) {
    return with_tags({name, heads, {variant}, note, make}, {"kv"});
  };
  static const std::vector<family> all{
      {"launch", "", {"prepared", "checked", "one_line"}, "", make_launch_row},
      {"attribute", "", attribute_names(), "", make_attribute_row},
      {"gemm",
       "MxNxK",
       {"tn", "nn", "nt", "tt", "fast", "blocks"},
       "the transposes of A and B, or tn with fast_accumulation or with scales in blocks of 128",
       make_gemm_row,
       {f32, f16, bf16, f64, f8_e4m3, f8_e5m2, s8}},
      {"gemm_batched", "COUNTxMxNxK", {"tn", "nn", "nt", "tt"}, "the transposes of A and B", make_gemm_row, reals},
      {"matmul", "MxNxK", {"bf16", "f16"}, "the type of src", make_matmul_row, {s4, f4_e2m1, f4_e3m0}},
      {"quantize",
       "N",
       {"tensor", "mx"},
       "one given scale, or one computed for each 32",
       make_quantize_row,
       {f8_e4m3, f8_e5m2, f8_e4m3_fnuz, f8_e5m2_fnuz, f4_e2m1, f4_e3m0, s8, s4}},
      {"gemv", "MxN", {"n", "t"}, "the transpose of A", make_gemv_row, reals},
      {"syrk", "NxK", triangles, "the triangle of C and the transpose of A", make_syrk_row, wide},
      {"trsm",
       "MxN",
       {"lln", "llt", "lun", "lut", "rln", "rlt", "run", "rut"},
       "the side, triangle and transpose of A",
       make_trsm_row,
       wide},
      {"trsv", "N", triangles, "the triangle and transpose of A", make_trsv_row, wide},
      {"getrf", "N", {}, "", make_getrf_row, wide},
      {"getrf_batched", "COUNTxN", {}, "", make_getrf_row, wide},
      {"symv", "N", {"l", "u"}, "the triangle of A", make_symv_row, wide},
      {"dot", "N", {}, "", make_dot_row, reals},
      {"axpy", "N", {}, "", make_axpy_row, wide},
      {"nrm2", "N", {}, "", make_nrm2_row, wide},
      {"iamax", "N", {}, "", make_iamax_row, wide},
      {"softmax", "ROWSxCOLUMNS", {}, "", make_softmax_row},
      {"rms_norm", "ROWSxCOLUMNS", {}, "", make_rms_norm_row},
      {"layer_norm", "ROWSxCOLUMNS", {}, "", make_layer_norm_row},
      {"batch_norm_training", "NxCxHxW", {}, "", make_batch_norm_row},
      convolution("conv", make_conv_row),
      convolution("conv_backward_data", make_conv_backward_data_row),
      convolution("conv_backward_weights", make_conv_backward_weights_row),
      with_tags({"conv_depthwise", "NxCxHxW", {"k3"}, "the window's side and the stride (1)", make_conv_depthwise_row},
                {"k", "s"}),
      attention("attention", make_attention_row, "", "the heads of keys (HEADS)"),
      attention("attention_causal", make_attention_causal_row, "", "the heads of keys (HEADS)"),
      attention("attention_decode", make_attention_decode_row, "kv8", "the heads of keys, for one query"),
      with_tags({"attention_window", heads, {"w1024"}, "the keys that a causal query sees", make_attention_window_row},
                {"w"}),
      {"attention_backward", heads, {"atomics", "repeatable"}, "the plan's mode", make_attention_backward_row},
      {"attention_causal_backward", heads, {"atomics", "repeatable"}, "the plan's mode", make_attention_backward_row},
      with_tags({"attention_paged",
                 heads,
                 {"kv8"},
                 "the heads of keys, and the length of all but the first sequence (LENGTH)",
                 make_attention_paged_row},
                {"kv", "short"}),
      {"rms_norm_backward", "ROWSxCOLUMNS", {}, "", make_rms_norm_backward_row},
      {"cross_entropy", "ROWSxCLASSES", {}, "", make_cross_entropy_row},
      {"adamw", "N", {}, "", make_adamw_row, {f32}},
      with_tags({"max_pool", "NxCxHxW", {"k3s2"}, "the window's side and the stride (1)", make_max_pool_row},
                {"k", "s"}),
      {"interpolate", "NxCxHxW", {"x2", "x3", "x4"}, "the bilinear scale", make_interpolate_row},
      {"reduce_sum", "ROWSxCOLUMNS", {"axis0", "axis1"}, "the axis that is summed", make_reduce_sum_row},
      {"transpose", "ROWSxCOLUMNS", {}, "", make_transpose_row},
      {"fused/matmul_bias_gelu", "MxNxK", {}, "", make_fused_row, {f16, bf16}},
      {"app/conjugate_gradient", "N", {}, "", make_conjugate_gradient_row, {f64}},
      {"app/decode", "", {"8b", "1b", "tiny", "8b_paged", "1b_paged"}, "", make_decode_row, {bf16, s4}},
  };
  return all;
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw std::invalid_argument(concatenate(parts...));
}

words split(const std::string& text, char separator) {
  words parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string tidy(std::string name) {
  name.erase(0, name.find_first_not_of(" \t\r\n"));
  name.erase(name.find_last_not_of(" \t\r\n") + 1);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return name.substr(0, std::min(name.find("/iterations:"), name.find("/manual_time")));  // A report adds these.
}

data_type parse_type(const std::string& text, const family& of) {
  const auto found = std::ranges::find(of.types, text, name_of);
  if (found == of.types.end()) reject("'", text, "' is not a type of ", of.name, "; use ", detail::list_of(of.types));
  return *found;
}

std::vector<std::int64_t> parse_shape(const std::string& text, const family& of) {
  const words parts = split(text, 'x');
  if (const std::size_t rank = split(of.shape, 'x').size(); parts.size() != rank) {
    reject("the shape '", text, "' has ", parts.size(), " extents, and ", of.name, " takes ", rank, ": ", of.shape);
  }
  std::vector<std::int64_t> shape;
  double product = 1;
  for (const std::string& part : parts) {
    std::int64_t extent = 0;
    const auto [end, failure] = std::from_chars(part.data(), part.data() + part.size(), extent);
    if (failure == std::errc::result_out_of_range) reject("the extent '", part, "' is too large");
    if (failure != std::errc() || end != part.data() + part.size() || extent < 1) {
      reject("the extent '", part, "' is not a whole number above 0");
    }
    shape.push_back(extent);
    product *= static_cast<double>(extent);
  }
  if (product > 0x1p52) reject("the shape '", text, "' is too large: its product may be at most 2^52");
  return shape;
}

std::string pattern_of(const family& of) { return of.tags.empty() ? join(of.variants, "|") : join(of.tags, "N") + "N"; }

/// The tags come in the family's order, and any may be left out.
std::map<std::string, std::int64_t> parse_tagged(const std::string& text, const family& of) {
  std::map<std::string, std::int64_t> numbers;
  std::string_view rest = text;
  for (const std::string& tag : of.tags) {
    if (!rest.starts_with(tag)) continue;
    std::int64_t number = 0;
    const auto [end, failure] = std::from_chars(rest.data() + tag.size(), rest.data() + rest.size(), number);
    if (failure != std::errc() || number < 1 || number > 1 << 20)
      reject("'", tag, "' in '", text, "' needs a number from 1 to 2^20");
    numbers[tag] = number;
    rest.remove_prefix(end - rest.data());
  }
  if (!rest.empty()) reject("'", text, "' does not follow ", of.name, "'s ", pattern_of(of));
  return numbers;
}

}  // namespace

bench_case parse_case(const std::string& name) {
  bench_case parsed{.name = tidy(name)};
  words parts = split(parsed.name, '/');
  if (parts.size() == 3 && parts[0] == "attention_paged" && parts[2] == "skewed")
    parts = {parts[0], parts[1], "32x32x32768x128", "kv8short256"};
  if ((parts[0] == "fused" || parts[0] == "app") && parts.size() > 1) {  // Their families have names of two parts.
    parts[0] += '/' + parts[1];
    parts.erase(parts.begin() + 1);
  }
  const auto of = std::ranges::find(families(), parts[0], &family::name);
  if (of == families().end()) reject("'", parts[0], "' is not a family of rows");
  parsed.make = of->make;

  const bool has_shape = !of->shape.empty();
  const std::size_t variant_at = has_shape ? 3 : of->has_type() ? 2 : 1;
  if (has_shape) {
    if (parts.size() < 3) reject(of->name, " needs a type and a shape: ", of->name, "/TYPE/", of->shape);
    parsed.type = parse_type(parts[1], *of);
    parsed.shape = parse_shape(parts[2], *of);
  } else if (parts.size() <= variant_at) {
    reject(of->name, of->has_type() ? " needs a type and one of " : " needs one of ", join(of->variants, ", "));
  } else if (of->has_type()) {
    parsed.type = parse_type(parts[1], *of);
  }

  if (!of->variants.empty()) parsed.variant = parts.size() > variant_at ? parts[variant_at] : of->variants[0];
  if (!of->tags.empty()) {
    parsed.tagged = parse_tagged(parsed.variant, *of);
  } else if (!of->variants.empty() && std::ranges::count(of->variants, parsed.variant) == 0) {
    reject("'", parsed.variant, "' is not one of ", of->name, "'s ", join(of->variants, ", "));
  }
  const std::size_t most = variant_at + (of->variants.empty() ? 0 : 1);
  if (parts.size() > most) reject("'/", parts[most], "' is more than ", of->name, " takes");
  if (of->name == "attribute") parsed.fixed_rounds = parsed.variant == "sync_policy" ? 30 : 100;
  if (of->name.starts_with("app/")) parsed.fixed_rounds = 30;
  return parsed;
}

std::string describe_families() {
  std::string text;
  for (const family& of : families()) {
    const std::string variants = pattern_of(of);
    const std::string usual =
        of.variants.empty() || of.variants[0].empty() ? "" : "; " + of.variants[0] + " by default";
    text += "  " + of.name;
    if (of.shape.empty()) {
      text += (of.has_type() ? "/TYPE/" : "/") + variants;
    } else {
      text += "/TYPE/" + of.shape + (variants.empty() ? "" : concatenate("[/", variants, "]  ", of.note, usual));
    }
    if (of.has_type()) text += "\n      TYPE is " + detail::list_of(of.types);
    text += '\n';
  }
  return text;
}

}  // namespace gantry::bench
