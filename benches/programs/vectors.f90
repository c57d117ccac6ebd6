! Derived types by value, with operators.
module algebra
  implicit none
  type :: vector
    real(8) :: x, y, z
  end type
  interface operator(+)
    module procedure add
  end interface
  interface operator(*)
    module procedure times
  end interface
contains
  pure type(vector) function add(a, b)
    type(vector), intent(in) :: a, b
    add = vector(a%x + b%x, a%y + b%y, a%z + b%z)
  end function
  pure type(vector) function times(s, a)
    real(8), intent(in) :: s
    type(vector), intent(in) :: a
    times = vector(s*a%x, s*a%y, s*a%z)
  end function
end module

program vectors
  use algebra
  implicit none
  type(vector) :: position, velocity
  integer :: i
  position = vector(1, 2, 3)
  velocity = vector(0, 0, 0)
  do i = 1, 10000000
    velocity = velocity + (-1d-3)*position
    position = position + 1d-3*velocity
  end do
  print *, position
end program
