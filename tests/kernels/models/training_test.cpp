// What a training step needs beside matmuls, attention and norms.
#include <numeric>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

TEST(swiglu, follows_its_formula_and_so_do_its_gradients) {
  for (const auto& arrange : arrangements()) {
    for (const dimensions& shape : {dimensions{3, 2056}, {2, 5, 7}, {0, 4}}) {
      const guarded_tensor gate = guarded_tensor::random(arrange(shape), -9, 9, 1),
                           up = guarded_tensor::random(gate.layout(), -2, 2, 2, 1),
                           diff = guarded_tensor::random({data_type::f32, shape}, -2, 2, 3), dst(gate.layout());
      dnn::swiglu({}, {}, gate.view(), up.view(), dst.view());
      dnn::swiglu_backward({}, {}, gate.view(), up.view(), diff.view(), gate.view(), up.view());
      const auto follows = [&](const guarded_tensor& result,
                               const std::function<double(const indices&, double)>& formula) {
        return result.matches(expected_over(
            shape, [&](const indices& at) { return expectation{formula(at, 1 / (1 + std::exp(-gate[at]))), 1e-5}; }));
      };
      EXPECT_TRUE(follows(dst, [&](const indices& at, double sigmoid) { return gate[at] * sigmoid * up[at]; }));
      EXPECT_TRUE(follows(up, [&](const indices& at, double sigmoid) { return diff[at] * gate[at] * sigmoid; }));
      EXPECT_TRUE(follows(gate, [&](const indices& at, double sigmoid) {
        return diff[at] * up[at] * sigmoid * (1 + gate[at] * (1 - sigmoid));
      }));
    }
  }
}

TEST(embedding, copies_rows_and_sums_their_gradients) {
  constexpr std::int64_t rows = 11;
  for (const auto& arrange : arrangements()) {
    for (const auto& [tokens, columns] : {std::pair<std::int64_t, std::int64_t>{700, 9}, {6, 2100}}) {
      std::vector<double> chosen = random_values(2 * tokens, 1, 6);
      for (double& each : chosen) each = std::round(each + 5);  // They run from -1 to 11.
      const guarded_tensor table = guarded_tensor::random(arrange({rows, columns}), -1, 1, 2),
                           places = integers({2, tokens}, chosen), dst({table.layout().type(), {2, tokens, columns}}),
                           diff = guarded_tensor::random(dst.layout(), -1, 1, 3);
      dnn::embedding({}, {}, table.view(), places.view(), dst.view());
      EXPECT_TRUE(dst.matches(expected_over(dst.layout().shape(), [&](const indices& at) {
        const std::int64_t row = std::llround(places[{at[0], at[1]}]);
        return expectation{row >= 0 && row < rows ? table[{row, at[2]}] : nan};
      })));

      const bool accumulates = columns == 9;
      dnn::embedding_backward({}, {.padding_index = 3, .accumulate = accumulates}, diff.view(), places.view(),
                              table.view());
      EXPECT_TRUE(table.matches(expected_over({rows, columns}, [&, count = tokens](const indices& at) {
        double sum = accumulates ? table[at] : 0;
        for (std::int64_t i = 0; i < 2 * count; ++i)
          sum += at[0] != 3 && chosen[i] == double(at[0]) ? diff[{i / count, i % count, at[1]}] : 0;
        return expectation{sum, 2e-5};
      })));
    }
  }
}

