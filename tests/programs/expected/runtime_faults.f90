! Reductions that Flang's runtime gets wrong. gfortran prints the same.
program runtime_faults
  implicit none
  real(8) :: big(3), matrix(3, 2), zero, infinity, nan
  real(4) :: single(3), halves(2)
  real(10) :: extended(3)
  complex(8) :: pairs(3)
  integer(16), allocatable :: none(:), hollow(:, :)
  integer(8) :: one
  logical :: never
  zero = 0; infinity = 1/zero; nan = infinity - infinity; one = 1; never = .false.
  big = [huge(zero), huge(zero), 1d0]
  single = [huge(1.), huge(1.), 1.]
  extended = [huge(1._10), huge(1._10), 1._10]
  pairs = cmplx(big, 2, 8)
  matrix = reshape([big, 1d0, 2d0, 3d0], [3, 2])
  print '(9f10.1)', sum(big), sum(single), sum(extended), sum(pairs), sum(matrix, 1), sum(-big, big > 0)
  big = [3d0, zero, -2d0]
  matrix = reshape([big, zero, nan, 1d0], [3, 2])
  print '(9f10.1)', product(big), product(matrix), product(matrix, 1), product(matrix, matrix > -1)
  big = [infinity, 1d0, -infinity]
  print '(9f10.1)', sum(big(1:2))
  allocate (none(0), hollow(0, 2))
  print '(3l2)', minval(none) == huge(none), minval(hollow, 1) == huge(none)
  halves = [1.5, 1.]
  print '(9i2)', findloc(halves, one), findloc(matrix, 3d0, 1, never), findloc(matrix, 3d0, 1, .not. never)
end program
