! Loops over assumed-shape arrays.
program matrix_product
  implicit none
  real(8), allocatable :: a(:, :), c(:, :)
  integer :: i
  a = reshape([(mod(i, 7), i=1, 600**2)], [600, 600])
  allocate (c, mold=a)
  call multiply(a, a, c)
  print '(f12.1)', c(17, 400)
contains
  subroutine multiply(x, y, z)
    real(8) :: x(:, :), y(:, :), z(:, :)
    integer :: i, j, k
    z = 0
    do j = 1, size(y, 2)
      do k = 1, size(x, 2)
        do i = 1, size(x, 1)
          z(i, j) = z(i, j) + x(i, k)*y(k, j)
        end do
      end do
    end do
  end subroutine
end program
