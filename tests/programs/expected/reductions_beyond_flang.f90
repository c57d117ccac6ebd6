! Flang's own program aborts at the first of these, and gfortran's NORM2 is NaN too.
program reductions_beyond_flang
  implicit none
  logical :: flags(2, 2) = reshape([.true., .false., .true., .true.], [2, 2])
  real(8) :: zero = 0
  print '(4l2)', reduce(flags, both), reduce(flags, both, 1), reduce(flags, both, mask=flags)
  print '(2f10.1)', norm2([1/zero, 1d0, -1/zero]), norm2(reshape([1/zero, 1/zero], [2, 1]), 1)
contains
  pure logical function both(a, b)
    logical, intent(in) :: a, b
    both = a .and. b
  end function
end program
