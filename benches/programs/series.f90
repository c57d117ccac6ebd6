! A recurrence, and a sum that is printed after its loop.
program series
  implicit none
  real(8) :: total, x
  integer :: i
  total = 0
  x = 0.3d0
  do i = 1, 50000000
    x = 3.9d0*x*(1 - x)
    total = total + x
  end do
  print *, total
end program
