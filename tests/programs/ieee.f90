program ieee
  use ieee_arithmetic
  implicit none
  real :: x = 1, zero = 0, values(6)
  real(8) :: y = 2.5d0
  logical :: raised
  type(ieee_round_type) :: mode
  type(ieee_status_type) :: status
  values = [x, -zero, tiny(x)/4, ieee_value(x, ieee_negative_inf), ieee_value(x, ieee_quiet_nan), -x]
  print *, ieee_is_nan(values), ieee_is_finite(values), ieee_is_normal(values), ieee_is_negative(values)
  print *, ieee_class(values) == ieee_positive_subnormal, ieee_unordered(x, values), ieee_signbit(values)
  print *, ieee_copy_sign(y, -x), ieee_next_after(x, 2.0), ieee_logb(y), ieee_rem(y, 2d0), ieee_rint(y)
  print *, ieee_fma(y, y, y), ieee_max_num(x, values(5)), ieee_scalb(y, 2), ieee_int(y, ieee_up)
  call ieee_get_status(status)
  call ieee_set_flag(ieee_all, .false.)
  values(1) = x/zero
  call ieee_get_flag(ieee_divide_by_zero, raised)
  print *, raised, values(1)
  call ieee_set_rounding_mode(ieee_down)
  call ieee_get_rounding_mode(mode)
  values(1) = x/3
  call ieee_set_rounding_mode(ieee_nearest)
  values(2) = x/3
  print *, mode == ieee_down, values(1) < values(2)
  call ieee_set_status(status)
end program
