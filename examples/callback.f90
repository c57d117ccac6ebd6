! The Fortran half of callback.rs.
module steps
  implicit none
  abstract interface
    subroutine derivative(y, slope)
      real(8), intent(in) :: y(:)
      real(8), intent(out) :: slope(:)
    end subroutine
  end interface
contains
  ! Euler's method for y' = f(y).
  subroutine advance(f, y, step, count)
    procedure(derivative) :: f
    real(8), intent(inout) :: y(:)
    real(8), intent(in) :: step
    integer, intent(in) :: count
    real(8) :: slope(size(y))
    integer :: i
    do i = 1, count
      call f(y, slope)
      y = y + step * slope
    end do
  end subroutine
end module
