! REAL(10) across calls, branches and ABS.
program extended_roots
  implicit none
  real(10) :: total
  integer :: i
  total = 0
  do i = 1, 500000
    total = total + root(real(i, 10))
  end do
  print *, total
contains
  real(10) function root(a)
    real(10), intent(in) :: a
    real(10) :: old
    root = a
    do
      old = root
      root = (root + a/root)/2
      if (abs(root - old) <= 1e-17_10*root) exit
    end do
  end function
end program
