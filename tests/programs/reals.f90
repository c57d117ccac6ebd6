program reals
  implicit none
  real :: x = 0.7, big = 3e9, zero = 0
  real(8) :: y = -2.5d0
  integer :: n = -3
  print *, x + y, x*x - x, x/y, -x, abs(y), sign(x, -zero), dim(x, 0.2), mod(y, 2d0), modulo(y, 2d0)
  print *, sqrt(x), exp(x), log(x), log10(x), x**y, x**n, y**5, y**(-2), x**3_8
  print *, sin(x), cos(x), tan(x), asin(x), acos(x), atan(y), atan2(y, 1d0), hypot(x, x)
  print *, sinh(y), cosh(y), tanh(y), asinh(y), acosh(-y), atanh(x), erf(x), erfc(y), gamma(x)
  print *, log_gamma(x), bessel_j0(x), bessel_yn(2, x), erfc_scaled(x), sind(x), cosd(x)
  print *, int(y), nint(y), floor(y), ceiling(y), aint(y), anint(y), nint(x, 8), int(y, 1), int(big)
  print *, fraction(y), exponent(y), scale(x, 3), spacing(x), nearest(x, 1.0), set_exponent(x, 2)
  print *, max(x, zero/zero), min(zero/zero, x), x /= zero/zero, x < zero/zero, x/zero
  print *, real(n, 8), real(int(n, 1)), real(huge(1_8)), transfer(x, n), tiny(y), huge(x)
end program
