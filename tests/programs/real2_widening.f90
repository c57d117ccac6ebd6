! Every REAL(2) there is, as a REAL(4).
program widening
  implicit none
  integer :: i
  integer(8) :: digest
  real :: wide
  digest = 0
  do i = -32768, 32767
    wide = transfer(int(i, 2), 1.0_2)
    digest = mod(digest*31 + transfer(wide, 1), 2_8**50 - 27)
  end do
  print *, digest
end program
