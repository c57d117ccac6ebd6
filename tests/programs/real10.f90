program extended
  implicit none
  real(10) :: x = 1.1_10, y = -3.0e-4000_10, table(3) = [0.1_10, 1e4000_10, -2.5_10], zero = 0
  complex(10) :: z = (1.5_10, -0.3_10)
  integer(16) :: wide = 2_16**100 + 1
  integer :: i, one = 1
  print *, x + 2, x - 1, x*y, x/3, -x, abs(y), x**3, x**(-2), sign(x, y)
  print *, x > y, x < y, x == x, x /= x, x >= x, x <= y, zero/zero == zero/zero, zero/zero /= x
  print *, real(x), real(x, 8), int(table(3)), int(x*1e18_10, 8)
  print *, real(wide, 10), int(x*1e30_10, 16), real(0.1, 10), real(0.1d0, 10), max(x, y)
  print *, table, sum(table(::2)), z*z, z/(z + 1), conjg(z)
  print *, abs(-x), [tiny(x)/(7*x), -huge(x), -zero, -1/zero, zero/zero]**one
  do i = 1, 20
    x = half(x) + i
  end do
  print *, x
contains
  real(10) function half(v)
    real(10), value :: v
    half = v/2
  end function
end program
