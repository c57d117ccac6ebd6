! REAL(10), which Cranelift lacks.
program harmonic
  implicit none
  real(10) :: total
  integer :: i
  total = 0
  do i = 1, 40000000
    total = total + 1.0_10/i
  end do
  print *, total
end program
