program expressions
  implicit none
  integer :: a(3, 3), i, j
  real :: v(5) = [3, -1, 4, -1, 5]
  forall (i=1:3, j=1:3) a(i, j) = i + 10*j
  forall (i=1:3, j=1:3, i /= j) a(i, j) = a(j, i)
  where (v < 0)
    v = 0
  elsewhere(v > 3)
    v = v*2
  end where
  print *, a, v, matmul(a, transpose(a)), cshift(v, 2), eoshift(v, -1), pack(a, a > 20)
  print *, spread(v(:2), 1, 2), sum(a, dim=1), maxloc(a), minval(v, v > 0), findloc(v, 8.0)
  print *, twice(v) + [real :: (i, i=1, int(v(1)) + 2)], reduce(a(:, 1), add)
contains
  elemental real function twice(x)
    real, intent(in) :: x
    twice = 2*x
  end function
  pure integer function add(x, y)
    integer, intent(in) :: x, y
    add = x + y
  end function
end program
