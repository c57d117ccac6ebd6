! A real that is too large for an integer gives the nearest one.
program saturation
  implicit none
  real(8) :: x(9), zero
  integer :: i
  zero = 0
  x = [200.5d0, -4d4, 3d9, -1d19, 1d38, -1d39, 1d300, -1/zero, zero/zero]
  do i = 1, size(x)
    print *, int(x(i), 1), int(x(i), 2), int(x(i)), int(x(i), 8), int(x(i), 16)
    print *, int(real(x(i)), 2), int(real(x(i))), int(real(x(i)), 8), int(real(x(i)), 16)
    print *, int(real(x(i), 10), 2), int(real(x(i), 10)), int(real(x(i), 10), 8), int(real(x(i), 10), 16)
    print *, floor(x(i)), ceiling(x(i), 8), floor(x(i), 16)
  end do
end program
