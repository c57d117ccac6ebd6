! STOP lists the exceptions that were raised. An element that a mask leaves out raises none.
program masked_exceptions
  implicit none
  real(8), allocatable :: a(:), b(:)
  real, allocatable :: x(:)
  integer :: i, n
  n = 43 + command_argument_count()
  b = [(mod(i, 3) - 1, i = 1, n)]
  x = b
  a = b
  where (b /= 0) a = 4/b
  do i = 1, n
    if (x(i) > 0) x(i) = sqrt(x(i))/x(i)
  end do
  a = a/(b*b + b*b*b*b + merge(2, 0, b == 0))
  print *, a, x
  stop
end program
