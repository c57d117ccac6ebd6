! Nearly all of its time is in Flang's runtime, whoever compiles it.
program runtime_bound
  implicit none
  type :: series
    real(8), allocatable :: terms(:)
  end type
  type(series) :: x, y
  integer :: i
  x%terms = [1, 2, 3]
  y = x
  do i = 1, 1000000
    x = added(x, y)
  end do
  print *, x%terms
contains
  type(series) function added(a, b)
    type(series), intent(in) :: a, b
    added%terms = a%terms + b%terms
  end function
end program