void expect_right_loss(const tensor_layout& layout, const dnn::cross_entropy_attributes& given, int variant) {
  const std::int64_t rows = layout.shape()[0], classes = layout.shape()[1];
  const bool is_by_rows = given.reduction == dnn::loss_reduction::none, has_gradient = variant != 2;
  std::vector<double> classes_chosen(rows);
  for (std::int64_t row = 0; row < rows; ++row)
    classes_chosen[row] = row % 4 == 1 ? -100 : double((classes - 1 + row * 7919) % classes);
  const guarded_tensor logits = guarded_tensor::random(layout, 20, 32, 1, variant == 3 ? 1 : 0), apart(layout),
                       labels = integers({rows}, classes_chosen), loss = floats({is_by_rows ? rows : 1}),
                       diff_loss = guarded_tensor::random(loss.layout(), 1, 3, 2);
  const guarded_tensor& gradient = variant == 1 ? logits : apart;
  dnn::cross_entropy_op::tensors tensors{logits.view(), labels.view(), loss.view()};
  if (has_gradient) tensors.diff_logits = gradient.view(), tensors.diff_loss = diff_loss.view();
  dnn::cross_entropy({}, given, tensors);

  const double counted = double(rows - std::ranges::count(classes_chosen, -100)), smoothing = given.label_smoothing;
  const double share = given.reduction == dnn::loss_reduction::mean ? 1 / counted : 1;
  std::vector<expectation> losses(loss.layout().element_count(), {0}), gradients;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double weight = classes_chosen[row] < 0 ? 0 : share, scale = weight * diff_loss[{row}];
    double total = 0;
    for (std::int64_t i = 0; i < classes; ++i) total += std::exp(logits[{row, i}]);
    expectation& sum = losses[is_by_rows ? row : 0];
    for (std::int64_t i = 0; i < classes; ++i) {
      const double target = (double(i) == classes_chosen[row] ? 1 - smoothing : 0) + smoothing / double(classes);
      const double probability = std::exp(logits[{row, i}]) / total;
      sum.value -= weight * target * std::log(probability);
      gradients.push_back({scale * (probability - target), 5e-6 * scale * (probability + target)});
    }
    sum.slack += 1e-5 * weight;
  }
  EXPECT_TRUE(loss.matches(losses));
  EXPECT_TRUE(!has_gradient || gradient.matches(gradients)) << gradient.matches(gradients).message();
}

