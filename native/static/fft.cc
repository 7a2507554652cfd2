// Implements rdft, the only function of Ooura's FFT package that kernels call, with Eigen's FFT.
#include <complex>
#include <cstdlib>
#include <vector>

#include "unsupported/Eigen/FFT"

// The forward transform of n reals, in place. Ooura's imaginary parts have the opposite sign, and
// the real bin n/2 is kept where the imaginary part of bin 0 would be.
extern "C" void rdft(int n, int direction, double* data, int*, double*) {
  if (direction < 0) std::abort();
  thread_local Eigen::FFT<double> fft({}, Eigen::FFT<double>::HalfSpectrum);
  std::vector<std::complex<double>> bins(n / 2 + 1);
  fft.fwd(bins.data(), data, n);
  for (int k = 0; k < n / 2; ++k) {
    data[2 * k] = bins[k].real();
    data[2 * k + 1] = -bins[k].imag();
  }
  data[1] = bins[n / 2].real();
}
