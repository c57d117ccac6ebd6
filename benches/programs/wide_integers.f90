! INTEGER(16) multiplication and division.
program wide_integers
  implicit none
  integer(16), parameter :: modulus = 2_16**61 - 1
  integer(16) :: x, total
  integer :: i
  x = 3
  total = 0
  do i = 1, 40000000
    x = mod(x*48271 + i, modulus)
    total = total + x/1000
  end do
  print *, total
end program
