#pragma once

#include <bit>
#include <cmath>

#include "markovrep/support/types.hpp"

// libm implementations differ in the last bit, which can change the trajectory of a search. These functions use only
// correctly rounded IEEE 754 operations, are accurate to about 1e-12, and are named as in <cmath>.
namespace markovrep::portable {

inline constexpr double kLog2 = 0.6931471805599453;

// Requires a positive, normal x.
inline double log(double x) {
  // Range reduction: x = 2^exponent * mantissa, with mantissa between sqrt(1/2) and sqrt(2).
  const int64_t bits = std::bit_cast<int64_t>(x);
  const int64_t exponent = (bits - 0x3fe6a09e667f3bcdLL) >> 52;
  const double mantissa = std::bit_cast<double>(bits - (exponent << 52));
  const double z = (mantissa - 1) / (mantissa + 1);
  const double z_squared = z * z;
  double series = 1.0 / 15;
  for (const double coefficient : {1.0 / 13, 1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0})
    series = series * z_squared + coefficient;
  return static_cast<double>(exponent) * kLog2 + 2 * z * series;
}

// Requires x <= 700.
inline double exp(double x) {
  if (x < -700) return 0;
  const auto exponent = static_cast<int64_t>(x * (1 / kLog2) + (x < 0 ? -0.5 : 0.5));
  const double remainder = x - static_cast<double>(exponent) * kLog2;
  double series = 1.0 / 3628800;
  for (const double coefficient :
       {1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0}) {
    series = series * remainder + coefficient;
  }
  return series * std::bit_cast<double>((exponent + 1023) << 52);
}

// Returns log(exp(a) + exp(b)).
inline double log_add_exp(double a, double b) {
  const double larger = a > b ? a : b;
  const double difference = a > b ? b - a : a - b;
  return difference < -30 ? larger : larger + log(1 + exp(difference));
}

// Stirling's series, after the recurrence has raised x to at least 12. Requires x > 0.
inline double log_gamma(double x) {
  double rising_factorial = 1;
  for (; x < 12; x += 1) rising_factorial *= x;
  const double inverse_square = 1 / (x * x);
  const double series =
      (1.0 / 12 - inverse_square * (1.0 / 360 - inverse_square * (1.0 / 1260 - inverse_square / 1680))) / x;
  return (x - 0.5) * log(x) - x + 0.9189385332046728 + series - (rising_factorial == 1 ? 0 : log(rising_factorial));
}

// Returns the logarithm of the binomial coefficient C(n, k).
inline double log_binomial(double n, double k) { return log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1); }

}  // namespace markovrep::portable
