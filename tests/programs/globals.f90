module state
  implicit none
  type settings
    integer :: level = 2
    real :: weights(2) = [0.5, 1.5]
    character(4) :: name = 'none'
    complex :: z = (1, -1)
  end type
  type(settings) :: many(300), one = settings(7, 2.0, 'one', 0)
  integer(1) :: vast(1500000000)
  integer :: sparse(1000), cube(2, 3, 2), i
  real(8) :: filled(200) = 1.25d0, ramp(150) = [(i/8d0, i=1, 150)]
  character(2) :: names(2, 2) = reshape(['aa', 'bb', 'cc', 'dd'], [2, 2])
  character(kind=4, len=2) :: wide = 4_'hi'
  character(2) :: rows(3, 3) = reshape(['a', 'a', 'b', 'b', 'b', 'b', 'b', 'c', 'c'], [3, 3])
  logical :: flags(120) = [(mod(i, 3) == 0, i=1, 120)]
  complex(8) :: roots(2) = [(1d0, 2d0), (3d0, 4d0)], same(3) = (5d0, 6d0)
  data sparse(3), sparse(500:502)/9, 3*4/, cube(2, :, 2)/1, 2, 3/
end module

program globals
  use state
  print *, many(1), many(300), one, sum(sparse), cube, sum(filled), ramp(149:)
  print *, names, rows, ichar(wide(2:2)), count(flags), roots, same
  vast(size(vast)) = 1
  print *, vast(size(vast) - 1:)
  call counter()
  call counter()
contains
  subroutine counter()
    integer :: calls = 10
    calls = calls + 1
    print *, calls
  end subroutine
end program
