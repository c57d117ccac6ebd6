! Whole-array expressions on sections of an assumed-shape array.
program stencil
  implicit none
  real(8), allocatable :: u(:, :)
  integer :: step
  allocate (u(200, 200), source=0d0)
  u(1, :) = 1
  do step = 1, 500
    call relax(u)
  end do
  print *, u(10, 100)
contains
  subroutine relax(u)
    real(8), intent(inout) :: u(:, :)
    integer :: n
    n = size(u, 1)
    u(2:n - 1, 2:n - 1) = (u(:n - 2, 2:n - 1) + u(3:, 2:n - 1) + u(2:n - 1, :n - 2) + u(2:n - 1, 3:))/4
  end subroutine
end program
