program kinds
  use ieee_arithmetic
  implicit none
  real(10) :: x = -1.5_10, zero = 0, values(5)
  real(2) :: h = -1.5_2
  values = [x, -zero, tiny(x)/4, ieee_value(x, ieee_positive_inf), ieee_value(x, ieee_quiet_nan)]
  print *, ieee_is_nan(values), ieee_is_finite(values), ieee_is_normal(values), ieee_signbit(values)
  print *, ieee_class(values) == ieee_positive_subnormal, ieee_class(x) == ieee_negative_normal
  print *, ieee_copy_sign(x, 1.0), ieee_copy_sign(2.0, x), ieee_logb(x*8), nearest(x, 1.0), ieee_next_up(x)
  print *, fraction(x), exponent(x), spacing(x), scale(x, 2), modulo(x, 1.0_10), ieee_min_mag(x, 2*x)
  print *, ieee_is_negative(h), ieee_next_down(h), ieee_class(h) == ieee_negative_normal, sign(h, -h)
end program
