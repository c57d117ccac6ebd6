! More REAL(10) values than the x87 has registers, values that change places, and calls among them.
program registers
  use, intrinsic :: ieee_arithmetic
  implicit none
  real(10) :: a, b, c, d, e, f, g, h, spare, edges(9)
  integer :: i
  logical :: raised(size(ieee_all))
  a = 1; b = 2; c = 3; d = 4; e = 5; f = 6; g = 7; h = 8
  do i = 1, 7
    spare = a; a = b; b = spare
    spare = c; c = d; d = e; e = spare
  end do
  print *, a + 0, b/3, c/3, d/3, e/3
  do i = 1, 30
    a = a + b/i; b = b - c/i; c = c + d/i; d = d - e/i
    e = e + f/i; f = f - g/i; g = g + h/i; h = h - a/i
    if (mod(i, 11) == 0) print *, a, h
    if (a > b) spare = merge(c, d, e < f)
  end do
  print *, a, b, c, d, e, f, g, h, spare
  print *, nested(a, 12), applied(third, b), third(c), halved(d)
  edges = [2.9_10, -2.9_10, 2.0_10**63, 2.0_10**63 - 1, -2.0_10**63, -1e30_10, 1e4000_10, 3e9_10, 0.0_10]
  edges(9) = ieee_value(1d0, ieee_quiet_nan)
  do i = 1, size(edges)
    print *, int(edges(i), 8), int(edges(i)), int(edges(i), 1), edges(i) /= edges(i), edges(i) <= 0
  end do
  ! None of these is a REAL(8), and none may raise a flag as if it had become one.
  edges(:2) = [2.0_10**60 + 1, 1e4000_10]
  call ieee_set_flag(ieee_all, .false.)
  print *, int(edges(1), 8), int(edges(2))
  call ieee_get_flag(ieee_all, raised)
  print *, raised
contains
  recursive real(10) function nested(x, n) result(y)
    real(10), value :: x
    integer, value :: n
    y = x
    if (n > 0) y = x/7 + nested(x/3, n - 1)*(x + 1)
  end function
  real(10) function third(x)
    real(10), value :: x
    third = x/3
  end function
  real(10) function halved(x)
    real(10), value :: x
    halved = x/2
  end function
  real(10) function applied(p, x)
    procedure(third) :: p
    real(10), intent(in) :: x
    applied = x + p(p(x))
  end function
end program
