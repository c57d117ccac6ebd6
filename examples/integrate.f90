! Passes an internal procedure that uses its host's variables: `fortlift run examples/integrate.f90`.
module quadrature
  implicit none
contains
  real(8) function simpson(f, from, to)
    interface
      real(8) function f(x)
        real(8), intent(in) :: x
      end function
    end interface
    real(8), intent(in) :: from, to
    integer, parameter :: panels = 1000
    real(8) :: h
    integer :: i

    h = (to - from)/panels
    simpson = f(from) + f(to)
    do i = 1, panels - 1
      simpson = simpson + merge(4, 2, mod(i, 2) == 1)*f(from + i*h)
    end do
    simpson = simpson*h/3
  end function

  real(8) function moment(order)
    integer, intent(in) :: order
    moment = simpson(weighted, 0d0, 60d0)
  contains
    real(8) function weighted(x)
      real(8), intent(in) :: x
      weighted = x**order*exp(-x)
    end function
  end function
end module

program integrate
  use quadrature
  implicit none
  integer :: n

  do n = 1, 5
    print '(i0, "! is about ", f0.4)', n, moment(n)
  end do
end program
