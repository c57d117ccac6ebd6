! An internal procedure as an argument.
program quadrature
  implicit none
  real(8) :: scale, total
  integer :: i
  total = 0
  do i = 1, 20
    scale = i
    total = total + midpoint(parabola, 2000000)
  end do
  print *, total
contains
  real(8) function parabola(x)
    real(8), intent(in) :: x
    parabola = scale*x*x
  end function
  real(8) function midpoint(f, n)
    procedure(parabola) :: f
    integer, intent(in) :: n
    integer :: k
    midpoint = 0
    do k = 1, n
      midpoint = midpoint + f((k - 0.5d0)/n)/n
    end do
  end function
end program
