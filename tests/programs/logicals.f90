program logicals
  implicit none
  logical(1) :: a = .true., flags(3) = [.true., .false., .true.]
  logical(8) :: b = .false.
  logical :: odd
  odd = transfer(256, odd)
  print *, a .and. b, a .or. b, a .eqv. b, a .neqv. b, .not. a, logical(a, 4), transfer(a, 1_1)
  print *, any(flags), all(flags), count(flags), parity(flags), logical(odd, 1), .not. odd
end program