TEST(cross_entropy, gives_the_loss_and_its_gradient) {
  int turn = 0;
  for (const auto& arrange : arrangements()) {
    for (const dimensions& shape :
         {dimensions{300, 1}, {37, 10}, {5, 1024}, {6, 5003}, {3, 50'257}, {2, 128'256}, {1, 600'000}}) {
      SCOPED_TRACE(++turn);
      if (capabilities().is_emulated && shape[1] > 100'000 && turn % 3 != 0) continue;
      expect_right_loss(
          arrange(shape),
          {.reduction = static_cast<dnn::loss_reduction>(turn % 3), .label_smoothing = turn % 2 == 0 ? 0.1f : 0},
          turn % 5);
    }
  }
}

TEST(cross_entropy, takes_hidden_classes_and_shows_a_wrong_label) {
  const guarded_tensor logits = floats({4, 2}, {0, -infinity, 1, 1, 1, 1, nan, nan}),
                       labels = integers({4}, {0, 2, -1, -100}), loss = floats({4}, {7, 7, 7, 7});
  dnn::cross_entropy({}, {dnn::loss_reduction::none}, {logits.view(), labels.view(), loss.view(), logits.view()});
  EXPECT_TRUE(loss.matches(exactly({0, nan, nan, 0})));
  EXPECT_TRUE(logits.matches(exactly({0, 0, nan, nan, nan, nan, 0, 0})));
}

TEST(adamw, follows_its_formula_over_many_tensors) {
  for (const double max_norm : {0.0, 3.0, 1e4}) {
    SCOPED_TRACE(max_norm);
    const dnn::adamw_attributes given{0.1, 0.8, 0.95, 1e-3, 0.2, {1, 60}, max_norm};
    const guarded_tensor step = integers({1}, {4}), factor = floats({1}, {0.5}), norm = floats({1});
    std::array<std::vector<guarded_tensor>, 5> all;
    dnn::adamw_op::tensors tensors{.step = step.view(), .rate_factor = factor.view(), .gradient_norm = norm.view()};
    double squares = 0;
    for (int i = 0; i < 70; ++i) {
      const dimensions shape{i == 2 ? 4100 : i * 5 % 23, 1 + i % 3};
      const auto add = [&](int role, data_type type, double low) {
        return all.at(role).emplace_back(guarded_tensor::random({type, shape}, low, 1, 5 * i + role, i % 7 / 6)).view();
      };
      tensors.parameters.push_back(add(0, float_types[i % 5 / 2], -1));
      tensors.gradients.emplace_back(add(1, float_types[i % 3], -1));
      tensors.first_moments.push_back(add(2, float_types[i % 4 / 3 * 2], -1));
      tensors.second_moments.push_back(add(3, float_types[i % 4 / 3 * 2], 0));
      tensors.copies.push_back(add(4, data_type::bf16, 0));
      for (const double each : all[1].back().read()) squares += each * each;
    }
    dnn::adamw({}, given, tensors);

    EXPECT_TRUE(step.matches({{5}}));
    EXPECT_TRUE(norm.matches({{std::sqrt(squares), 1e-4}}));
    const double clip = max_norm > 0 ? std::min(max_norm / (std::sqrt(squares) + 1e-6), 1.0) : 1, rate = 0.05;
    for (int i = 0; i < 70; ++i) {
      std::vector<expectation> parameters, first, second;
      for_each_index(all[0][i].layout().shape(), [&](const indices& at) {
        const double gradient = clip * all[1][i][at], m = 0.8 * all[2][i][at] + 0.2 * gradient,
                     v = 0.95 * all[3][i][at] + 0.05 * gradient * gradient;
        const double update = rate * m / (1 - std::pow(0.8, 5)) / (std::sqrt(v / (1 - std::pow(0.95, 5))) + 1e-3);
        parameters.push_back({all[0][i][at] * (i == 1 || i == 60 ? 1 : 1 - rate * 0.2) - update, 1e-6});
        first.push_back({m, 2e-7});
        second.push_back({v, 2e-7});
      });
      EXPECT_TRUE(all[0][i].matches(parameters)) << i;
      EXPECT_TRUE(all[2][i].matches(first)) << i;
      EXPECT_TRUE(all[3][i].matches(second)) << i;
      EXPECT_TRUE(all[4][i].matches(parameters)) << i;
    }
  }
}

TEST(training, names_what_is_wrong) {
  const guarded_tensor a = floats({4}), b = floats({4}), c = floats({4}), longer = floats({5}),
                       step = integers({1}, {0});
  const auto refuses = [&](const dnn::adamw_attributes& given, std::vector<tensor_view> second_moments,
                           const fragments& wanted) {
    return is_refused([&] { dnn::adamw({}, given, {{a.view()}, {b.view()}, {c.view()}, second_moments, step.view()}); },
                      wanted);
  };
  EXPECT_TRUE(refuses({}, {}, {"adamw: second_moments has 0 tensors, and parameters has 1"}));
  EXPECT_TRUE(refuses({}, {longer.view()}, {"second_moments[0] has shape [5]"}));
  EXPECT_TRUE(refuses({}, {c.view()}, {"_moments[0] overlaps"}));
  EXPECT_TRUE(refuses({.beta_2 = 1}, {c.view()}, {"beta_2 = 1"}));
  EXPECT_TRUE(refuses({.undecayed = {1}}, {c.view()}, {"undecayed holds 1"}));
  EXPECT_TRUE(step.matches({{0}}));

  const tensor_layout logits(data_type::f32, {3, 5}), labels(data_type::s32, {3}), one(data_type::f32, {1});
  EXPECT_TRUE(is_refused([&] { dnn::cross_entropy_plan({.label_smoothing = 2}, logits, labels, one); },
                         {"label_smoothing = 2"}));
  EXPECT_TRUE(
      is_refused([&] { dnn::cross_entropy_plan({}, logits, {data_type::s32, {4}}, one); }, {"labels has shape [4]"}));
  EXPECT_TRUE(is_refused([&] { dnn::embedding_plan({}, logits, labels, one); }, {"dst has shape [1]", "[3, 5]"}));
}

}  // namespace
}  // namespace gantry::test
